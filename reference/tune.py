"""Algorithms tuned for a kind of comparator. Fixed Share is the default; any family can be named."""

from typing import Any

from regretlab.reference.algorithms.fixed_share import FixedShare
from regretlab.reference.arithmetic.exact import fraction
from regretlab.reference.comparators.budget import Budget, Target
from regretlab.reference.comparators.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family, FamilyLike


def for_budget(
    experts: int, budget: Budget, *, family: FamilyLike = FixedShare, loss_range: Any = 1, **given: Any
) -> Algorithm:
    """Minimise the family's bound over comparators within the budget, for losses of this range."""
    if experts < 1 or fraction(loss_range) <= 0:
        raise InputError("tuning needs at least one expert and a positive range of losses")
    return Family.of(family, given).tuned(Target(experts, budget, fraction(loss_range)), None)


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
