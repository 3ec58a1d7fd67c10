"""The value of a SymPy formula in any arithmetic.

Rational parts stay exact and infinities are kept, so 0 * inf = 0 is decided on an exact zero.
"""

import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy

from regretlab.reference import limits
from regretlab.reference.arithmetic.operations import Operations, Value
from regretlab.reference.errors import InputError, UndefinedError
from regretlab.reference.formulas.statistics import Statistic
from regretlab.reference.symbols import Held, expm1, h, log1p

# By symbol name. A sequence x[0..T] stands under "x[]", and the rounds that t runs over under ROUNDS.
# Statistics are taken by a function that stands under their `letter`.
Values = Mapping[str, Any]
ROUNDS = "<rounds>"


def is_infinite(value: Any) -> bool:
    """Whether this is +inf, -inf or the NaN of inf - inf, as `extended_value` gives them."""
    return isinstance(value, float) and not math.isfinite(value)


def extended_value(formula: sympy.Expr, values: Values, ops: Operations) -> Any:
    """A Fraction where the value is plainly rational, a float where it is infinite, else a value of `ops`."""
    return Evaluation(values, ops).of(formula)


def evaluate(formula: sympy.Expr, values: Values, ops: Operations) -> Value:
    """A finite formula's value in `ops`."""
    value = extended_value(formula, values, ops)
    if is_infinite(value):
        raise InputError(f"{formula} is not finite here")
    return lift(value, ops)


def lift(value: Any, ops: Operations) -> Value:
    return ops.number(value) if isinstance(value, Fraction) else value


def at_rounds(values: Values, rounds: Any, ops: Operations) -> Values:
    """Let t run over these rounds, an array of integers."""
    return {**values, ROUNDS: rounds, "t": ops.number(rounds)}


class Evaluation:
    def __init__(self, values: Values, ops: Operations) -> None:
        self.values, self.ops = values, ops

    def of(self, node: sympy.Expr) -> Any:
        if node.is_Rational:
            return Fraction(node.p, node.q)
        if node.is_Indexed:
            sequence, rounds = self._look_up(f"{node.base.name}[]"), self._round(node.indices[0])
            if np.min(rounds) < 0 or np.max(rounds) >= len(sequence):
                raise UndefinedError(f"{node} is outside the rounds 0 to T")
            if np.ndim(sequence) > 1:
                raise UndefinedError(f"{node} has a value for each expert, so it must stand inside sum(...)")
            return sequence[rounds]
        if isinstance(node, Statistic):
            return self._look_up(node.letter)(node)
        if node.is_Symbol:
            value = self._look_up(node.name)
            return Fraction(value) if isinstance(value, int) else value
        if node is sympy.nan:
            return math.nan
        if node is sympy.E:
            return self._exp(Fraction(1))
        if node is sympy.pi:
            return self.ops.pi
        if isinstance(node, sympy.Sum):
            ((_, first, last),) = node.limits
            rounds = np.arange(self._round(first), self._round(last) + 1)
            return self.summed(node.function, rounds) if rounds.size else Fraction(0)
        if isinstance(node, sympy.Piecewise):
            return self._pieces(node.args)
        if isinstance(node, h):
            return self.of(node.written_out())
        if node.func not in OPERATIONS:
            raise InputError(f"{node} cannot be evaluated")
        return self.operate(node, [self.of(part) for part in node.args])

    def operate(self, node: sympy.Expr, parts: list[Any]) -> Any:
        """The node's operation, on the values of its arguments."""
        return OPERATIONS[node.func](self, *parts)

    def summed(self, term: sympy.Expr, rounds: Any) -> Any:
        terms = type(self)(at_rounds(self.values, rounds, self.ops), self.ops).of(term)
        return self.ops.sum(terms) if np.ndim(terms) else self._multiply(terms, Fraction(rounds.size))

    def _look_up(self, name: str) -> Any:
        if name not in self.values:
            raise InputError(f"{name} has no value here")
        return self.values[name]

    def _round(self, index: sympy.Expr) -> Any:
        offset, letter = index.as_coeff_Add()
        if letter.is_zero:
            return int(offset)
        return int(offset) + (self.values[ROUNDS] if letter.name == "t" else int(self.values[letter.name]))

    def _pieces(self, pieces: tuple[Any, ...]) -> Any:
        if not pieces:
            return math.nan
        (branch, condition), rest = pieces[0].args, pieces[1:]
        truth = self.truth(condition)
        if np.all(truth == 1):
            return self.of(branch)
        if np.all(truth == 0):
            return self._pieces(rest)
        either = self.of(branch), self._pieces(rest)
        return self.ops.where(truth, *map(self._lift, either))

    def truth(self, condition: Any) -> Any:
        """1 where it holds and 0 where it does not. A ball around both stands for "unknown"."""
        if condition in (sympy.true, sympy.false):
            return Fraction(bool(condition))
        if condition.is_Relational:
            sign = self._signum(self._add(self.of(condition.lhs), -self.of(condition.rhs)))
            below, at, above = (bool(sympy.Rel(each, 0, condition.rel_op)) for each in (-1, 0, 1))
            return self._by_sign(sign, Fraction(below), Fraction(at), Fraction(above))
        truths = [self.truth(part) for part in condition.args]
        if isinstance(condition, sympy.Not):
            return 1 - truths[0]
        return self._least(*truths) if isinstance(condition, sympy.And) else self._largest(*truths)

    def _lift(self, value: Any) -> Value:
        return lift(value, self.ops)

    def _add(self, *terms: Any) -> Any:
        if infinite := [term for term in terms if is_infinite(term)]:
            return sum(infinite)
        exact, rest = _split(terms)
        constant = sum(exact, Fraction(0))
        if not rest:
            return constant
        return reduce(operator.add, [*rest, self._lift(constant)] if constant else rest)

    def _multiply(self, *factors: Any) -> Any:
        exact, rest = _split(factors)
        constant = math.prod(exact, start=Fraction(1))
        if not rest or not constant:
            return constant
        if any(map(is_infinite, rest)):
            return math.inf * math.prod(map(_sign, factors))
        # Scalars first, so that an array is multiplied once.
        ordered = sorted(rest, key=np.ndim)
        return reduce(operator.mul, ordered if constant == 1 else [self._lift(constant), *ordered])

    def _power(self, base: Any, exponent: Any) -> Any:
        if is_infinite(exponent):
            return self._exp(self._multiply(exponent, self._log(base)))
        if is_infinite(base) or (isinstance(base, Fraction) and not base):
            if isinstance(exponent, Fraction) and not exponent:
                return Fraction(1)
            if base != 0 and base != math.inf:
                return math.nan
            grows = _sign(exponent) * (1 if base else -1)
            return Fraction(0) if grows < 0 else math.inf * grows
        if isinstance(base, Fraction) and (exact := _exact_power(base, exponent)) is not None:
            return exact
        base = self._lift(base)
        if not isinstance(exponent, Fraction) or exponent.denominator > 2 or abs(exponent) > 2**20:
            return self.ops.power(base, self._lift(exponent))
        if exponent.denominator == 2:
            base = self.ops.sqrt(base)
        whole = abs(exponent.numerator)
        result = base if whole == 1 else self.ops.power(base, whole)
        return 1 / result if exponent < 0 else result

    def _exp(self, x: Any) -> Any:
        if is_infinite(x):
            return Fraction(0) if x < 0 else x
        return Fraction(1) if isinstance(x, Fraction) and not x else self.ops.exp(self._lift(x))

    def _log(self, x: Any) -> Any:
        if is_infinite(x):
            return x if x > 0 else math.nan
        if isinstance(x, Fraction) and x in (0, 1):
            return Fraction(0) if x else -math.inf
        return self.ops.log(self._lift(x))

    def _expm1(self, x: Any) -> Any:
        is_plain = is_infinite(x) or (isinstance(x, Fraction) and not x)
        return self._exp(x) - 1 if is_plain else self.ops.expm1(self._lift(x))

    def _log1p(self, x: Any) -> Any:
        is_plain = is_infinite(x) or isinstance(x, Fraction)
        return self._log(1 + x) if is_plain else self.ops.log1p(x)

    def _loggamma(self, x: Any) -> Any:
        return math.nan if is_infinite(x) else self.ops.loggamma(self._lift(x))

    def _abs(self, x: Any) -> Any:
        return abs(x) if isinstance(x, Fraction) or is_infinite(x) else self.ops.abs(x)

    def _signum(self, x: Any) -> Any:
        if is_infinite(x):
            return x if math.isnan(x) else Fraction(1 if x > 0 else -1)
        return Fraction((x > 0) - (x < 0)) if isinstance(x, Fraction) else self.ops.sign(x)

    def _step(self, x: Any, at_zero: Fraction) -> Any:
        return self._by_sign(self._signum(x), Fraction(0), at_zero, Fraction(1))

    def _by_sign(self, sign: Any, below: Fraction, at: Fraction, above: Fraction) -> Any:
        """The parabola through three values, at a sign of -1, 0 or 1."""
        curvature, slope = (above + below) / 2 - at, (above - below) / 2
        return self._add(self._multiply(sign, sign, curvature), self._multiply(sign, slope), at)

    def _floor(self, x: Any) -> Any:
        return x if is_infinite(x) else Fraction(x // 1) if isinstance(x, Fraction) else self.ops.floor(x)

    def _ceiling(self, x: Any) -> Any:
        return -self._floor(-x)

    def _largest(self, *choices: Any) -> Any:
        if infinite := [choice for choice in choices if is_infinite(choice) and choice != -math.inf]:
            return sum(infinite)
        exact, rest = _split(tuple(choice for choice in choices if not is_infinite(choice)))
        if not rest:
            return max(exact, default=-math.inf)
        return reduce(self.ops.maximum, [*rest, *map(self._lift, exact)])

    def _least(self, *choices: Any) -> Any:
        return -self._largest(*(-choice for choice in choices))


OPERATIONS: dict[Any, Any] = {
    sympy.Add: Evaluation._add,
    sympy.Mul: Evaluation._multiply,
    sympy.Pow: Evaluation._power,
    sympy.exp: Evaluation._exp,
    sympy.log: Evaluation._log,
    expm1: Evaluation._expm1,
    log1p: Evaluation._log1p,
    sympy.loggamma: Evaluation._loggamma,
    sympy.Abs: Evaluation._abs,
    sympy.sign: Evaluation._signum,
    sympy.Heaviside: Evaluation._step,
    sympy.floor: Evaluation._floor,
    sympy.ceiling: Evaluation._ceiling,
    Held: lambda _, value: value,
    sympy.Max: Evaluation._largest,
    sympy.Min: Evaluation._least,
}


def _split(values: tuple[Any, ...]) -> tuple[list[Fraction], list[Any]]:
    exact = [value for value in values if isinstance(value, Fraction)]
    return exact, [value for value in values if not isinstance(value, Fraction)]


def _sign(value: Any) -> float:
    """NaN where the sign is not certain."""
    return 1 if np.all(value > 0) else -1 if np.all(value < 0) else math.nan


def _exact_power(base: Fraction, exponent: Any) -> Fraction | None:
    if base == 1:
        return base
    if not isinstance(exponent, Fraction):
        return None
    if exponent.denominator == 2 and base > 0:
        root = Fraction(math.isqrt(base.numerator), math.isqrt(base.denominator))
        return _exact_power(root, exponent * 2) if root * root == base else None
    height = max(base.numerator.bit_length(), base.denominator.bit_length())
    small = exponent.denominator == 1 and abs(exponent) * height <= limits.POWER_BITS
    return base**exponent.numerator if small else None
