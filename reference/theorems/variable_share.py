"""Variable Share against paths. An expert pays for sharing only where it loses."""

from dataclasses import replace

from sympy import (
    exp,
    log,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.telescoping import TelescopingBound
from regretlab.reference.formulas.statistics import (
    avg,
    l,
    p,
    plus,
    r,
    summed,
    total,
)
from regretlab.reference.symbols import L, T, alpha, d, eta, m, p_next

_gaps = summed(log(avg(exp(eta * r)))) / eta
_cost = (log(d) + L * log(1 / (1 - alpha)) + m * (eta + log((d - 1) / alpha))) / eta
_kept_on_switching = m * log(1 / (1 - alpha)) / eta

VARIABLE_SHARE = TelescopingBound(
    "variable-share",
    _gaps + _cost,
    against="paths",
    conditions=(d >= 2, alpha <= 1 - 1 / d),
    source="Herbster and Warmuth (1998)",
    status=Status.DERIVED,
    algorithms=("variable-share",),
    note="The sum is that of the mixability gaps, so this bounds the mix loss.",
)
VARIABLE_SHARE_ANY_ALPHA = replace(
    VARIABLE_SHARE, id="variable-share-any-alpha", bound=_gaps + _cost + _kept_on_switching, conditions=d >= 2
)
VARIABLE_SHARE_WORST_CASE = Bound(
    "variable-share-worst-case",
    eta * T / 8 + _cost + _kept_on_switching,
    against="paths",
    conditions=d >= 2,
    source=VARIABLE_SHARE.source,
    status=Status.DERIVED,
    algorithms=("variable-share",),
)

_v = p * exp(-eta * l) / avg(exp(-eta * l))
_beyond = (1 - (1 - alpha) ** l - alpha * l) * _v  # not negative, by Bernoulli's inequality
VARIABLE_SHARE_STEP = ProofStep(
    "variable-share-step",
    p_next,
    lower=(1 - alpha) ** l * _v + alpha * (total(l * _v) - l * _v) / (d - 1),
    rewritten=plus(total(_beyond) - _beyond) / (d - 1),
    conditions=d >= 2,
    source=VARIABLE_SHARE.source,
    status=Status.DERIVED,
    algorithms=("variable-share",),
    note="Expert i gives each of the others at least alpha l_i v_i/(d - 1).",
)
