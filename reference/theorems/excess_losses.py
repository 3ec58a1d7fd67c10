"""ML-Prod, Adapt-ML-Prod and ML-Poly, whose bounds are in the squared regrets."""

from dataclasses import replace

from sympy import (
    E,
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
    past,
    plus,
    prior,
    published,
    r,
    so_far,
    summed,
    total,
)
from regretlab.reference.symbols import T, d, etas, t

SOURCE = "Gaillard, Stoltz and van Erven (2014)"
growth, log_w = published("growth log_w")
# On one expert, sum(X)/T is its own X, if that is the same in every round.
per_last_rate = summed(1 / etas[T]) / T

ML_PROD = Bound(
    "ml-prod",
    KL * per_last_rate + summed(etas[t] * r**2),
    against="fixed",
    source=f"{SOURCE}, Theorem 1",
    status=Status.PRINTED,
    algorithms=("ml-prod",),
    any_prior=True,
    note="That is, R_j <= ln(1/pi_j)/eta_j + eta_j V_j.",
)
ML_PROD_KL = replace(
    ML_PROD,
    id="ml-prod-kl",
    bound=KL,
    lower=summed(etas[t] * r - (etas[t] * r) ** 2),
    against="mixtures",
    status=Status.DERIVED,
    note="",
)
ML_PROD_STEP = ProofStep(
    "ml-prod-step",
    Rational(1),
    lower=total(prior * exp(growth[t])) / total(prior * exp(growth[t - 1])),
    rewritten=Rational(0),
    source=ML_PROD.source,
    status=Status.DERIVED,
    algorithms=("ml-prod",),
    any_prior=True,
    note="An equality: the weights w_j = pi_j exp(growth[t]) keep their sum.",
)

_slowing = total(etas[t - 1] / etas[t] - 1)
ADAPT_ML_PROD_RATES = Bound(
    "adapt-ml-prod-rates",
    2 * log(d) + summed(etas[t - 1] * r**2) + log(1 + summed(_slowing) / E) * per_last_rate,
    against="fixed",
    conditions=d >= 2,
    source=f"{SOURCE}, Theorem 3",
    status=Status.PRINTED,
    algorithms=("adapt-ml-prod",),
    note="eta[t] is the expert's rate after round t.",
)
_C = 3 * log(d) + log(1 + d * (1 + log(T + 1)) / (2 * E))
ADAPT_ML_PROD = replace(
    ADAPT_ML_PROD_RATES,
    id="adapt-ml-prod",
    bound=_C * sqrt((1 + V) / log(d)) + 2 * _C,
    source=f"{SOURCE}, Corollary 4",
    note="",
)
_product = exp(log_w[t - 1]) * (1 + etas[t - 1] * r)
ADAPT_ML_PROD_STEP = ProofStep(
    "adapt-ml-prod-step",
    _slowing / E,
    lower=total(exp(log_w[t]) - exp(log_w[t - 1])),
    # x <= x^a + (a - 1)/e for a >= 1.
    rewritten=total(plus(_product + (etas[t - 1] / etas[t] - 1) / E - exp(log_w[t]))),
    source=ADAPT_ML_PROD_RATES.source,
    status=Status.DERIVED,
    algorithms=("adapt-ml-prod",),
)

ML_POLY = Bound(
    "ml-poly",
    sqrt(d * (1 + log(1 + T)) * (1 + V)),
    against="fixed",
    source=f"{SOURCE}, Theorem 5",
    status=Status.PRINTED,
    algorithms=("ml-poly",),
)
_potential, _width = plus(so_far(r)) ** 2 / (1 + so_far(r**2)), 1 + past(r**2)
ML_POLY_STEP = ProofStep(
    "ml-poly-step",
    total(r**2 / _width),
    lower=total(_potential - plus(past(r)) ** 2 / _width),
    rewritten=total(plus((plus(past(r)) + r) ** 2 / _width - _potential)),
    source=ML_POLY.source,
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("ml-poly",),
)
