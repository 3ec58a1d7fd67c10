"""Hedge at a constant or a falling rate, and Optimistic Hedge."""

from dataclasses import replace

from sympy import (
    Eq,
    Piecewise,
    Rational,
    exp,
    log,
    sqrt,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import (
    KL,
    S,
    Var,
    avg,
    behind,
    highest,
    l,
    l_prev,
    lhat,
    past,
    plus,
    prior,
    published,
    r,
    summed,
    total,
)
from regretlab.reference.symbols import T, d, eta, etas, expm1, log1p, s, symbol, t
from regretlab.reference.theorems.follow_the_leader import SOURCE

(temperature,), c = published("temperature"), symbol("c")

HEDGE_KL = Bound(
    "hedge-kl",
    KL / etas[T] + summed(etas[t] * s**2) / 8,
    source=f"{SOURCE}, Lemma 2",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("hedge", "anytime-hedge"),
    any_prior=True,
    note="For the epsilon-quantile take q uniform on the best experts. Under the uniform prior KL <= ln(1/epsilon).",
)
HEDGE_VARIANCE = Bound(
    "hedge-variance",
    KL / eta + Piecewise((Var * (expm1(eta * S) - eta * S) / (eta * S**2), S > 0), (0, True)),
    source=f"{SOURCE}, Lemma 4",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("hedge",),
    conditions=(eta * S <= 709,),
    abbreviations={"S": S, "Var": Var},
    any_prior=True,
    note="It holds for larger rates too, where its coefficient passes 1e300.",
)

ANYTIME_HEDGE_SHARP = Bound(
    "anytime-hedge-sharp",
    (1 / sqrt(c) + sqrt(c) / 4) * sqrt(T * log(d)),
    against="fixed",
    source="Chernov and Zhdanov (2010)",
    status=Status.DERIVED,
    algorithms=("anytime-hedge",),
)
ANYTIME_HEDGE = replace(
    ANYTIME_HEDGE_SHARP,
    id="anytime-hedge",
    bound=sqrt(2 * T * log(d)) + sqrt(log(d) / 8),
    conditions=Eq(c, 8),
    source="Cesa-Bianchi and Lugosi (2006), Theorem 2.3",
    status=Status.RECALLED,
    note="It follows from anytime-hedge-sharp.",
)

_tau = temperature[t]
_gap = _tau * log1p(avg(expm1(r / _tau)))
HOEFFDING_STEP = ProofStep(
    "hoeffding-step",
    s**2 / (8 * _tau),
    lower=_gap,
    conditions=_tau > 0,
    source="Hoeffding's lemma",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("anytime-hedge", "adahedge", "flipflop"),
    any_prior=True,
    note="temperature[t] is 1/eta_t, and the left side is the mixability gap.",
)
BERNSTEIN_STEP = replace(
    HOEFFDING_STEP,
    id="bernstein-step",
    bound=avg(r**2) / 2 + s * _gap / 3,
    lower=_gap * _tau,
    source=f"{SOURCE}, Lemma 4",
    note="temperature[t] is 1/eta_t, and the logarithm is eta_t times the mixability gap.",
)
_before = prior * exp(-behind(past(l)) / _tau)
MIX_LOSS_STEP = replace(
    HOEFFDING_STEP,
    id="mix-loss-step",
    bound=-_tau * log(total(_before * exp(-l / _tau)) / total(_before)),
    lower=-_tau * log(avg(exp(-l / _tau))),
    rewritten=Rational(0),
    source=SOURCE,
    note="An equality: the mix loss is the rise in the soft minimum of the total losses, at the rate eta_t.",
)

_change = l - l_prev
_z = highest(behind(_change))
OPTIMISTIC_HEDGE = Bound(
    "optimistic-hedge",
    KL / eta + eta * summed(_z**2) / 8,
    source="after Rakhlin and Sridharan (2013)",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("optimistic-hedge",),
    any_prior=True,
)
_hedge = prior * exp(-eta * behind(past(l)))
_hoeffding = eta * _z**2 / 8 - avg(_change) - log(avg(exp(-eta * _change))) / eta
OPTIMISTIC_HEDGE_STEP = ProofStep(
    "optimistic-hedge-step",
    eta * _z**2 / 8 - log(total(_hedge * exp(-eta * l)) / total(_hedge)) / eta,
    lower=lhat,
    # By Hoeffding's lemma, and by Jensen's inequality.
    rewritten=plus(_hoeffding) + plus(log(avg(exp(eta * l_prev))) / eta - avg(l_prev)),
    source=OPTIMISTIC_HEDGE.source,
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("optimistic-hedge",),
    any_prior=True,
)
