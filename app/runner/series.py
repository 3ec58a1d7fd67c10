"""One series between two rows, and taking a batch of series through their next rows."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from regretlab.fast.charging import Row
from regretlab.fast.streaming import Forecaster, extend
from regretlab.reference.shapes import Array
from regretlab.runner.repeats import REMEMBERED, Mark, marks, resent_from
from regretlab.runner.rows import Rows

MOST_WAITING = 1000


@dataclass
class Series:
    """It stands just after its last complete row, so that the rows after that one can be sent again."""

    forecaster: Forecaster
    # Rows up to the last complete one, and the rows since.
    settled: int = 0
    unsettled: int = 0
    # The last complete row's block, and whether a row since has had another.
    block_key: str | None = None
    left_block: bool = False
    prices: Array | None = None
    recent: list[Mark] = field(default_factory=list)
    waiting: list[Mark] = field(default_factory=list)
    # How far apart the latest rows' numbers were, to judge the next ones by.
    spreads: list[float] = field(default_factory=list)
    # Waiting rows that a file which went back has not yet reached.
    ahead: list[Mark] = field(default_factory=list)

    def go_back_to(self, rows: Rows) -> None:
        """If these rows begin with one that waits for its outcome, they take its place."""
        place = resent_from(list(marks(rows[:REMEMBERED])), self.recent, self.waiting)
        if place is not None:
            self.waiting, self.ahead = self.waiting[:place], self.waiting[place:]
            self.unsettled, self.left_block = place, False

    def finish(self) -> None:
        self.unsettled += len(self.ahead)
        self.waiting, self.ahead = (self.waiting + self.ahead)[:MOST_WAITING], []

    def opening_rows(self, rows: Rows, block_rows: int, skipped: int) -> Array:
        """Which rows begin a block, and whether the next will. Blocks count from after `skipped` rows."""
        if rows.block_keys is None:
            numbers = self.settled + self.unsettled + np.arange(len(rows) + 1)
            blocks = (np.append(self.settled - 1, numbers) - skipped) // block_rows
            return np.asarray(np.diff(blocks) > 0)
        keys = rows.block_keys
        return np.concatenate(
            [[self.left_block or keys[0] != self.block_key], keys[1:] != keys[:-1], [False]]
        )

    def count(self, rows: Rows, settled: int, opens: Array) -> None:
        """Take note of these rows, of which the first `settled` end with the last complete one."""
        if settled:
            self.settled += self.unsettled + settled
            self.unsettled, self.left_block = 0, False
            self.block_key = None if rows.block_keys is None else rows.block_keys[settled - 1]
        self.unsettled += len(rows) - settled
        self.left_block |= rows.block_keys is not None and bool(opens[settled:].any())

    def remember(self, rows: Rows, settled: int) -> None:
        if settled:
            latest = marks(rows[max(settled - REMEMBERED, 0) : settled])
            self.recent, self.waiting = [*self.recent, *self.waiting, *latest][-REMEMBERED:], []
        self.waiting += marks(rows[settled : settled + MOST_WAITING - len(self.waiting)])
        del self.ahead[: len(rows)]


class Leg(NamedTuple):
    """A forecaster's next rows. `closes` has one more entry: the first ends the block before them."""

    forecaster: Forecaster
    cells: Array
    outcomes: Array
    closes: Array


def travel(legs: Sequence[Leg]) -> list[Row]:
    """Legs of like length go as one batch, so that a long one does not pad all the others."""
    batches = defaultdict(list)
    for index, leg in enumerate(legs):
        batches[len(leg.closes).bit_length() // 2].append(index)
    results: dict[int, Row] = {}
    for indices in batches.values():
        results |= dict(zip(indices, _together([legs[index] for index in indices]), strict=True))
    return [results[index] for index in range(len(legs))]


def _together(legs: Sequence[Leg]) -> list[Row]:
    forecasters = [leg.forecaster for leg in legs]
    # Each size of batch is compiled anew, so idle copies round it up to a power of two.
    if idle := (1 << (len(legs) - 1).bit_length()) - len(legs):
        forecasters += [deepcopy(forecasters[0])] * idle
    shape = (len(forecasters), max(len(leg.closes) for leg in legs))
    cells = np.full((*shape, legs[0].cells.shape[1]), np.nan)
    outcomes, closes = np.full(shape, np.nan), np.zeros(shape, bool)
    for index, leg in enumerate(legs):
        end = len(leg.closes)
        cells[index, 1:end], outcomes[index, 1:end], closes[index, :end] = leg[1:]
    result = extend(forecasters, cells, outcomes, closes)
    return [Row(*(part[index, 1 : len(leg.closes)] for part in result)) for index, leg in enumerate(legs)]
