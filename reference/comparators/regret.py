"""Static, adaptive and discounted regret, each with the comparator that attains it."""

from typing import NamedTuple

import numpy as np
from flint import arb

from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.regret_grid import RegretGrid
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import column_sums


class Regret(NamedTuple):
    value: arb
    against: Stretch


def static(grid: RegretGrid, experts: Array) -> Regret:
    """Against the best of these experts, over the rounds in which it is awake."""
    losses = grid.losses
    if losses.missing is None:
        spent = column_sums(losses.excess)
        totals = grid.learner.sum() - (spent << grid.bits)
    else:
        totals = grid.gains.sum(axis=0)
    expert = int(experts[totals[experts].argmax()])
    return Regret(grid.ball(totals[expert]), Stretch(expert, 1, losses.rounds))


def adaptive(grid: RegretGrid, gains: Array, window: int) -> Regret:
    """The worst over experts and intervals of at most `window` rounds, in O(Td) whatever the window."""
    gain, stretch = best_interval(gains, window)
    return Regret(grid.ball(gain), stretch)


def discounted(grid: RegretGrid, gains: Array, weights: Array) -> Regret:
    """max_j sum_t beta_t (p_t.l_t - l_jt), for weights beta_t in [0, 1]."""
    totals = weights.dot(gains)
    expert = max(range(len(totals)), key=lambda j: totals[j].mid())
    largest = totals[expert]
    for total in totals:
        largest = largest if largest >= total else largest.max(total)
    error = grid.error if any(weight != 0 for weight in weights) else 0
    return Regret(grid.ball(largest, error), Stretch(expert, 1, len(gains)))


def best_interval(gains: Array, window: int | None = None) -> tuple[int, Stretch]:
    """The largest sum down one column over consecutive rows, at most `window` of them."""
    rounds, experts = gains.shape
    window = min(window or rounds, rounds)
    through = np.cumsum(gains, axis=0)
    before = np.vstack([np.zeros((1, experts), gains.dtype), through[:-1]])
    sums = through - _running_minimum(before, window)
    last, expert = divmod(int(sums.argmax()), experts)
    earliest = max(last + 1 - window, 0)
    first = earliest + int(before[earliest : last + 1, expert].argmin())
    return sums[last, expert], Stretch(expert, first + 1, last + 1)


def _running_minimum(rows: Array, window: int) -> Array:
    """The minimum of each row and the window - 1 before it. A window spans at most two aligned blocks."""
    if window == len(rows):
        return np.minimum.accumulate(rows)
    padded = np.vstack([rows, rows[-1:].repeat(-len(rows) % window, axis=0)])
    blocks = padded.reshape(-1, window, rows.shape[1])
    since_start = np.minimum.accumulate(blocks, axis=1).reshape(padded.shape)[: len(rows)]
    until_end = np.minimum.accumulate(blocks[:, ::-1], axis=1)[:, ::-1].reshape(padded.shape)
    later = since_start[window - 1 :]
    np.minimum(later, until_end[: len(later)], out=later)
    return since_start
