"""A bound on adaptive regret: one expert, on any interval of at most tau0 rounds."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from regretlab.reference.claims import Claim, Evidence, Finding, Sides
from regretlab.reference.comparators import regret
from regretlab.reference.comparators.comparator import Comparator


@dataclass(frozen=True, eq=False)
class WindowBound(Claim):
    @property
    def scope(self) -> str:
        return "every expert on every interval of at most tau0 rounds"

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        window = evidence.question.window
        return {"tau0": window} if window else "it needs a window"

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        used, window = comparator.totals(evidence.losses), evidence.question.window or 0
        if used["u1"] + used["m"] > 1 or used["U"] > window:
            return None
        limit = evidence.amount(self.bound, {"tau0": window})
        return Sides(comparator.regret(evidence.losses, evidence.excess_losses), limit)

    def decide(self, evidence: Evidence) -> Finding:
        window = evidence.question.window or 0
        grids = (evidence.grid, evidence.grid.at_worst)
        actual, at_worst = (regret.adaptive(grid, grid.gains, window) for grid in grids)
        sides = Sides(actual.value, evidence.amount(self.bound, {"tau0": window}))
        trivial = Sides(at_worst.value, sides.right).slack >= 0
        return Finding(sides.slack, sides, ((actual.against, Fraction(1)),), trivial)
