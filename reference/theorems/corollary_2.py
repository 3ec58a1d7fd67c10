"""Corollary 2: adaptive regret."""

from regretlab.reference.claims import Status
from regretlab.reference.claims.window_bound import WindowBound
from regretlab.reference.symbols import U0, m0, tau0
from regretlab.reference.theorems.corollary_1 import COROLLARY_1

ONE_INTERVAL = {m0: 1, U0: tau0}

COROLLARY_2 = WindowBound(
    "corollary-2",
    COROLLARY_1.bound.subs(ONE_INTERVAL),
    source="Corollary 2",
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("fixed-share",),
    tuning={name: value.subs(ONE_INTERVAL) for name, value in COROLLARY_1.tuning.items()},
    note="The bound is at most sqrt(tau0/2 ln(e d tau0)).",
)
