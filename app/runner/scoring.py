"""A run's loss beside the plain average's and the experts', and the cells that look like mistakes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regretlab.reference.shapes import Array
from regretlab.runner.results import Score, WildCell
from regretlab.runner.rows import Rows

# A row is wild if its numbers lie this many times as far apart as is usual in the rows around it.
_WILD = 50
NEIGHBOURS = 8
_FEWEST_NEIGHBOURS = 3


@dataclass(frozen=True)
class Totals:
    """Sums over scored rows: of the run, of the plain average, and then of each expert."""

    losses: Array
    rows: Array

    @classmethod
    def of(cls, rows: Rows, own_losses: Array, loss: Callable[..., Array]) -> "Totals":
        scored = rows.scored
        cells, outcomes = rows.cells[scored], rows.outcomes[scored, None]
        awake = ~np.isnan(cells)
        with np.errstate(all="ignore"):
            average = np.where(awake, cells, 0).sum(axis=1) / awake.sum(axis=1)
            own = [own_losses[scored].sum(), loss(average[:, None], outcomes).sum()]
            experts = np.where(awake, loss(cells, outcomes), 0).sum(axis=0)
        return cls(np.append(own, experts), np.append([len(cells)] * 2, awake.sum(axis=0)))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.losses + other.losses, self.rows + other.rows)

    def score(self, experts: Sequence[str]) -> Score:
        """An expert that slept through hard rows would look good, so only the most awake compete."""
        if not self.rows[0]:
            return Score(0, None, None, None, None, 0)
        means, awake = self.losses / np.maximum(self.rows, 1), self.rows[2:]
        best = int(np.lexsort((means[2:], awake < 0.8 * awake.max()))[0])
        own, average, expert = (
            float(mean) if np.isfinite(mean) else None for mean in means[[0, 1, 2 + best]]
        )
        return Score(int(self.rows[0]), own, average, experts[best], expert, int(awake[best]))


def wild_cells(rows: Rows, outcome: str | None, earlier: list[float]) -> Iterator[WildCell]:
    """`earlier` holds the spreads of the rows before, and is brought up to date."""
    numbers = np.column_stack([rows.cells, rows.outcomes]) if outcome else rows.cells
    with np.errstate(over="ignore"):
        spreads = np.fmax.reduce(numbers, axis=1) - np.fmin.reduce(numbers, axis=1)
    places = np.flatnonzero(spreads > 0)
    known = np.append(earlier, np.minimum(spreads[places], np.finfo(float).max))
    offset = len(earlier)
    earlier[:] = known[-NEIGHBOURS:].tolist()
    if len(known) <= _FEWEST_NEIGHBOURS or not len(places):
        return
    width = min(len(known), 2 * NEIGHBOURS + 1)
    windows = np.lib.stride_tricks.sliding_window_view(known, width)
    suspects = np.flatnonzero(known[offset:] / _WILD > known.min()) + offset
    around = windows[np.clip(suspects - NEIGHBOURS, 0, len(windows) - 1)]
    usual = np.partition(around, width // 2, axis=1)[:, width // 2]
    names = (*rows.columns.experts, outcome or "")
    for place in places[suspects[known[suspects] / _WILD > usual] - offset]:
        row = numbers[place]
        middle = np.nanmedian(row) if np.isfinite(row).sum() > 2 else 0
        column = int(np.nanargmax(abs(row - middle)))
        yield WildCell(int(rows.lines[place]), names[column], float(row[column]))
