"""A claim's formula in balls, with the places where it has no value told from those where digits are lacking."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from flint import arb

from regretlab.reference.arithmetic.mixed import non_negative
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import PrecisionLostError
from regretlab.reference.errors import UndefinedError
from regretlab.reference.formulas.evaluation import ROUNDS, Evaluation, Values, is_infinite
from regretlab.reference.symbols import Held, letters_of, log1p


def defined_value(formula: sympy.Expr, values: Values) -> Any:
    """A Fraction, a ball, an array of balls or an infinity. Raises UndefinedError where there is none."""
    return DefinedEvaluation(values, BALLS).of(formula)


class DefinedEvaluation(Evaluation):
    def operate(self, node: sympy.Expr, parts: list[Any]) -> Any:
        parts = [Fraction(0) if isinstance(part, arb) and part.is_zero() else part for part in parts]
        if node.func in (sympy.log, sympy.loggamma, log1p):
            argument = parts[0] + 1 if node.func is log1p else parts[0]
            _require_domain(node, argument, may_be_negative=False, may_vanish=False)
        elif node.is_Pow:
            is_whole = isinstance(parts[1], Fraction) and parts[1].denominator == 1
            _require_domain(node, parts[0], may_be_negative=is_whole, may_vanish=not np.any(parts[1] < 0))
        elif node.is_Mul and any(map(is_infinite, parts)):
            _require_meaningful_product(node, parts)
        value = super().operate(node, parts)
        if is_infinite(value) and math.isnan(value):
            raise UndefinedError(f"{node} has no value")
        if isinstance(value, arb) and not value >= 0 and (node.is_Add or node.is_Mul or node.is_Pow):
            # Rounding widens a ball that begins at 0, and its root would then have no value.
            return non_negative(value) if all(part >= 0 for part in parts) else value
        return value

    def summed(self, term: sympy.Expr, rounds: Any) -> Any:
        try:
            return super().summed(term, rounds)
        except UndefinedError:  # an array cannot hold an infinity, nor keep it apart from an exact zero
            each_round = ({**self.values, ROUNDS: t, "t": t} for t in rounds.tolist())
            terms = [defined_value(term, values) for values in each_round]
            return self.operate(sympy.Add(term, term, evaluate=False), terms)


def _require_domain(node: sympy.Expr, argument: Any, *, may_be_negative: bool, may_vanish: bool) -> None:
    """A single 0 gives an infinity, which may still be multiplied by 0."""
    if np.any(argument <= 0):
        if not may_be_negative and np.any(argument < 0):
            raise UndefinedError(f"{node} has no real value, since {node.args[0]} is negative")
        if not may_vanish and np.ndim(argument) and np.any(argument == 0):
            raise UndefinedError(f"{node} is not finite in a round where {node.args[0]} is 0")


def _require_meaningful_product(node: sympy.Expr, parts: list[Any]) -> None:
    """0 * inf is 0 for m ln(1/m), and for an infinite price of nothing. It is not for (1 - exp(-m))/m."""
    factors = list(zip(node.args, parts, strict=True))
    zeros = [factor for factor, part in factors if isinstance(part, Fraction) and not part]
    infinite = [factor for factor, part in factors if is_infinite(part)]
    if not zeros:
        finite = [part for part in parts if not is_infinite(part)]
        if any(np.ndim(part) and not (np.all(part > 0) or np.all(part < 0)) for part in finite):
            raise UndefinedError(f"{node} is not finite in some rounds")
        if not all(np.ndim(part) or part > 0 or part < 0 for part in finite):
            raise PrecisionLostError
    elif not any(all(_outweighs(zero, factor) for factor in infinite) for zero in zeros):
        raise UndefinedError(f"{node} is 0 times infinity")


def _outweighs(zero: sympy.Expr, infinite: sympy.Expr) -> bool:
    is_reciprocal = zero.func is sympy.exp or (zero.is_Pow and zero.exp.is_Rational and zero.exp < 0)
    unrelated = not letters_of(zero) & letters_of(infinite)
    return unrelated or (not is_reciprocal and _is_logarithmic(infinite, letters_of(zero)))


def _is_logarithmic(node: sympy.Expr, letters: frozenset[str]) -> bool:
    """Whether, in these letters, it has poles only inside logarithms."""
    if node.func is sympy.log or node.is_Symbol or node.is_Indexed or not letters_of(node) & letters:
        return True
    if node.is_Pow:
        return bool(node.exp.is_Rational and node.exp > 0) and _is_logarithmic(node.base, letters)
    return node.func in (sympy.Add, sympy.Mul, sympy.Max, Held) and all(
        _is_logarithmic(part, letters) for part in node.args
    )
