"""Squint's second-order quantile bound."""

from sympy import Rational, exp, log, sqrt

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import (
    KL,
    V,
    prior,
    published,
    r,
    total,
)
from regretlab.reference.symbols import T, t

(evidence,) = published("evidence")
_price = KL + log(Rational(1, 2) + log(T + 1))

SQUINT = Bound(
    "squint",
    sqrt(2 * V) * (1 + sqrt(2 * _price)) + 5 * log(1 + 2 * exp(_price)),
    source="Koolen and van Erven (2015), Theorem 4",
    status=Status.DERIVED,
    algorithms=("squint",),
    any_prior=True,
    note="It is printed for the prior conditioned on a set of experts, and derived for every q.",
)
_xi = prior * exp(evidence[t - 1])
SQUINT_STEP = ProofStep(
    "squint-step",
    Rational(0),
    lower=total(_xi * r) / total(_xi),
    rewritten=Rational(0),
    source="Koolen and van Erven (2015), proof of Theorem 4",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("squint",),
    any_prior=True,
    note="An equality, with evidence[t] = ln(2 xi). The potential rises by at most total(prior xi r), which is 0.",
)
