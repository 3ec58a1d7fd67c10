"""Lemma 2, the small-loss form of Lemma 1. As printed, the indices of v and p are exchanged."""

from dataclasses import replace

from sympy import exp, log

from regretlab.reference.claims import RoundInequality, Status
from regretlab.reference.symbols import eta, expert_loss, learner_loss, p, p_next, v, v_next

LEMMA_2 = RoundInequality(
    "lemma-2",
    log(v_next / p) / eta,
    lower=(1 - exp(-eta)) / eta * learner_loss - expert_loss,
    source="Lemma 2",
    status=Status.CORRECTED,
    losses="any-range",
    non_negative=True,
    any_prior=True,
)

LEMMA_2_PRINTED = replace(LEMMA_2, id="lemma-2-printed", bound=log(v / p_next) / eta, status=Status.FALSE)
