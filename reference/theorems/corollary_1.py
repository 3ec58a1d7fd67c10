"""Corollary 1: Theorem 2, tuned for budgets on the comparator."""

from sympy import sqrt

from regretlab.reference.algorithms.tunings import COROLLARY_1 as TUNING
from regretlab.reference.algorithms.tunings import B
from regretlab.reference.claims import BudgetedBound, Status
from regretlab.reference.symbols import U0, m0

COROLLARY_1 = BudgetedBound(
    "corollary-1",
    sqrt(U0 * B / 2),
    source="Corollary 1",
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("fixed-share",),
    conditions=(m0 <= U0,),
    tuning=TUNING,
    note="The paper leaves m0 <= U0 unstated. The bound is at most sqrt(U0 m0/2 ln(e d U0/m0)).",
)
