"""The best path with exactly k switches, for k = 0, 1, 2 and so on, and the best path at a price for switching."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference.comparators.best_paths import Stretch, cumulative
from regretlab.reference.problems.shapes import Array


class _Leaders(NamedTuple):
    """For each last round: the two least costs of a path up to it that end on different experts, and those."""

    costs: Array
    experts: Array

    def without(self, expert: Any) -> Array:
        """The least cost of ending on another expert."""
        return np.asarray(np.where(self.experts[0] == expert, self.costs[1], self.costs[0]))


class ExactSwitches:
    """Each further switch costs O(Td). With k switches, arrays run over the last rounds k + 1, ..., T."""

    def __init__(self, costs: Array) -> None:
        self.spent = cumulative(costs)
        self.levels = [_leaders(self.spent[:, 1:])]

    def add_switch(self) -> None:
        k, experts = len(self.levels), np.arange(len(self.spent))[:, None]
        left_behind = self.levels[-1].without(experts)[:, :-1] - self.spent[:, k:-1]
        self.levels.append(_leaders(np.minimum.accumulate(left_behind, axis=1) + self.spent[:, k + 1 :]))

    def cost(self, switches: int) -> int:
        return int(self.levels[switches].costs[0, -1])

    def path(self, switches: int) -> tuple[Stretch, ...]:
        last, path = self.spent.shape[1] - 1, []
        expert = int(self.levels[switches].experts[0, -1])
        for k in range(switches, 0, -1):
            before = self.levels[k - 1]
            place = int((before.without(expert)[: last - k] - self.spent[expert, k:last]).argmin())
            path.append(Stretch(expert, place + k + 1, last))
            last, expert = place + k, int(before.experts[int(before.experts[0, place] == expert), place])
        return (Stretch(expert, 1, last), *reversed(path))


def _leaders(costs: Array) -> _Leaders:
    columns = np.arange(costs.shape[1])
    best, others = costs.argmin(axis=0), costs.copy()
    others[best, columns] = costs.max() + 1
    experts = np.stack([best, others.argmin(axis=0)]).astype(np.int32)
    return _Leaders(costs[experts, columns], experts)


def most_rewarding_path(
    costs: Iterable[Sequence[int]], entering: Iterable[int], staying: Iterable[int]
) -> tuple[int, tuple[Stretch, ...]]:
    """The largest sum over rounds of the reward for entering or staying, less the chosen expert's cost.

    Round 1 can only be entered, and a later round only from another expert.
    """
    rounds = enumerate(zip(costs, entering, staying, strict=True), 1)
    t, (row, enter, _) = next(rounds)
    totals, experts = [enter - cost for cost in row], range(len(row))
    # A path is a linked list (earlier stretches, expert, first round).
    links: list[Any] = [(None, expert, 1) for expert in experts]
    for t, (row, enter, stay) in rounds:
        leaders = [(j, totals[j] + enter, links[j]) for j in sorted(experts, key=totals.__getitem__)[-2:]]
        for j in experts:
            source, entered, link = leaders[0] if leaders[-1][0] == j else leaders[-1]
            if source != j and entered > totals[j] + stay:
                totals[j], links[j] = entered - row[j], (link, j, t)
            else:
                totals[j] += stay - row[j]
    best = max(experts, key=totals.__getitem__)
    path, link, last = [], links[best], t
    while link:
        link, expert, first = link
        path.append(Stretch(expert, first, last))
        last = first - 1
    return totals[best], tuple(reversed(path))
