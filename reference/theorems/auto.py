"""What `auto` guarantees. It is its guard's bound, and rests on nothing that the pool does."""

from sympy import Max, log, sqrt

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import KL, V, peak, published, r
from regretlab.reference.symbols import T, t

(Psi,) = published("Psi")
B = peak(abs(r))

AUTO = Bound(
    "auto",
    B + 4 * sqrt(V) + sqrt(V + 16 * B**2) * (KL + log(3 * T + 1)) / 2,
    against="fixed",
    source="docs/forecasts.md",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("auto",),
    any_prior=True,
)
AUTO_STEP = ProofStep(
    "auto-step",
    Max(Psi[t - 1], 3 * t) + 1,
    lower=Psi[t],
    source="docs/forecasts.md",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("auto",),
    any_prior=True,
    note="Psi[t] is the guard's potential after round t, with Psi[0] = 1.",
)
