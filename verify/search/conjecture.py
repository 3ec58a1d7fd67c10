"""A user's bound, which may come with budgets and with conditions on the comparator."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import sympy

from regretlab.reference import formula
from regretlab.reference.claims import Bound, Claim, Evidence, Sides, Status
from regretlab.reference.claims.base import LETTERS
from regretlab.reference.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.symbols import COMPARATOR_TOTALS, L0, U0, L, U, k, m, m0, symbol, u1

# What each budget limits.
SPENDING = {m0: u1 + m, U0: U, L0: L}


@dataclass(frozen=True, eq=False)
class Conjecture(Bound):
    """Stated for the comparators of its class that keep to the budgets it names, and to `restrictions`."""

    restrictions: tuple[sympy.Rel, ...] = field(default=(), kw_only=True)

    @cached_property
    def budgets(self) -> list[sympy.Symbol]:
        formulas = sympy.Tuple(self.bound, *self.conditions, *self.restrictions, *self.tuning.values())
        return [budget for budget in SPENDING if formulas.has(budget)]

    @cached_property
    def limits(self) -> list[sympy.Rel]:
        return [*(SPENDING[budget] <= budget for budget in self.budgets), *self.restrictions]

    @property
    def scope(self) -> str:
        limits = ", ".join(map(in_words, self.limits))
        return f"{super().scope} with {limits}" if limits else super().scope

    @property
    def decidable(self) -> bool:
        return super().decidable and not self.limits

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        budget = evidence.question.budget
        known = budget.values(evidence.loss_range) if budget else {}
        missing = [each.name for each in self.budgets if each.name not in known]
        return f"it needs the budget {missing[0]}" if missing else known

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        if not self.limits:
            return super().sides(evidence, comparator)
        values = comparator.totals(evidence.losses) | self._budget_values(evidence)
        values["L"] /= evidence.loss_range
        within = all(evidence.decide(limit, values) for limit in self.limits)
        return super().sides(evidence, comparator) if within else None

    def limit(self, evidence: Evidence, comparator: Comparator) -> Any:
        return self.bound_on(evidence, comparator, self._budget_values(evidence))

    def _budget_values(self, evidence: Evidence) -> dict[str, Any]:
        given = self.given(evidence)
        assert not isinstance(given, str)
        return given


def parse_conjecture(
    bound: str,
    *,
    comparators: str | None = None,
    where: Iterable[str] = (),
    tuning: Mapping[str, str] | None = None,
    parameters: Collection[str] = (),
) -> Claim:
    """R <= `bound`, from text. `parameters` are those of a user's own rule."""
    names = tuple(dict.fromkeys((*LETTERS, *parameters)))
    plain = Bound("conjecture", formula.parse(bound, names))
    conditions = [each for text in where for each in formula.parse_conditions(text, names)]
    tuned = {name: formula.parse(text, names) for name, text in (tuning or {}).items()}
    return narrowed(plain, comparators, conditions, tuned)


def narrowed(
    claim: Claim, comparators: str | None, conditions: Iterable[sympy.Rel], tuning: Mapping[str, sympy.Expr]
) -> Claim:
    """The claim under more conditions and tunings, in a form whose every part an audit can check."""
    conditions, tuning = (*claim.conditions, *conditions), {**claim.tuning, **tuning}
    for name, value in tuning.items():
        if used := sorted(each.name for each in COMPARATOR_TOTALS if each != k and value.has(each)):
            raise InputError(
                f"{name} cannot depend on the comparator's {used[0]}, since one run faces every comparator; "
                "tune it with the budgets m0, U0 and L0, or with k"
            )
    restrictions = [each for each in conditions if each.has(*COMPARATOR_TOTALS)]
    restrictions += [sympy.Eq(symbol(name), value) for name, value in tuning.items() if value.has(k)]
    changes: dict[str, Any] = {
        "conditions": tuple(each for each in conditions if each not in restrictions),
        "tuning": {name: value for name, value in tuning.items() if not value.has(k)},
    }
    if isinstance(claim, Bound):
        changes["against"] = _class(claim, comparators, sympy.Tuple(claim.bound, *restrictions).has(k))
        if changes["against"] != claim.against and claim.status != Status.CONJECTURE:
            # It is another statement, and refuting it says nothing about the theorem.
            changes |= {"id": f"{claim.id}-against-{changes['against']}", "status": Status.CONJECTURE}
    elif comparators:
        raise InputError(f"{claim.id} is stated for {claim.scope}, so its comparators cannot be chosen")
    if type(claim) not in (Bound, Conjecture):
        if restrictions:
            raise InputError(f"{claim.id} takes no condition on the comparator, such as {restrictions[0]}")
        return replace(claim, **changes)
    own = {each.name: getattr(claim, each.name) for each in fields(claim)}
    changes["restrictions"] = tuple(dict.fromkeys((*own.get("restrictions", ()), *restrictions)))
    changes["any_prior"] = False
    return Conjecture(**own | changes)


def _class(claim: Bound, comparators: str | None, counts_switches: bool) -> str:
    if comparators is None:
        return "paths" if counts_switches and claim.against == "all" else claim.against
    if counts_switches and comparators in ("all", "simplex"):
        raise InputError(f"k counts the switches of a path, so comparators must be paths, not {comparators}")
    return comparators


def in_words(condition: sympy.Rel) -> str:
    """As `parse_conditions` reads it."""
    return f"{condition.lhs} {condition.rel_op} {condition.rhs}"
