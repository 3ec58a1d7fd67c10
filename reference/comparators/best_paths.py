"""The exact best path of experts with at most so many switches."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table, exact_sums, integers
from regretlab.reference.support import progress

# Ruling out rounds takes a pass for each pair of numbers of switches.
_FEW_SWITCHES = 100


class Stretch(NamedTuple):
    """An expert's column, and the first and last of its rounds, counted from 1."""

    expert: int
    first: int
    last: int


@dataclass(frozen=True)
class BestPaths:
    """`losses[k]` is the least loss with at most k switches, or None where sleepers leave no such path."""

    losses: tuple[Fraction | None, ...]
    path: tuple[Stretch, ...]


def best_paths(table: Any, switches: int) -> BestPaths:
    """The loss for each number of switches up to `switches`, and a best path with the fewest switches."""
    losses = Table.of(table)
    if switches < 0:
        raise InputError(f"switches must be at least 0, not {switches}")
    switches = min(switches, losses.rounds - 1)
    impossible = int(losses.excess.max()) * losses.rounds + 1
    costs = losses.excess
    if losses.missing is not None:
        costs = np.where(losses.missing, impossible, costs.astype(object))
    useful = min(switches, int(np.count_nonzero(np.diff(costs.argmin(axis=1)))))
    size = (useful + 1) * losses.rounds * max(losses.experts, 10)
    limits.require_within(size, limits.PATH_CELLS, "for the best path, (switches + 1) x rounds x experts")

    starts = _possible_starts(costs, useful)
    merged = (
        costs if len(starts) == len(costs) else exact_sums(costs, partial(np.add.reduceat, indices=starts))
    )
    spent = cumulative(merged)
    levels = _least_costs(spent, useful)

    floor = losses.total(losses.floors)
    totals = [int(level[-1]) for level in levels]
    curve = [floor + losses.value(total) if total < impossible else None for total in totals]
    path = () if curve[-1] is None else _walk_back(spent, levels[: totals.index(totals[-1]) + 1])
    ends = [*starts.tolist(), losses.rounds]
    path = tuple(Stretch(expert, ends[first - 1] + 1, ends[last]) for expert, first, last in path)
    return BestPaths((*curve, *curve[-1:] * (switches - useful)), path)


def cumulative(costs: Array) -> Array:
    """spent[j, t]: expert j's cost in rounds 1..t."""
    dtype = integers(costs, 2 * len(costs)).dtype
    spent = np.zeros((costs.shape[1], len(costs) + 1), dtype)
    np.cumsum(costs.T.astype(dtype), axis=1, out=spent[:, 1:])
    return spent


def _possible_starts(costs: Array, switches: int) -> Array:
    """The rounds, from 0, in which a best path might switch. The rounds between can be merged.

    This spares long integers. Costs cut down to fit 64 bits put any path off by less than a unit a round.
    """
    rounds = len(costs)
    cut = (int(costs.max()) * 2 * rounds).bit_length() - 63
    if cut <= 0 or switches > _FEW_SWITCHES:
        return np.arange(rounds)
    coarse = (costs >> cut).astype(np.int64)
    before, after = (_least_costs(cumulative(each), switches) for each in (coarse, coarse[::-1]))
    possible = np.arange(rounds + 1) == 0
    for earlier in range(switches):
        for later in range(switches - earlier):
            possible |= before[earlier] + after[later][::-1] <= before[earlier + later + 1][-1] + rounds
    return np.flatnonzero(possible[:-1])


def _least_costs(spent: Array, switches: int) -> list[Array]:
    """levels[k][t]: the least cost of rounds 1..t with at most k switches."""
    levels = [spent.min(axis=0)]
    work = np.empty_like(spent)
    settled = 0
    for done in range(switches):
        # Up to where one more switch did not help, no further one will, and no path need start before.
        before, costs, best = levels[-1], spent[:, settled:], work[:, settled:]
        np.subtract(before[settled:], costs, out=best)
        np.minimum.accumulate(best, axis=1, out=best)
        best += costs
        levels.append(np.concatenate([before[:settled], best.min(axis=0)]))
        settled += int((levels[-1][settled:] != before[settled:]).argmax() or 1) - 1
        progress.report("Best path", done + 1, switches)
    return levels


def _walk_back(spent: Array, levels: list[Array]) -> tuple[Stretch, ...]:
    last = spent.shape[1] - 1
    path = []
    for k in range(len(levels) - 1, 0, -1):
        expert, start = _last_stretch(spent, levels[k - 1], last, levels[k][last])
        path.append(Stretch(expert, start + 1, last))
        last = start
    return (Stretch(int(spent[:, last].argmin()), 1, last), *reversed(path))


def _last_stretch(spent: Array, before: Array, last: int, cost: int) -> tuple[int, int]:
    """Look back over ever longer spans, so that a whole path costs O(Td)."""
    span = 4
    while True:
        starts = slice(max(last - span, 0), last)
        experts, offsets = np.nonzero(before[starts] - spent[:, starts] == cost - spent[:, last, None])
        if len(experts):
            return int(experts[0]), starts.start + int(offsets[0])
        span *= 4
