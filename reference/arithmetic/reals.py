"""The numbers that an algorithm computes with when it may compare them.

Arb answers False to a comparison that it cannot decide, and gives a ball's midpoint to `float`. Either would let
an algorithm take a wrong turn in a run that is then certified. These numbers do neither. They are exact fractions
for as long as those stay short, so that 0.1 + 0.2 ties with 0.3, and they divide by zero as floats do, so that the
side of a `where` that is not taken does no harm.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import arb, fmpq

if TYPE_CHECKING:
    from regretlab.reference.arithmetic.guarded import GuardedNumbers

Binary = Callable[[Any, Any], Any]
# Arb takes a fraction as an operand by itself.
MIXABLE = (arb, fmpq)
_NEVER_ROUNDED = (int, fmpq)
_OPPOSITES: dict[Binary, Binary] = {
    operator.lt: operator.ge,
    operator.gt: operator.le,
    operator.eq: operator.ne,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


class UndecidedComparison(BaseException):
    """Not an `Exception`, which the algorithm might catch."""


def _with_reflection(function: Binary) -> tuple[Binary, Binary]:
    def forward(self: Real, other: Any) -> Any:
        other = other if type(other) is Real else self.system.operand(other)
        return NotImplemented if other is None else function(self, other)

    def reflected(self: Real, other: Any) -> Any:
        other = self.system.operand(other)
        return NotImplemented if other is None else function(other, self)

    return forward, reflected


def _with_short_cut(operation: Binary, function: Binary) -> tuple[Binary, Binary]:
    """Most operands are two distinct balls, or a ball and a fraction. Only a 0 among those needs `function`."""
    general, reflected = _with_reflection(function)

    def forward(self: Real, other: Any) -> Any:
        x, y = self.value, other.value if type(other) is Real else other
        if type(x) is arb:
            if (type(y) in _NEVER_ROUNDED and y) or (type(y) is arb and x is not y and not y.is_zero()):
                return Real(operation(x, y), self.system)
        elif type(x) is fmpq and x and type(y) is arb and not y.is_zero():
            return Real(operation(x, y), self.system)
        return general(self, other)

    def backward(self: Real, other: Any) -> Any:
        if type(other) is int and other and type(y := self.value) is arb and not y.is_zero():
            return Real(operation(other, y), self.system)
        return reflected(self, other)

    return forward, backward


def _arithmetic(operation: Binary) -> Binary:
    def apply(first: Real, second: Real) -> Any:
        system, x, y = first.system, first.value, second.value
        if type(x) is fmpq and type(y) is fmpq:
            z = operation(x, y)
            return Real(z if z.height_bits() <= system.exact_bits else system.lift(z), system)
        if type(x) is float or type(y) is float:
            return _beyond_the_reals(operation, first, second)
        if type(x) is fmpq:
            if not x and _keeps_zero(operation, second):
                return first
            x = system.lift(x)
        elif type(y) is fmpq:
            if not y and operation is operator.mul and system.is_finite(first):
                return second
            y = system.lift(y)
        return Real(operation(x, y), system)

    return apply


def _keeps_zero(operation: Binary, other: Real) -> bool:
    """Whether 0, so combined with an inexact number, is certainly 0."""
    if operation is operator.truediv:
        return bool(other.sign())
    return operation is operator.mul and other.system.is_finite(other)


def _beyond_the_reals(operation: Binary, first: Real, second: Real) -> Any:
    """As in floats, where only the sign of a finite operand matters, and not even that in a sum."""
    system, is_sum = first.system, operation in (operator.add, operator.sub)
    if failed := [each for each in (first, second) if each.is_nan]:
        return failed[0]
    if operation is operator.truediv and type(second.value) is float and type(first.value) is not float:
        return system.zero
    signs = [each.value if type(each.value) is float else is_sum or each.sign() for each in (first, second)]
    if None in signs:
        return Real(system.lift(fmpq(1)) / system.lift(fmpq(0)), system)  # a ball with no digits
    with np.errstate(all="ignore"):
        value = float(operation(np.float64(signs[0]), signs[1]))
    infinite = next((each for each in (first, second) if isinstance(each, NotFinite)), None)
    return infinite.becoming(value) if infinite else system.not_finite(value, "a division by zero")


_sum, _difference, _product, _quotient = map(
    _arithmetic, (operator.add, operator.sub, operator.mul, operator.truediv)
)


def _subtract(x: Real, y: Real) -> Any:
    """One ball stands for one number, so max(v) - v is exactly 0 for a clear leader."""
    return x.system.zero if x.value is y.value and x.system.is_finite(x) else _difference(x, y)


def _divide(x: Real, y: Real) -> Any:
    return _beyond_the_reals(operator.truediv, x, y) if y.value == 0 else _quotient(x, y)


def _comparison(relation: Binary) -> Binary:
    def compare(x: Real, y: Real) -> Any:
        system = x.system
        if failed := [each for each in (x, y) if each.is_nan]:
            return failed[0]
        if type(x.value) is float or type(y.value) is float:
            return np.bool_(relation(*(each.value if type(each.value) is float else 0 for each in (x, y))))
        if type(x.value) is fmpq and type(y.value) is fmpq:
            return np.bool_(relation(x.value, y.value))
        if x.value is y.value and system.is_finite(x):
            return np.bool_(relation(0, 0))
        system.note_margin(x, y)
        ranks = system.rank(x), system.rank(y)
        if relation(*ranks) or _OPPOSITES[relation](*ranks):
            return np.bool_(relation(*ranks))
        return system.unknown()

    return _with_reflection(compare)[0]


class Real:
    """`value` is a fraction, a number of the system's own, or a float if it is not finite."""

    __slots__ = ("system", "value")

    def __init__(self, value: Any, system: GuardedNumbers) -> None:
        self.value, self.system = value, system

    __add__, __radd__ = _with_short_cut(operator.add, _sum)
    __sub__, __rsub__ = _with_short_cut(operator.sub, _subtract)
    __mul__, __rmul__ = _with_short_cut(operator.mul, _product)
    __truediv__, __rtruediv__ = _with_short_cut(operator.truediv, _divide)
    __pow__, __rpow__ = _with_reflection(lambda x, y: x.system.power_of(x, y))
    __floordiv__, __rfloordiv__ = _with_reflection(lambda x, y: x.system.floor(x / y))
    __mod__, __rmod__ = _with_reflection(lambda x, y: x - y * (x // y))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))
    # A condition that is not a plain truth value is a number from 0 to 1.
    __and__, __rand__ = _with_reflection(lambda x, y: x.system.minimum(x, y))
    __or__, __ror__ = _with_reflection(lambda x, y: x.system.maximum(x, y))

    def __invert__(self) -> Any:
        return 1 - self

    def __neg__(self) -> Any:
        return Real(-self.value, self.system)

    def __pos__(self) -> Real:
        return self

    def __abs__(self) -> Any:
        return self.system.abs(self)

    def __bool__(self) -> bool:
        if type(truth := self != 0) is Real:
            raise UndecidedComparison
        return bool(truth)

    def __index__(self) -> int:
        if type(self.value) is not fmpq or self.value.q != 1:
            raise TypeError("only an exact whole number can be an index")
        return int(self.value.p)

    def __float__(self) -> float:
        raise TypeError("a certified number cannot become a float; use + - * / and the functions of ops")

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_nan(self) -> bool:
        return type(self.value) is float and math.isnan(self.value)

    def sign(self) -> int | None:
        """None unless it is certain."""
        rank, zero = (
            (self.value, 0) if type(self.value) in (arb, fmpq, float) else self.system.ranks_beside_0(self)
        )
        return 1 if rank > zero else -1 if rank < zero else 0 if rank == zero else None

    # NumPy's functions of these names call them on an array of objects.
    def exp(self) -> Any:
        return self.system.exp(self)

    def log(self) -> Any:
        return self.system.log(self)

    def sqrt(self) -> Any:
        return self.system.sqrt(self)


class NotFinite(Real):
    """An infinity or NaN, with the operation, round and line that gave rise to it."""

    __slots__ = ("cause",)

    def __init__(self, value: float, system: GuardedNumbers, cause: str) -> None:
        super().__init__(value, system)
        self.cause = cause

    def becoming(self, value: float) -> NotFinite:
        return NotFinite(value, self.system, self.cause)

    def __neg__(self) -> NotFinite:
        return self.becoming(-self.value)

    def __bool__(self) -> bool:
        if self.is_nan:
            raise ValueError(f"it branches on NaN, from {self.cause}")
        return True


def _elementwise(relation: np.ufunc) -> Binary:
    def compare(self: Reals, other: Any) -> Any:
        truths = relation(self, other, dtype=object)
        if not any(isinstance(each, Real) for each in truths.flat):
            return np.asarray(truths, bool)
        system = next(each.system for each in truths.flat if isinstance(each, Real))
        return system.number(np.asarray(truths))

    return compare


class Reals(np.ndarray):
    """An array of them. As in JAX, `x += y` makes a new array."""

    __lt__, __le__, __gt__ = map(_elementwise, (np.less, np.less_equal, np.greater))
    __ge__, __eq__, __ne__ = map(_elementwise, (np.greater_equal, np.equal, np.not_equal))
    __iadd__, __isub__, __imul__ = np.ndarray.__add__, np.ndarray.__sub__, np.ndarray.__mul__  # type: ignore[assignment]
    __itruediv__, __ipow__ = np.ndarray.__truediv__, np.ndarray.__pow__  # type: ignore[assignment]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if not array.ndim else array.view(Reals) if array.dtype == object else array
