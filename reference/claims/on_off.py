"""The worst comparator that uses one expert, on or off in each round, by dynamic programming.

Every u in R_+^(d x T) is an integral of such comparators, and so is regret less a linear bound.
All amounts are integers on a ledger's grid.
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
    best: tuple[int, Any] = (on, (None, 1, 1))
    best_sum = on
    for t, (cost, enter, stay) in rounds:
        entered, stayed = off + enter, on + stay
        set_before = off_set
        if on > off:
            off, off_set = on, (earlier, first, t - 1)
        if entered > stayed:
            on, first, earlier = entered - cost, t, set_before
        else:
            on = stayed - cost
        if on > best_sum:
            best_sum, best = on, (on, (earlier, first, t))
    intervals, link = [], best[1]
    while link:
        link, *interval = link
        intervals.append((interval[0], interval[1]))
    return best_sum, intervals[::-1]
