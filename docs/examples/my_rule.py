"""A mixing rule and a claim about it, defined outside the package."""

from sympy import log

from regretlab import GeneralizedShare
from regretlab.reference import Bound
from regretlab.reference.symbols import U, d, eta, m, symbol, u1


def floor_share(ops, step, *, floor="0.01"):
    """Lift every pre-weight to at least floor/d. The result is normalised for you."""
    return ops.maximum(step.v, floor / step.d)


def running_maximum(ops, step):
    """Weights w_t for update (11). The memory is w_{t-1}."""
    return ops.maximum(step.memory, step.v)


REMEMBERING = GeneralizedShare(weights=running_maximum)

# Lifting adds at most `floor` to the total, so p >= v/(1 + floor) and p >= floor/(d (1 + floor)).
floor = symbol("floor")
FLOOR_BOUND = Bound(
    "floor-bound",
    (u1 * log(d) + m * log(d / floor) + U * log(1 + floor)) / eta + eta * U / 8,
    algorithms=("floor_share",),
    conditions=(floor > 0, floor <= 1),
)
