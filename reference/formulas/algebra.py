"""Building and comparing SymPy formulas, so that no float decides anything.

SymPy takes the sign of a constant from low-precision floats whenever it simplifies a root, a logarithm, an
absolute value, a maximum or a comparison, and can get it wrong. So every formula from outside is built through
`applied`, which hides irrational constants from those operations, and takes signs from Arb.
"""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import sympy
from flint import arb

from regretlab.reference import limits
from regretlab.reference.arithmetic.exact import ratio
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import working_precision
from regretlab.reference.errors import InputError
from regretlab.reference.formulas.evaluation import OPERATIONS, Values, extended_value, is_infinite, lift
from regretlab.reference.formulas.statistics import Named
from regretlab.reference.symbols import Held, h, symbol

_RISING_BITS = (64, 512, 8192)
# SymPy's mistakes are wrong signs and false zeros, which this many equal leading bits rule out.
_TELLING_BITS = 32
_FLOAT_BITS = 60
_SMOOTH = (sympy.Pow, sympy.exp, sympy.log, h)


def applied(function: Callable[..., Any], *arguments: sympy.Expr) -> sympy.Expr:
    """function(*arguments), within the limits on a formula."""
    if function is sympy.Pow and arguments[0] is sympy.E:
        return applied(sympy.exp, arguments[1])
    if function in (sympy.Pow, sympy.exp):
        _require_modest_power(*(sympy.E, *arguments)[-2:])
    if function in (sympy.Add, sympy.Mul) or (function is sympy.Pow and arguments[1].is_Integer):
        return _bounded(function(*arguments))
    is_constant = not any(each.free_symbols for each in arguments)
    if not is_constant and (function is sympy.Abs or (function is sympy.Pow and arguments[1].is_Rational)):
        # A constant factor comes out, as it would in SymPy, so that stored formulas keep their spelling.
        factor, rest = arguments[0].as_independent(*arguments[0].free_symbols, as_Add=False)
        if not factor.is_Rational and (order := sign(factor)):
            return sympy.Mul(*(applied(function, order * part, *arguments[1:]) for part in (factor, rest)))
    # SymPy would take the absolute value of a logarithm or a root for that of a complex number.
    hidden = [
        Held(each) if function in (sympy.Abs, sympy.sign) and not each.is_polynomial() else held(each)
        for each in arguments
    ]
    # SymPy compares every pair of a maximum's arguments, which is slow on formulas.
    lazy = {"evaluate": False} if function in (sympy.Max, sympy.Min) and not is_constant else {}
    result = _bounded(function(*hidden, **lazy))
    if not is_constant or not result.has(Held):
        return result
    plain = _confirmed(function(*arguments), result) if function in _SMOOTH else _by_sign(function, arguments)
    return result if plain is None else plain


def held(formula: sympy.Expr) -> sympy.Expr:
    """The formula, hidden from SymPy if it has an irrational constant."""
    return Held(formula) if _has_irrational(formula) else formula


def comparison(left: sympy.Expr, relation: str, right: sympy.Expr) -> sympy.Rel:
    return sympy.Rel(held(left), held(right), relation, evaluate=False)


def substitute(formula: sympy.Basic, values: Values) -> Any:
    """The formula or condition built anew, with exact numbers or other formulas in place of some letters."""

    def rebuilt(*parts: sympy.Basic) -> list[Any]:
        return [substitute(part, values) for part in parts]

    if formula.is_Indexed:
        return sympy.IndexedBase(formula.base.name, real=True)[tuple(rebuilt(*formula.indices))]
    if formula.is_Symbol:
        value = values.get(formula.name, symbol(formula.name))
        return value if isinstance(value, sympy.Expr) else sympy.Rational(*ratio(value))
    if formula.is_Rational or formula.is_Float:
        return sympy.Rational(formula)
    if formula in (sympy.E, sympy.pi, sympy.true, sympy.false):
        return formula
    if formula.is_Relational:
        left, right = rebuilt(*formula.args)
        return comparison(left, formula.rel_op, right)
    if isinstance(formula, Named):
        return formula.func(*rebuilt(*formula.args))
    if isinstance(formula, Held):
        return substitute(formula.args[0], values)
    if isinstance(formula, sympy.Sum):
        return sympy.Sum(*rebuilt(formula.function), *(tuple(rebuilt(*each)) for each in formula.limits))
    if isinstance(formula, sympy.Piecewise):
        return sympy.Piecewise(*(tuple(rebuilt(*piece.args)) for piece in formula.args), evaluate=False)
    if isinstance(formula, sympy.And | sympy.Or | sympy.Not):
        return formula.func(*rebuilt(*formula.args))
    if formula.func not in OPERATIONS and formula.func is not h:
        raise InputError(f"{formula} cannot be evaluated")
    return applied(formula.func, *rebuilt(*formula.args))


def replaced(formula: sympy.Basic, parts: Mapping[sympy.Basic, sympy.Expr]) -> Any:
    """With these parts exchanged, and nothing simplified."""
    with sympy.evaluate(False):
        return formula.xreplace(parts)


def sign(constant: sympy.Expr) -> int | None:
    """The certain sign of a constant, or None if neither enclosures nor algebra decide it."""
    if constant.is_Rational:
        return int(constant.p > 0) - int(constant.p < 0)
    for ball in _enclosures(constant):
        if ball > 0 or ball < 0 or ball == 0:
            return int(ball > 0) - int(ball < 0)
    return 0 if sympy.simplify(_with_unknown_constants(constant)) == 0 else None


def decide(condition: sympy.Rel, values: Values) -> bool | None:
    """Whether a comparison holds at these exact values, or None if that stays unknown."""
    left, right = (substitute(side, values) for side in condition.args)
    difference = sign(left - right)
    return None if difference is None else bool(sympy.Rel(difference, 0, condition.rel_op))


def to_float(constant: sympy.Expr) -> float:
    """The nearest float64, or an infinity."""
    if constant.is_Rational and abs(constant.p).bit_length() - constant.q.bit_length() < 1023:
        return float(constant.p / constant.q)
    balls = _enclosures(constant)
    return next((float(ball) for ball in balls if ball.rel_accuracy_bits() >= _FLOAT_BITS), 0.0)


def _enclosures(constant: sympy.Expr) -> Iterator[arb]:
    """Ever narrower. One that is not finite may only be too wide."""
    for bits in _RISING_BITS:
        with working_precision(bits):
            value = extended_value(constant, {}, BALLS)
            ball = arb.nan() if is_infinite(value) else lift(value, BALLS)
        yield ball


@lru_cache(maxsize=4096)
def _has_irrational(node: sympy.Basic) -> bool:
    if not node.free_symbols and isinstance(node, sympy.Expr):
        return not node.is_Rational
    return any(map(_has_irrational, node.args))


def _by_sign(function: Callable[..., Any], constants: tuple[sympy.Expr, ...]) -> sympy.Expr | None:
    if function in (sympy.Max, sympy.Min):

        def extreme(best: sympy.Expr | None, other: sympy.Expr) -> sympy.Expr | None:
            order = None if best is None else sign(best - other)
            return None if order is None else best if (order >= 0) == (function is sympy.Max) else other

        return reduce(extreme, constants)
    if function in (sympy.floor, sympy.ceiling):
        whole = (ball.unique_fmpz() for ball in _enclosures(function(Held(constants[0]))))
        return next((sympy.Integer(int(each)) for each in whole if each is not None), None)
    if (order := sign(constants[0])) is None:
        return None
    return order * constants[0] if function is sympy.Abs else function(order, *constants[1:])


def _confirmed(simplified: sympy.Expr, constant: sympy.Expr) -> sympy.Expr | None:
    """SymPy's own form of a constant, if Arb finds that it has the constant's value."""
    try:
        for balls in zip(_enclosures(simplified), _enclosures(constant), strict=True):
            if all(ball.is_finite() and ball.rel_accuracy_bits() >= _TELLING_BITS for ball in balls):
                return simplified if arb.overlaps(*balls) else None
    except InputError:
        pass
    return None


def _with_unknown_constants(node: sympy.Expr) -> sympy.Expr:
    """With positive letters for e, pi and the logarithms of primes, so that an identity is one of algebra."""
    if isinstance(node, Held | h):
        return _with_unknown_constants(node.args[0] if isinstance(node, Held) else node.written_out())
    if node in (sympy.E, sympy.pi):
        return sympy.Symbol(str(node), positive=True)
    if isinstance(node, sympy.exp) and node.args[0].is_Rational:
        return _with_unknown_constants(sympy.E) ** node.args[0]
    if isinstance(node, sympy.log) and node.args[0].is_Rational:
        factors = sympy.factorrat(node.args[0], limit=2**15).items()
        return sympy.Add(*(times * sympy.Symbol(f"ln {factor}", positive=True) for factor, times in factors))
    if not node.args:
        return node
    parts = [_with_unknown_constants(part) for part in node.args]
    if not isinstance(node, sympy.log):
        return node.func(*parts)
    logarithms = sympy.expand_log(sympy.log(*parts)).xreplace(
        {sympy.log(sympy.Symbol("E", positive=True)): 1}
    )
    return logarithms.replace(lambda part: part.func is sympy.log and part.is_number, _with_unknown_number)


def _with_unknown_number(logarithm: sympy.Expr) -> sympy.Expr:
    is_rational = logarithm.args[0].is_Rational
    return _with_unknown_constants(logarithm) if is_rational else sympy.Symbol(str(logarithm), real=True)


def _require_modest_power(base: sympy.Expr, exponent: sympy.Expr) -> None:
    # SymPy multiplies out powers of the rationals inside at once, and exp(n log 9) too.
    size = max((abs(number) for number in exponent.atoms(sympy.Rational)), default=1)
    inside = base.atoms(sympy.Rational).union(
        *(log.atoms(sympy.Rational) for log in exponent.atoms(sympy.log))
    )
    bits = max((max(abs(number.p), number.q).bit_length() for number in inside), default=base != sympy.E)
    if size * int(bits) > limits.POWER_BITS:
        raise limits.LimitError(f"a power in it is past the limit of {limits.POWER_BITS:,} bits")


def _bounded(node: sympy.Expr) -> sympy.Expr:
    if node.has(sympy.zoo, sympy.nan, sympy.I):
        raise InputError("a part of it is infinite or not real")
    if node.free_symbols or node == 0:
        return node
    ball = next((ball for ball in _enclosures(node) if ball.is_finite()), None)
    if ball is None:
        raise InputError("a part of it is infinite or not real")
    with working_precision(_RISING_BITS[0]):
        limit = BALLS.number(Fraction(10)) ** (2 * limits.EXPONENT)
        if abs(ball) > limit or 0 < abs(ball) < 1 / limit:
            raise limits.LimitError(
                f"a part of it is outside 1e-{2 * limits.EXPONENT} to 1e{2 * limits.EXPONENT}"
            )
    return node
