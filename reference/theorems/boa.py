"""Bernstein Online Aggregation. The constants are our own, and are not those of the paper."""

from dataclasses import replace
from typing import Any

from sympy import (
    Rational,
    exp,
    log,
    sqrt,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import (
    KL,
    V,
    final,
    peak,
    plus,
    prior,
    published,
    r,
    summed,
    total,
)
from regretlab.reference.symbols import etas, s, t
from regretlab.reference.theorems.excess_losses import (
    ML_PROD,
    ML_PROD_KL,
    ML_PROD_STEP,
    growth,
    per_last_rate,
)

SOURCE = "after Wintenberger (2017)"
(corrected,) = published("corrected")
_OF_BOA: dict[str, Any] = {
    "source": SOURCE,
    "status": Status.DERIVED,
    "algorithms": ("boa",),
    "losses": REAL_LOSSES,
    "conditions": peak(etas[t] * s) <= Rational(1, 2),
}

BOA = replace(ML_PROD, id="boa", **_OF_BOA)
BOA_KL = replace(ML_PROD_KL, id="boa-kl", **_OF_BOA)
_x, _w = etas[t] * r, prior * exp(growth[t - 1])
BOA_STEP = replace(
    ML_PROD_STEP,
    id="boa-step",
    # exp(x - x^2) <= 1 + x for x >= -1/2.
    rewritten=total(_w * plus(1 + _x - exp(_x - _x**2))) / total(_w),
    note="The sum of the weights w_j = pi_j exp(growth[t]) never rises.",
    **_OF_BOA,
)

_correction = summed(etas[t - 1] * r**2)
ADAPTIVE_BOA = Bound(
    "adaptive-boa",
    _correction + (KL + log(1 + final(total(prior * log(1 / (2 * etas[t])))))) * per_last_rate,
    against="fixed",
    source=SOURCE,
    status=Status.DERIVED,
    algorithms=("adaptive-boa",),
    any_prior=True,
    note="eta[t] is the expert's rate after round t.",
)
ADAPTIVE_BOA_CORRECTION = replace(
    ADAPTIVE_BOA, id="adaptive-boa-correction", bound=Rational(1, 2) + 2 * sqrt(KL * V), lower=_correction
)
_now, _before = (prior * exp(etas[when] * corrected[when]) for when in (t, t - 1))
_slowing = prior * (1 - etas[t] / etas[t - 1])
ADAPTIVE_BOA_STEP = ProofStep(
    "adaptive-boa-step",
    total(_slowing),
    lower=total(_now - _before),
    # The same inequality, and y^a <= y + 1 - a for 0 < a <= 1.
    rewritten=total(plus(_before * (1 + etas[t - 1] * r) + _slowing - _now)),
    source=SOURCE,
    status=Status.DERIVED,
    algorithms=("adaptive-boa",),
    any_prior=True,
    note="corrected[t] is the regret less the sum of eta[t - 1] r^2.",
)
