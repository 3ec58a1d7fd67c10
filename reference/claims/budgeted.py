"""Corollaries: a bound in the budgets m0, U0 and L0, for the comparators within them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from regretlab.reference.claims.base import Claim
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Sides
from regretlab.reference.comparators.budget import Budget
from regretlab.reference.comparators.budget_program import largest_regret
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.comparators.regret_grid import to_grid
from regretlab.reference.formulas.evaluation import is_infinite
from regretlab.reference.symbols import letters_of


@dataclass(frozen=True, eq=False)
class BudgetedBound(Claim):
    @property
    def limits_loss(self) -> bool:
        return "L0" in self.letters

    @property
    def scope(self) -> str:
        return f"every u in R_+^(d x T) with u1 + m <= m0, U <= U0{', L <= L0' if self.limits_loss else ''}"

    def budget(self, evidence: Evidence) -> Budget | str:
        """The budget to check, or what is missing to know it."""
        budget = evidence.question.budget
        if budget is None:
            return "it needs the budgets m0 and U0"
        if "d" in letters_of(self.bound) and not evidence.algorithm.is_uniform:
            return "under a prior, d has no meaning for a comparator of several experts"
        if not self.limits_loss:
            return Budget(budget.m0, budget.U0)
        return "it needs a budget L0 on the comparator's loss" if budget.L0 is None else budget

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        budget = self.budget(evidence)
        return budget if isinstance(budget, str) else budget.values(evidence.loss_range)

    def limit(self, evidence: Evidence) -> Any:
        given = self.given(evidence)
        assert not isinstance(given, str)
        return evidence.amount(self.bound, given)

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        budget, used = self.budget(evidence), comparator.totals(evidence.losses)
        assert isinstance(budget, Budget)
        too_lossy = budget.L0 is not None and used["L"] > budget.L0
        if used["u1"] + used["m"] > budget.m0 or used["U"] > budget.U0 or too_lossy:
            return None
        return Sides(comparator.regret(evidence.losses, evidence.excess_losses), self.limit(evidence))

    def decide(self, evidence: Evidence) -> Finding:
        budget = self.budget(evidence)
        assert isinstance(budget, Budget)
        return within_budget(evidence, budget, self.limit(evidence))


def within_budget(evidence: Evidence, budget: Budget, limit: Any) -> Finding:
    """Whether regret is at most `limit` for every comparator within the budget."""
    grid = evidence.grid
    if is_infinite(limit):
        return Finding(limit)
    value, stretches = largest_regret(grid, budget)
    regret = grid.ball(value, grid.error * budget.m0) if grid.error else Fraction(value) / grid.unit
    (below,), _ = to_grid(limit, grid.unit)
    trivial = largest_regret(grid.at_worst, budget, below)[0] <= below
    sides = Sides(regret, limit)
    return Finding(sides.slack, sides, stretches, trivial)
