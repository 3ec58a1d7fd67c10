"""Lemma 1, from Hoeffding's inequality, and its forms for exp-concave losses and a varying eta."""

from sympy import log

from regretlab.reference.claims import RoundInequality, Status
from regretlab.reference.symbols import d, delta, eta, etas, p, t, v_next

LEMMA_1 = RoundInequality(
    "lemma-1",
    log(v_next / p) / eta + eta / 8,
    source="Lemma 1",
    status=Status.PRINTED,
    losses="any-range",
    any_prior=True,
)

LEMMA_1_EXP_CONCAVE = RoundInequality(
    "lemma-1-exp-concave",
    log(v_next / p) / eta + delta,
    source="Lemma 1, footnote 2",
    status=Status.DERIVED,
    any_prior=True,
    exp_concave=True,
)

LEMMA_1_TIME_VARYING = RoundInequality(
    "lemma-1-time-varying",
    log(1 / p) / etas[t - 1]
    - log(1 / v_next) / etas[t]
    + (1 / etas[t] - 1 / etas[t - 1]) * log(d)
    + etas[t - 1] / 8,
    source="Lemma 1, for updates (13)",
    status=Status.DERIVED,
    losses="any-range",
    algorithms=("time-varying",),
    any_prior=True,
    note="The step that theorem-4 sums. d counts the experts under any prior.",
)
