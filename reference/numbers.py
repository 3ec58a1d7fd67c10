"""The number systems that the reference runs over. A vector is a NumPy array of one system's objects."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import mpmath
import numpy as np
from flint import arb, fmpq

from regretlab.reference.arithmetic import Value
from regretlab.reference.errors import InputError
from regretlab.reference.exact import ratio
from regretlab.reference.shapes import Array


class Numbers:
    """An `Arithmetic` made from a system's scalar functions."""

    def __init__(
        self,
        rational: Callable[[int, int], Any],
        exp: Callable[[Any], Any],
        log: Callable[[Any], Any],
        sqrt: Callable[[Any], Any],
        larger: Callable[[Any, Any], Any] = max,
        smaller: Callable[[Any, Any], Any] = min,
        sign: Callable[[Any], Any] = lambda x: x if x == 0 else x / abs(x),
        floor: Callable[[Any], Any] = math.floor,
        pi: Callable[[], Any] = lambda: math.pi,
    ) -> None:
        self._number = np.frompyfunc(lambda value: rational(*ratio(value)), 1, 1)
        self._exp, self._log, self._sqrt = (np.frompyfunc(function, 1, 1) for function in (exp, log, sqrt))
        self._larger, self._smaller = np.frompyfunc(larger, 2, 1), np.frompyfunc(smaller, 2, 1)
        self._sign, self._floor, self._pi = np.frompyfunc(sign, 1, 1), np.frompyfunc(floor, 1, 1), pi
        self.larger, self.smaller = larger, smaller
        self.zero, self.one = rational(0, 1), rational(1, 1)

    def number(self, value: Any) -> Value:
        if isinstance(value, np.ndarray) and value.dtype.kind == "i":
            return value.astype(object) * self.one
        return value if isinstance(value, type(self.one)) else self._number(value)

    @property
    def pi(self) -> Value:
        return self._pi()

    def select(self, truth: Value, if_one: Value, if_zero: Value) -> Value:
        return np.asarray(np.where(truth == 1, if_one, if_zero))[()]

    def _own(self, x: Value) -> Value:
        """Rules may pass Python's own constants."""
        return self.number(x) if isinstance(x, int | float | Fraction) else x

    def exp(self, x: Value) -> Value:
        return self._exp(self._own(x))

    def log(self, x: Value) -> Value:
        return self._log(self._own(x))

    def sqrt(self, x: Value) -> Value:
        return self._sqrt(self._own(x))

    def abs(self, x: Value) -> Value:
        return abs(x)

    def sign(self, x: Value) -> Value:
        return self._sign(x)

    def floor(self, x: Value) -> Value:
        return self._floor(x) * self.one

    def power(self, x: Value, y: Value) -> Value:
        return x ** (y if isinstance(y, int) else self._own(y))

    def maximum(self, x: Value, y: Value) -> Value:
        return self._larger(self._own(x), self._own(y))

    def minimum(self, x: Value, y: Value) -> Value:
        return self._smaller(self._own(x), self._own(y))

    def sum(self, x: Value) -> Value:
        return reduce(operator.add, x.tolist()) if x.ndim == 1 else np.add.reduce(x)

    def max(self, x: Value) -> Value:
        return self._larger.reduce(x)

    def min(self, x: Value) -> Value:
        return self._smaller.reduce(x)

    def rank(self, x: Value) -> Any:
        """What to compare or sort by. Between balls, a comparison is then True only if it is certain."""
        return x

    def monotone(self, function: Callable[[Array], Value], vector: Array) -> Value:
        """Apply a non-decreasing function that needs to compare the vector's entries."""
        return function(vector)


class Balls(Numbers):
    """Arb's rigorous enclosures, at the precision of the enclosing `working_precision`."""

    def __init__(self) -> None:
        super().__init__(
            lambda top, bottom: arb(top) if bottom == 1 else arb(top) / bottom,
            arb.exp,
            arb.log,
            arb.sqrt,
            lambda x, y: x if x >= y else y if y >= x else x.max(y),
            lambda x, y: x if x <= y else y if y <= x else x.min(y),
            arb.sgn,
            arb.floor,
            arb.pi,
        )

    def select(self, truth: Value, if_one: Value, if_zero: Value) -> Value:
        return self._ball_select(truth, if_one, if_zero)

    def power(self, x: Value, y: Value) -> Value:
        if isinstance(y, int) and y > 0:  # Arb's own power is NaN for a ball around zero
            half = self.power(x * x, y // 2) if y > 1 else 1
            return half * x if y % 2 else half
        return self._ball_power(self._own(x), self._own(y))

    def abs(self, x: Value) -> Value:
        return self._ball_abs(x)

    _ball_select = np.frompyfunc(
        lambda truth, x, y: arb(x) if truth == 1 else arb(y) if truth == 0 else arb(x).union(y), 3, 1
    )
    _ball_abs = np.frompyfunc(lambda x: abs(x).nonnegative_part(), 1, 1)
    _ball_power = np.frompyfunc(
        lambda x, y: (
            (x.upper() ** y).union(0).nonnegative_part() if y > 0 and x >= 0 and x.contains(0) else x**y
        ),
        2,
        1,
    )

    def monotone(self, function: Callable[[Array], Value], vector: Array) -> Value:
        # Overlapping balls have no certain order, but their end points do.
        lowest, highest = (
            function(np.array(list(map(end, vector)), dtype=object)) for end in (arb.lower, arb.upper)
        )
        return lowest.union(highest)


class Rationals(Numbers):
    """Exact fractions, for runs that never leave them."""

    def __init__(self) -> None:
        super().__init__(fmpq, _irrational, _irrational, _irrational, floor=fmpq.floor, pi=_irrational)


class Floats(Numbers):
    """mpmath at any number of digits. Not certified, and so an independent check on Arb."""

    def __init__(self, digits: int) -> None:
        context = mpmath.MPContext()
        context.dps = digits
        super().__init__(
            context.fdiv, context.exp, context.log, context.sqrt, floor=context.floor, pi=lambda: +context.pi
        )


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _irrational(*_: Any) -> Any:
    raise InputError("this run leaves the rationals; use the certified number system")


BALLS = Balls()
RATIONALS = Rationals()
