"""A bound on generalized shifting regret, R <= bound, for a class of comparators."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from regretlab.reference import progress
from regretlab.reference.claims.base import Claim, Finding, Sides
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.prices import Prices, prices_of
from regretlab.reference.claims.rewards import Rewards
from regretlab.reference.comparator import CLASSES, Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import Values, is_infinite
from regretlab.reference.ledger import Ledger
from regretlab.reference.numbers import BALLS
from regretlab.reference.paths import Stretch


@dataclass(frozen=True, eq=False)
class Bound(Claim):
    """Decided for every comparator at once if it is linear in them, or stated against fixed experts."""

    against: str = field(default="all", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.against not in CLASSES:
            raise InputError(f"comparators must be one of {', '.join(CLASSES)}, not {self.against!r}")

    @property
    def scope(self) -> str:
        return CLASSES[self.against]

    @property
    def prices(self) -> Prices | None:
        return prices_of(self.bound)

    @property
    def decidable(self) -> bool:
        return self.against == "fixed" or (self.against == "all" and self.prices is not None)

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        if not comparator.belongs_to(self.against):
            return None
        regret = comparator.regret(evidence.losses, self.viewing(evidence).excess_losses)
        return Sides(regret, self.limit(evidence, comparator))

    def limit(self, evidence: Evidence, comparator: Comparator) -> Any:
        """The bound on one comparator. Under a prior, each expert's part of it has its own d."""
        prior = evidence.algorithm.prior
        parts = comparator.by_expert() if prior and self.any_prior else []
        if not parts:
            return self.bound_on(evidence, comparator, {})
        bounds = [self.bound_on(evidence, part, {"d": 1 / prior[part.experts[0]]}) for part in parts]
        return sum(filter(is_infinite, bounds)) or sum(map(BALLS.number, bounds))

    def bound_on(self, evidence: Evidence, comparator: Comparator, more: Values) -> Any:
        values: dict[str, Any] = comparator.totals(evidence.losses)
        values["L"] /= evidence.loss_range
        if self.bound.has(sympy.Indexed):
            values |= comparator.sequences()
        return evidence.amount(self.bound, {**values, **more})

    def decide(self, evidence: Evidence) -> Finding:
        if self.against == "fixed":
            return self._against_fixed(evidence)
        ledger = self.viewing(evidence).ledger
        finding = least(list(self.by_expert(evidence, ledger)))
        trivial = all(each.slack >= 0 for each in self.by_expert(evidence, ledger.at_worst))
        assert self.prices is not None
        finding = replace(finding, trivial=trivial and not self.exp_concave)
        return finding if self.prices.constant == 0 else self._with_constant(evidence, finding)

    def by_expert(self, evidence: Evidence, ledger: Ledger) -> Iterator[Finding]:
        """The worst comparator on each expert."""
        assert self.prices is not None
        rewards = None
        for expert, sizes in enumerate(sizes_by_expert(evidence)):
            if rewards is None or sizes:
                rewards = Rewards(self.prices, evidence, ledger, sizes)
            yield rewards.worst(expert)
            progress.report(self.id, expert + 1, evidence.losses.experts)

    def _against_fixed(self, evidence: Evidence) -> Finding:
        losses = evidence.losses
        worst_total = losses.total(losses.numerators.max(axis=1))
        findings, trivial = [], True
        for expert in range(losses.experts):
            stretch = Stretch(expert, 1, losses.rounds)
            sides = self.sides(evidence, Comparator.of_path([stretch], losses))
            assert sides is not None
            findings.append(Finding(sides.slack, sides, ((stretch, Fraction(1)),)))
            trivial &= bool(
                Sides(worst_total - losses.total(losses.numerators[:, expert]), sides.right).slack >= 0
            )
        return replace(least(findings), trivial=trivial)

    def _with_constant(self, evidence: Evidence, finding: Finding) -> Finding:
        """A constant term cannot save a bound that some comparator beats: that comparator scales up."""
        assert self.prices is not None
        constant = evidence.amount(self.prices.constant)
        if is_infinite(constant) or constant < 0 or finding.slack >= 0:
            return Finding(constant, Sides(Fraction(0), constant), trivial=finding.trivial)  # u = 0
        if not finding.slack < 0:
            return finding
        scale = int((2 * abs(BALLS.number(constant) / finding.slack)).upper().ceil().fmpz()) + 1
        stretches = tuple((stretch, mass * scale) for stretch, mass in finding.stretches)
        sides = self.sides(evidence, Comparator.of_stretches(stretches, evidence.losses))
        assert sides is not None
        return Finding(sides.slack, sides, stretches)


def sizes_by_expert(evidence: Evidence) -> list[Values]:
    """Under a prior, 1/pi_j stands for d."""
    prior = evidence.algorithm.prior
    return [{}] * evidence.losses.experts if prior is None else [{"d": 1 / mass} for mass in prior]


def least(findings: list[Finding]) -> Finding:
    """The finding with the least slack, its enclosure widened to hold the true least."""
    if extreme := [each for each in findings if is_infinite(each.slack) and not each.slack > 0]:
        return extreme[0]
    finite = [each for each in findings if not is_infinite(each.slack)]
    if not finite:
        return Finding(math.inf)
    slacks = [BALLS.number(each.slack) for each in finite]
    tightest = finite[min(range(len(finite)), key=lambda index: slacks[index].mid())]
    if all(isinstance(each.slack, Fraction) for each in finite):
        return min(finite, key=lambda each: each.slack)
    slack = BALLS.min(np.array(slacks))
    return replace(tightest, slack=slack.nonnegative_part() if all(each >= 0 for each in slacks) else slack)
