"""Theorem 1: the projected update."""

from sympy import log

from regretlab.reference.claims import Bound, Status
from regretlab.reference.symbols import U, alpha, d, eta, m, u1

THEOREM_1 = Bound(
    "theorem-1",
    (u1 * log(d) + m * log(d / alpha)) / eta + (eta / 8 + alpha) * U,
    source="Theorem 1",
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("projected",),
    any_prior=True,
)
