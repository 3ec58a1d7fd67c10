"""The number systems that the reference runs over. A vector is a NumPy array of one system's objects."""

import copyreg
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from itertools import repeat
from typing import Any

import mpmath
import numpy as np
from flint import arb, fmpq

from regretlab.reference.arithmetic import gaussian, logarithms, roots
from regretlab.reference.arithmetic.exact import ratio
from regretlab.reference.arithmetic.logarithms import IrrationalError
from regretlab.reference.arithmetic.operations import Value
from regretlab.reference.arithmetic.precision import current_bits
from regretlab.reference.arithmetic.scaled import Scaled
from regretlab.reference.problems.shapes import Array

_FUNCTIONS = ("exp", "log", "sqrt", "erf", "erfc", "floor", "pi", "expm1", "log1p")
_CONSTANTS = (int, float, Fraction)
# Asking whether something is a Fraction is slow.
_NEVER_CONSTANT = (arb, np.ndarray)


class Numbers:
    """The `Operations` of one system, made from its scalar functions."""

    def __init__(self, rational: Callable[[int, int], Any], **functions: Callable[..., Any]) -> None:
        """`functions` are exp, log, sqrt, erf, erfc, floor and pi, and perhaps others."""
        self.scalar: dict[str, Callable[..., Any]] = {
            "larger": max,
            "smaller": min,
            "sign": lambda x: x if x == 0 else x / abs(x),
            "expm1": lambda x: functions["exp"](x) - 1,
            "log1p": lambda x: functions["log"](1 + x),
            "loggamma": logarithms.irrational,
            "log_gaussian_integral": logarithms.irrational,
            **functions,
        }
        self.larger, self.smaller = self.scalar["larger"], self.scalar["smaller"]
        self._each = {name: np.frompyfunc(function, 1, 1) for name, function in self.scalar.items()}
        self._larger, self._smaller = np.frompyfunc(self.larger, 2, 1), np.frompyfunc(self.smaller, 2, 1)
        self._number = np.frompyfunc(lambda value: rational(*ratio(value)), 1, 1)
        self.rational, self.zero, self.one = rational, rational(0, 1), rational(1, 1)

    def number(self, value: Any) -> Value:
        if isinstance(value, np.ndarray) and value.dtype.kind == "i":
            return value.astype(object) * self.one
        return value if isinstance(value, type(self.one)) else self._number(value)

    @property
    def pi(self) -> Value:
        return self.scalar["pi"]()

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return np.asarray(np.where(condition == 1, if_true, if_false))[()]

    def _own(self, x: Value) -> Value:
        """Formulas and algorithms may pass Python's own constants."""
        return x if type(x) in _NEVER_CONSTANT or not isinstance(x, _CONSTANTS) else self.number(x)

    def exp(self, x: Value) -> Value:
        if type(x) is Scaled:
            return Scaled(
                [*map(self.scalar["exp"], map(operator.mul, repeat(x.factor), x.entries))], self.one
            )
        return self._each["exp"](self._own(x))

    def log(self, x: Value) -> Value:
        return self._each["log"](self._own(x))

    def expm1(self, x: Value) -> Value:
        return self._each["expm1"](self._own(x))

    def log1p(self, x: Value) -> Value:
        return self._each["log1p"](self._own(x))

    def loggamma(self, x: Value) -> Value:
        return self._each["loggamma"](self._own(x))

    def log_gaussian_integral(self, b: Value, c: Value) -> Value:
        return np.frompyfunc(self.scalar["log_gaussian_integral"], 2, 1)(self._own(b), self._own(c))

    def sqrt(self, x: Value) -> Value:
        return self._each["sqrt"](self._own(x))

    def erf(self, x: Value) -> Value:
        return self._each["erf"](self._own(x))

    def erfc(self, x: Value) -> Value:
        return self._each["erfc"](self._own(x))

    def abs(self, x: Value) -> Value:
        return abs(x)

    def sign(self, x: Value) -> Value:
        return self._each["sign"](self._own(x))

    def floor(self, x: Value) -> Value:
        return self._each["floor"](self._own(x)) * self.one

    def power(self, x: Value, y: Value) -> Value:
        if type(x) is Scaled:
            return Scaled([entry**y for entry in x.entries], x.factor**y)
        if type(y) is Scaled and y.factor == 1:  # whole powers of a short fraction stay exact
            return Scaled([x**entry for entry in y.entries], self.one)
        return self.exp(y * self.scalar["log"](x)) if type(y) is Scaled else self._power(x, y)

    def _power(self, x: Value, y: Value) -> Value:
        return x ** (y if isinstance(y, int) else self._own(y))

    def maximum(self, x: Value, y: Value) -> Value:
        return self._larger(self._own(x), self._own(y))

    def minimum(self, x: Value, y: Value) -> Value:
        return self._smaller(self._own(x), self._own(y))

    def sum(self, x: Value) -> Value:
        if type(x) is Scaled:
            return x.factor * (sum(x.entries) if x.known_total is None else x.known_total)
        return reduce(operator.add, x.tolist()) if x.ndim == 1 else np.add.reduce(x)

    def logsumexp(self, x: Value) -> Value:
        top = self.max(x)
        return top + self.log(self.sum(self.exp(x - top)))

    def normalised(self, x: Value) -> Value:
        if type(x) is not Scaled:
            x = Scaled(x.tolist(), self.one)
        if (total := x.known_total) is None:
            total = x.known_total = sum(x.entries)
        return Scaled(x.entries, self.one / total, total, x.is_flat)

    def multiplied_out(self, x: Value) -> Value:
        """The same vector, for a sum that is kept and is not itself the next weights."""
        return np.asarray(x)

    def up_to_scale(self, x: Value) -> Value:
        """A positive multiple of the vector, which may have narrower enclosures."""
        return np.fromiter(x.entries, object, len(x)) if type(x) is Scaled else x

    def root(self, function: Callable[[Any], Any], low: Any, high: Any) -> Value:
        """Of a rising function. `GuardedNumbers.root` tests the ends, and takes a falling one too."""
        raise IrrationalError("a root has no closed form; use the certified or the mpmath number system")

    def max(self, x: Value) -> Value:
        return self._larger.reduce(x)

    def min(self, x: Value) -> Value:
        return self._smaller.reduce(x)

    def is_negligible(self, x: Value, beside: Value) -> bool:
        """Whether x is no more than rounding leaves of numbers of that size. Exact systems and balls never say so."""
        return False

    def rank(self, x: Value) -> Any:
        """What to compare or sort by. Between balls, a comparison is then True only if it is certain."""
        return x

    def monotone(self, function: Callable[[Array], Value], vector: Array) -> Value:
        """Apply a non-decreasing function that needs to compare the vector's entries."""
        return function(vector)


def larger_ball(x: Any, y: Any) -> Any:
    """One of the two, where their order is certain. Either may be a fraction."""
    if x >= y:
        return x
    if y >= x:
        return y
    return arb(x).max(y).nonnegative_part() if x >= 0 or y >= 0 else arb(x).max(y)


class Balls(Numbers):
    """Arb's rigorous enclosures, at the precision of the enclosing `working_precision`."""

    def __init__(self) -> None:
        super().__init__(
            lambda top, bottom: arb(top) if bottom == 1 else arb(top) / bottom,
            **{name: getattr(arb, name) for name in _FUNCTIONS},
            loggamma=arb.lgamma,
            log_gaussian_integral=gaussian.enclose,
            larger=larger_ball,
            smaller=lambda x, y: x if x <= y else y if y <= x else x.min(y),
            sign=arb.sgn,
        )

    def number(self, value: Any) -> Value:
        if type(value) is int:
            return arb(value)
        return arb(value.numerator) / value.denominator if type(value) is Fraction else super().number(value)

    def maximum(self, x: Value, y: Value) -> Value:
        return larger_ball(x, y) if type(x) is arb is type(y) else super().maximum(x, y)

    def minimum(self, x: Value, y: Value) -> Value:
        return self.smaller(x, y) if type(x) is arb is type(y) else super().minimum(x, y)

    def where(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self._ball_where(condition, if_true, if_false)

    def root(self, function: Callable[[Any], Any], low: Any, high: Any) -> Value:
        return roots.enclose(function, low, high, current_bits())

    def _power(self, x: Value, y: Value) -> Value:
        if isinstance(y, int) and y > 0:  # Arb's own power is NaN for a ball around zero
            half = self.power(x * x, y // 2) if y > 1 else 1
            return half * x if y % 2 else half
        return self._ball_power(self._own(x), self._own(y))

    def abs(self, x: Value) -> Value:
        return self._ball_abs(x)

    _ball_where = np.frompyfunc(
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
        exact = {"exp": logarithms.exp, "log": logarithms.log, "floor": fmpq.floor}
        super().__init__(fmpq, **dict.fromkeys(("sqrt", "erf", "erfc", "pi"), logarithms.irrational), **exact)


class Floats(Numbers):
    """mpmath at any number of digits. Not certified, and so an independent check on Arb."""

    def __init__(self, digits: int) -> None:
        self.context = context = mpmath.MPContext()
        context.dps = digits
        functions = {name: getattr(context, name) for name in (*_FUNCTIONS, "loggamma")}
        functions["log_gaussian_integral"] = partial(gaussian.approximate, context)
        super().__init__(context.fdiv, **functions | {"pi": lambda: +context.pi})

    def root(self, function: Callable[[Any], Any], low: Any, high: Any) -> Value:
        return roots.locate(function, low, high, self.context.prec, operator.pos)[0]

    def is_negligible(self, x: Value, beside: Value) -> bool:
        return bool(abs(x) * 2 ** (3 * self.context.prec // 4) < abs(beside))


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


BALLS = Balls()
RATIONALS = Rationals()


def _ball(midpoint: tuple[int, int], radius: tuple[int, int]) -> arb:
    return arb(midpoint, radius)


def _pickled(ball: arb) -> tuple[Any, ...]:
    """An audit keeps its balls, and may come from another process."""
    if not ball.is_finite():
        return arb, ("nan",)
    return _ball, tuple(tuple(map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))


copyreg.pickle(arb, _pickled)
