"""A bound less its left side, with a plain letter for each statistic of the comparator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sympy

from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.formulas import algebra
from regretlab.reference.formulas.statistics import Statistic, summed
from regretlab.reference.symbols import d, symbol

if TYPE_CHECKING:
    from regretlab.reference.claims.bound import Bound

_EXPERTS = symbol("(experts)")


@dataclass(frozen=True)
class SlackFormula:
    formula: sympy.Expr
    # The same of `Claim.rewritten`, where that may be used, and of the conditions on the comparator.
    rewritten: sympy.Expr | None
    limits: list[sympy.Rel]
    # The statistic that each new letter stands for, and the values of all that is constant.
    sums: dict[str, sympy.Expr]
    values: dict[str, Any]

    @classmethod
    def of(cls, claim: Bound, evidence: Evidence) -> SlackFormula:
        usable = claim.rewritten is not None and claim.is_catalogued
        left, *limits = (_counting_experts(each) for each in (claim.left, *claim.limits))
        parts = [claim.bound - left, claim.rewritten if usable else sympy.S.Zero, *limits]
        parts = [claim.in_statistics(each) for each in parts]
        sums = {str(each): each for each in sorted(sympy.Tuple(*parts).atoms(summed), key=str)}
        letters = {each: symbol(name) for name, each in sums.items()}
        formula, rewritten, *limits = (algebra.replaced(each, letters) for each in parts)
        values = evidence.values | claim.budget_values(evidence) | {_EXPERTS.name: evidence.losses.experts}
        return cls(formula, rewritten if usable else None, limits, sums, values)


def _counting_experts(formula: sympy.Basic) -> Any:
    """Under a prior, 1/pi_j stands for d in the bound alone."""
    return algebra.replaced(formula, {d: _EXPERTS} | {each: each for each in formula.atoms(Statistic)})
