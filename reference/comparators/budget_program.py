"""The largest regret within budgets on u1 + m, U and L: a linear programme over (expert, interval) pairs.

It has two or three constraints and O(T^2 d) columns, so the simplex method asks for one column at a
time. Floats propose it; only when they find none does exact arithmetic look.
"""

from fractions import Fraction
from math import lcm

import numpy as np

from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.budget import Budget
from regretlab.reference.comparators.regret import best_interval
from regretlab.reference.comparators.regret_grid import RegretGrid
from regretlab.reference.problems.shapes import Array

# A dual past this would overflow a float, and rules out the same columns.
_STEEPEST = Fraction(2**100)


def largest_regret(
    grid: RegretGrid, budget: Budget, enough: int | None = None
) -> tuple[Fraction, tuple[tuple[Stretch, Fraction], ...]]:
    """The optimum on the regret grid and its comparator; or, sooner, any value above `enough`."""
    limits = [budget.m0, budget.U0] + ([] if budget.L0 is None else [budget.L0 * grid.losses.denominator])
    size = len(limits)
    columns = _Columns(grid, size)
    # A row for each basic variable: its value, then its row of the basis' inverse.
    tableau = np.array([[limit, *(Fraction(i == j) for j in range(size))] for i, limit in enumerate(limits)])
    basis: list[Stretch | None] = [None] * size
    gains = np.zeros(size, object)
    while True:
        value, *duals = gains.dot(tableau)
        entering = None if enough is not None and value > enough else columns.improving(duals)
        if entering is None:
            used = zip(basis, tableau[:, 0], strict=True)
            return value, tuple(sorted((stretch, mass) for stretch, mass in used if stretch and mass))
        stretch, gain, usage = entering
        direction = tableau[:, 1:].dot(usage)
        # Comparing whole rows, not only their ratios, keeps degenerate steps from cycling.
        leaving = min(np.flatnonzero(direction > 0), key=lambda row: tuple(tableau[row] / direction[row]))
        pivot = tableau[leaving] / direction[leaving]
        tableau -= np.outer(direction, pivot)
        tableau[leaving], basis[leaving], gains[leaving] = pivot, stretch, gain


class _Columns:
    def __init__(self, grid: RegretGrid, size: int) -> None:
        self.grid, self.size = grid, size
        self.costs = grid.losses.numerators.astype(object) if size == 3 else None
        # Both scales keep the floats near 1, whatever the grid.
        self.gain_scale = (int(grid.losses.excess.max()) + 1) << grid.bits
        self.cost_scale = int(abs(grid.losses.numerators).max()) + 1
        learner = (grid.learner / self.gain_scale).astype(float)
        self.float_gains = learner[:, None] - _floats(grid.losses.excess, self.gain_scale >> grid.bits)
        self.float_costs = _floats(grid.losses.numerators, self.cost_scale) if size == 3 else None

    def improving(self, duals: list[Fraction]) -> tuple[Stretch | None, int, Array] | None:
        """A column that raises the objective: its stretch (None for a slack), gain and use of each budget."""
        for row, dual in enumerate(duals):
            if dual < 0:
                return None, 0, np.eye(self.size, dtype=object)[row]
        for propose in (self._in_floats, self._exactly):
            stretch = best_interval(propose(duals))[1]
            cells = (slice(stretch.first - 1, stretch.last), stretch.expert)
            cost = [] if self.costs is None else [self.costs[cells].sum()]
            usage = np.array([1, stretch.last - stretch.first + 1, *cost], dtype=object)
            if (gain := self.grid.gain(*stretch)) > usage.dot(np.array(duals)):
                return stretch, gain, usage
        return None

    def _in_floats(self, duals: list[Fraction]) -> Array:
        reduced = self.float_gains - float(min(duals[1] / self.gain_scale, _STEEPEST))
        if self.float_costs is not None:
            reduced -= self.float_costs * float(min(duals[2] * self.cost_scale / self.gain_scale, _STEEPEST))
        return np.asarray(reduced)

    def _exactly(self, duals: list[Fraction]) -> Array:
        scale = lcm(*(Fraction(dual).denominator for dual in duals[1:]))
        losses = self.grid.losses
        per_loss = int(duals[2] * scale) if self.size == 3 else 0
        by_round = self.grid.learner * scale - int(duals[1] * scale) - losses.floors.astype(object) * per_loss
        return np.asarray(
            by_round[:, None] - losses.excess.astype(object) * ((scale << self.grid.bits) + per_loss)
        )


def _floats(numerators: Array, scale: int) -> Array:
    return np.asarray(numerators / scale, dtype=float)
