"""Algorithms tuned for a kind of comparator. Fixed Share is the default; any family can be named."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from regretlab.reference import algebra, formula
from regretlab.reference.algorithms import family as family_named
from regretlab.reference.algorithms.base import Algorithm, Target, failure_of
from regretlab.reference.algorithms.fixed_share import FixedShare, alpha_from_share
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.exact import fraction

# A built-in algorithm's class or name, or a user's rule with parameters still to be given.
Family = type[Algorithm] | GeneralizedShare | str


@dataclass(frozen=True)
class Recipe:
    """An algorithm with some parameters left out. Those given may be formulas in d and T."""

    family: Family = FixedShare
    given: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> type[Algorithm] | GeneralizedShare:
        return family_named(self.family) if isinstance(self.family, str) else self.family

    @property
    def left_out(self) -> tuple[str, ...]:
        given = {"alpha" if name == "share" and self.kind is FixedShare else name for name in self.given}
        if isinstance(self.kind, GeneralizedShare):
            given |= dict(self.kind.values).keys()
        return tuple(name for name in self.kind.parameter_names() if name not in given)

    def build(self, target: Target, rounds: int | None) -> Algorithm:
        kind = self.kind
        accepted = kind.argument_names() + (("share",) if kind is FixedShare else ())
        if unknown := self.given.keys() - set(accepted):
            raise InputError(f"{kind.name} has no parameter {min(unknown)}; it takes {', '.join(accepted)}")
        sizes = {"d": target.experts} | ({} if rounds is None else {"T": rounds})
        numeric = (*kind.parameter_names(), "share")
        given = {
            name: _at(name, value, sizes) if name in numeric else value for name, value in self.given.items()
        }
        if "share" in given and kind is FixedShare:
            if "alpha" in given:
                raise InputError("share is Herbster and Warmuth's form of alpha; give one of the two")
            given["alpha"] = alpha_from_share(given.pop("share"), target.experts)
        if isinstance(kind, GeneralizedShare) or kind.is_built_in():
            return kind.tuned(target, **given)
        with failure_of(f"building {kind.__name__}"):
            algorithm = kind.tuned(target, **given)
        algorithm.require_rebuildable()
        return algorithm


def _at(name: str, value: Any, sizes: Mapping[str, int]) -> Any:
    if not isinstance(value, str):
        return value
    try:
        parsed = formula.parse(value, (*sizes, "t"))
        return algebra.substitute(parsed, sizes) if parsed.free_symbols else value
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def for_budget(
    experts: int, budget: Budget, *, family: Family = FixedShare, loss_range: Any = 1, **given: Any
) -> Algorithm:
    """Minimise the family's bound over comparators within the budget, for losses of this range."""
    if experts < 1 or fraction(loss_range) <= 0:
        raise InputError("tuning needs at least one expert and a positive range of losses")
    return Recipe(family, given).build(Target(experts, budget, fraction(loss_range)), None)


def for_switches(experts: int, rounds: int, switches: int, **options: Any) -> Algorithm:
    """Corollary 1, for paths with at most this many switches."""
    return for_budget(experts, Budget.for_switches(switches, rounds), **options)


def for_window(experts: int, window: int, **options: Any) -> Algorithm:
    """Corollary 2, for adaptive regret on intervals of at most this length."""
    return for_budget(experts, Budget.for_window(window), **options)


def for_discount(experts: int, rounds: int, discount: Any, **options: Any) -> Algorithm:
    """Corollary 1, for regret discounted at a rate or by a weight a round."""
    return for_budget(experts, Discount.of(discount, rounds).budget, **options)


def for_small_loss(experts: int, rounds: int, switches: int, loss: Any, **options: Any) -> Algorithm:
    """Corollary 3 as corrected, for paths with at most this many switches and at most this loss."""
    return for_budget(experts, Budget.for_switches(switches, rounds, loss), **options)
