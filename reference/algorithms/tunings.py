"""The choices of eta and alpha that minimise the bounds."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy import log, sqrt

from regretlab.reference.arithmetic.operations import Operations, Value, Vector
from regretlab.reference.comparators.budget import Target
from regretlab.reference.formulas import algebra
from regretlab.reference.symbols import L0, U0, d, h, m0

B = m0 * log(d) + U0 * h(m0 / U0)

COROLLARY_1 = {"alpha": m0 / U0, "eta": sqrt(8 * B / U0)}
COROLLARY_3 = {"alpha": m0 / U0, "eta": log(1 + sqrt(2 * B / L0))}


def best_rate(cost: sympy.Expr, target: Target) -> sympy.Expr:
    """The eta that minimises cost/eta + eta S^2 U0/8, or 1 where there is none."""
    if target.experts == 1 or algebra.sign(cost) != 1:
        return sympy.Integer(1)
    return sqrt(8 * cost / target.budget.U0) / target.loss_range


def sharing_cost(target: Target, alpha: Any, spread: Any, entries: Any = 0) -> sympy.Expr:
    """entries ln d + m0 ln(spread/alpha) + (U0 - m0) ln(1/(1 - alpha)), the bracket that eta divides.

    At alpha = 0 and 1 only comparators that never enter, or never stay, have a finite bound.
    """
    alpha, log_d = sympy.S(alpha), log(target.experts)
    entering, total = sympy.Rational(target.budget.m0), sympy.Rational(target.budget.U0)
    if alpha == 0:
        return log_d
    if alpha == 1:
        return entries * log_d + total * log(spread)
    return entries * log_d + entering * log(spread / alpha) + (total - entering) * log(1 / (1 - alpha))


def for_theorem_3(target: Target, given: Mapping[str, Any], Z: Any, log_C: Any = 0) -> dict[str, Any]:
    """For comparators that use a new expert at every entry, as far as there are experts."""
    budget = target.budget
    n = sympy.Rational(min(budget.m0, target.experts))
    alpha = given.get("alpha", budget.m0 / budget.U0)
    cost = sharing_cost(target, alpha, Z, entries=n) + n * budget.U0 * log_C
    return {"eta": best_rate(cost, target), "alpha": alpha}


def second_order_rate(target: Target) -> sympy.Expr:
    """The eta that minimises ln(d)/eta + eta S^2 U0, if that is at most 1/2 and 1/(2S)."""
    rate, largest = sqrt(log(max(target.experts, 2)) / target.budget.U0), sympy.S.Half
    rate = algebra.applied(sympy.Min, rate, largest) / target.loss_range
    return algebra.applied(sympy.Min, rate, largest)


def log_experts(ops: Operations, vector: Vector) -> Value:
    """The ln d in a rate. A lone expert may have any rate, and gets that of two."""
    return ops.log(ops.number(max(len(vector), 2)))
