"""The second-order bound of Prod."""

from dataclasses import replace

from sympy import (
    Rational,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.formulas.statistics import (
    KL,
    l,
    lhat,
    published,
    summed,
)
from regretlab.reference.symbols import eta, log1p, t

(kept,) = published("kept")

PROD = Bound(
    "prod",
    KL / eta + eta * summed(l**2),
    source="Cesa-Bianchi, Mansour and Stoltz (2007)",
    status=Status.DERIVED,
    algorithms=("prod",),
    any_prior=True,
)
PROD_STEP = ProofStep(
    "prod-step",
    1 - eta * lhat,
    lower=kept[t],
    rewritten=Rational(0),
    source=PROD.source,
    status=Status.DERIVED,
    algorithms=("prod",),
    any_prior=True,
    note="An equality: round t multiplies the total weight by kept[t].",
)
PROD_LOG_STEP = replace(
    PROD_STEP,
    id="prod-log-step",
    bound=log1p(-eta * l),
    lower=-eta * l - (eta * l) ** 2,
    rewritten=None,
    note="",
)
