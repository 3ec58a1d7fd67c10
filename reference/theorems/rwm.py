"""The Randomized Weighted Majority theorem, and the two steps of its proof."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from sympy import Rational, exp, log

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.claims import Bound, Claim, Evidence, Finding, RoundInequality, Sides, Status
from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.problems.table import column_sums
from regretlab.reference.symbols import L, N, d, epsilon, eta, learner_loss, symbol

SOURCE = "Randomized Weighted Majority"

RWM = Bound(
    "rwm",
    epsilon * L + log(d) / epsilon,
    against="fixed",
    source=SOURCE,
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("rwm",),
    conditions=(epsilon < Rational(1, 2),),
    non_negative=True,
    any_prior=True,
    note="That is, expected loss <= (1 + epsilon) L + ln(d)/epsilon.",
)


@dataclass(frozen=True, eq=False)
class UnitRoundInequality(RoundInequality):
    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        within = evidence.losses.least >= 0 and evidence.losses.largest <= evidence.loss_range
        return super().given(evidence) if within else "it needs losses between 0 and their range S"


RWM_STEP = UnitRoundInequality(
    "rwm-step",
    1 - (1 - exp(-eta)) * learner_loss,
    lower=N,
    source=SOURCE,
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("rwm",),
    non_negative=True,
    any_prior=True,
    note="W_{t+1} <= W_t (1 - epsilon F_t) with epsilon = 1 - exp(-eta); an equality on 0/1 losses.",
)


@dataclass(frozen=True, eq=False)
class PotentialBound(Claim):
    """The potential W_{T+1} = d N_1 ... N_T is taken from the run's own normalisers."""

    supplied = frozenset({"L"})

    @property
    def left(self) -> sympy.Expr:
        return -eta * L

    @property
    def scope(self) -> str:
        return "the best expert"

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        return {"W": None} if not evidence.is_logged else "a log of weights does not show the potential"

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        return None

    def decide(self, evidence: Evidence) -> Finding:
        losses, trace = evidence.losses, evidence.trace
        spent = column_sums(losses.numerators)
        best = int(spent.argmin())
        shift = BALLS.number(losses.total(losses.floors) / evidence.loss_range) * BALLS.number(
            evidence.values["eta"]
        )
        values = {
            "L": losses.value(spent[best]) / evidence.loss_range,
            "W": trace.normalisers.prod() * losses.experts * (-shift).exp(),
        }
        sides = Sides(*(evidence.amount(side, values) for side in (self.left, self.bound)))
        slack = BALLS.number(sides.slack)
        # The same gap is -ln p_{best,T+1}, which keeps its sign when the other weights have all but vanished.
        others = sum(np.delete(trace.final_weights, best), BALLS.zero) / trace.final_weights[best]
        by_weights = others.log1p() * BALLS.number(evidence.loss_range)
        if self.bound == log(symbol("W")) and slack.contains(0) and slack.overlaps(by_weights):
            slack = by_weights
        return Finding(slack, sides, ((Stretch(best, 1, losses.rounds), Fraction(1)),))


RWM_POTENTIAL = PotentialBound(
    "rwm-potential",
    log(symbol("W")),
    source=SOURCE,
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("rwm",),
    note="W = W_{T+1} >= (1 - epsilon)^L, in logarithms.",
)
