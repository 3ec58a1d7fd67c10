"""A bound on discounted regret, in the budgets that the discount implies."""

from dataclasses import dataclass
from fractions import Fraction

from regretlab.reference.claims import BudgetedBound, Evidence, Finding, Sides
from regretlab.reference.comparators import regret
from regretlab.reference.comparators.budget import Budget


@dataclass(frozen=True, eq=False)
class DiscountBound(BudgetedBound):
    @property
    def scope(self) -> str:
        return "u_t = beta_t q for every q, with m0 = beta_1 + sum_t (beta_t - beta_{t-1})_+ and U0 = sum_t beta_t"

    def budget(self, evidence: Evidence) -> Budget | str:
        discount = evidence.question.discount
        if discount is None or (discount.rate is None and not any(discount.listed)):
            return "it needs a discount with some positive weight"
        return discount.budget

    def decide(self, evidence: Evidence) -> Finding:
        assert evidence.question.discount is not None
        weights = evidence.question.discount.weights()
        grids = (evidence.grid, evidence.grid.at_worst)
        actual, at_worst = (regret.discounted(grid, grid.gains, weights) for grid in grids)
        sides = Sides(actual.value, self.limit(evidence))
        trivial = Sides(at_worst.value, sides.right).slack >= 0
        return Finding(sides.slack, sides, ((actual.against, Fraction(1)),), trivial)
