"""The run again in mpmath, which shares no arithmetic with Arb, and each regret straight from its definition."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from regretlab.certificates.findings import Objections
from regretlab.certificates.notation import Json
from regretlab.certificates.witnesses import comparator_of
from regretlab.reference.claims import Evidence
from regretlab.reference.comparator import Comparator
from regretlab.reference.learner import trace
from regretlab.reference.numbers import Floats
from regretlab.reference.problem import Problem, as_numbers
from regretlab.reference.shapes import Array
from regretlab.verify.logs import WeightLog


class Crosscheck:
    def __init__(self, problem: Problem, evidence: Evidence, log: WeightLog | None, digits: int) -> None:
        self.problem, self.evidence, self.log, self.numbers = problem, evidence, log, Floats(digits)

    @cached_property
    def own_losses(self) -> Array:
        """The learner's, by row."""
        problem, numbers = self.problem, self.numbers
        if self.log:
            return self._losses_of(as_numbers(self.log.played(problem), numbers), slice(None))
        parts = []

        def score(rounds: slice, x: Array) -> None:
            parts.append(self._losses_of(*problem.by_row(rounds, x)))

        trace(self.evidence.algorithm, self.evidence.losses, numbers, observe=score)
        return np.concatenate(parts)

    def _losses_of(self, weights: Array, rows: slice) -> Array:
        forecasts = self.problem.combined(weights, self.numbers, rows)
        return np.asarray(self.problem.loss_of(forecasts, self.numbers, rows)[:, 0])

    def regret(self, comparator: Comparator, by_round: Array | None = None) -> Fraction:
        """Rows in which the comparator's expert sleeps do not count. `by_round` weighs the rounds."""
        losses, rounds = self.problem.incurred, self.problem.round_of_row
        mass = comparator.mass.numerators[rounds] * losses.present[:, comparator.experts]
        rows, columns = np.nonzero(mass)
        spent = losses.numerators[rows, np.array(comparator.experts)[columns]].astype(object)
        gains = self.own_losses[rows] - spent * self.numbers.one / losses.denominator
        if by_round is not None:
            gains = gains * by_round[rounds[rows]]
        return _exactly(sum(gains * mass[rows, columns].astype(object), self.numbers.zero)) / (
            comparator.mass.denominator
        )

    def check_total(self, objections: Objections, recorded: Json) -> None:
        objections.agree("learner_loss", recorded, _exactly(self.own_losses.sum()), "the run in mpmath")

    def check_regret(
        self, objections: Objections, name: str, recorded: Json, given: Comparator | None
    ) -> Comparator:
        """The comparator that the record names must be in the regret's class, and attain its value."""
        comparator = given if name == "generalized" else self._witness(name, recorded)
        assert comparator is not None
        if fault := self._outside_class(name, recorded, comparator):
            objections.add(f"regret.{name}", fault)
        value = self.regret(comparator, self._discounts() if name == "discounted" else None)
        objections.agree(f"regret.{name}", recorded["value"], value, "the regret against its comparator")
        return comparator

    def _witness(self, name: str, recorded: Json) -> Comparator:
        losses = self.evidence.losses
        stretch = {"first": recorded.get("first", 1), "last": recorded.get("last", losses.rounds)}
        segments = recorded["path"] if name == "shifting" else [{"expert": recorded["expert"], **stretch}]
        return comparator_of(segments, losses)

    def _outside_class(self, name: str, recorded: Json, comparator: Comparator) -> str | None:
        cells, totals = self.problem.cells, comparator.totals(self.evidence.losses)
        awake = cells.present[:, comparator.experts]
        if name == "shifting":
            used = comparator.mass.numerators[self.problem.round_of_row] != 0
            fits = comparator.belongs_to("paths") and totals["k"] <= recorded["switches"]
            return (
                None if fits and awake[used].all() else "it is no path of awake experts within the switches"
            )
        if name == "adaptive" and totals["U"] > recorded["window"]:
            return "its interval is longer than the window"
        return None if name == "generalized" or awake.any() else "its expert is never awake"

    def _discounts(self) -> Array:
        discount = self.evidence.question.discount
        assert discount is not None
        if discount.rate is None:
            return np.asarray(self.numbers.number(np.array(discount.listed)))
        rate = self.numbers.number(discount.rate)
        return np.array([rate**age for age in reversed(range(discount.rounds))])


def _exactly(value: Any) -> Fraction:
    """Far below any digit that can be asked for, a value is 0; exp(-1e100) would not fit in a fraction."""
    places = value.context.prec + 64
    return Fraction(int(value.context.ldexp(value, places)), 1 << places)
