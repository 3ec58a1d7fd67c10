"""Update (11): p_t = (1 - alpha) v_t + alpha w_t / Z_t, for any weights w_t."""

from typing import Any, NamedTuple

import sympy

from regretlab.reference.algorithms.base import Target, best_rate, sharing_cost
from regretlab.reference.arithmetic import Value
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array


class SharedWeights(NamedTuple):
    w: Array
    largest_sum: Value


def share(
    numbers: Numbers, alpha: Value, y: Array, total: Value, w: Array, before: SharedWeights
) -> tuple[Array, SharedWeights]:
    Z = numbers.sum(w)
    return y * (1 - alpha) + w * (alpha * total / Z), SharedWeights(w, numbers.larger(before.largest_sum, Z))


def tuned_for_theorem_3(target: Target, given: dict[str, Any], Z: Any, log_C: Any = 0) -> dict[str, Any]:
    """Tune for comparators that use a new expert at every entry, as far as there are experts."""
    budget = target.budget
    n = sympy.Rational(min(budget.m0, target.experts))
    alpha = given.get("alpha", budget.m0 / budget.U0)
    cost = sharing_cost(target, alpha, Z, entries=n) + n * budget.U0 * log_C
    return {"eta": best_rate(cost, target), "alpha": alpha, **given}
