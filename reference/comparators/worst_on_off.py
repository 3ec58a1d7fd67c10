"""The worst comparator that uses one expert, on or off in each round, by dynamic programming.

Every u in R_+^(d x T) is an integral of such comparators, and so is regret less a linear bound.
All amounts are integers on a regret grid.
"""

from collections.abc import Iterable
from typing import Any

Intervals = list[tuple[int, int]]


def worst_on_off(
    costs: Iterable[int], entering: Iterable[int], staying: Iterable[int]
) -> tuple[int, Intervals]:
    """The largest sum, over non-empty sets of rounds, of the reward for entering or staying less the cost.

    Round 1 can only be entered. Returns the sum, and the set as first and last rounds.
    """
    rounds = enumerate(zip(costs, entering, staying, strict=True), 1)
    _, (cost, enter, _) = next(rounds)
    # A set of rounds is a linked list (earlier intervals, first, last).
    on, first, earlier = enter - cost, 1, None
    off, off_set = 0, None
    best, link = on, (None, 1, 1)
    for t, (cost, enter, stay) in rounds:
        entered, stayed = off + enter, on + stay
        set_before = off_set
        if on > off:
            off, off_set = on, (earlier, first, t - 1)
        if entered > stayed:
            on, first, earlier = entered - cost, t, set_before
        else:
            on = stayed - cost
        if on > best:
            best, link = on, (earlier, first, t)
    return best, _unlinked(link)


def _unlinked(link: Any) -> Intervals:
    intervals = []
    while link:
        link, first, last = link
        intervals.append((first, last))
    return intervals[::-1]
