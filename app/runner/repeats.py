"""Recognising rows that were sent before, from the fingerprints of a series' latest rows."""

import hashlib
import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regretlab.reference.caching import cached_property
from regretlab.runner.labels import CLOCK_CHANGE, moment, rank, spelled_once
from regretlab.runner.rows import Rows

REMEMBERED = 128
_DAY = 24 * 3600


class Mark(NamedTuple):
    """A row's fingerprint. `label` and `outcome` are 0 where it has none."""

    label: int
    rank: float
    cells: int
    outcome: int


class Repeat(StrEnum):
    """What a resumed run found a row to be. Only the last two kinds are learned."""

    SAME = "repeated"
    OLDER = "older"
    REVISED = "revised"
    LATE = "late"
    REUSED_LABEL = "reused-label"
    OUT_OF_ORDER = "out-of-order"

    @property
    def is_new(self) -> bool:
        return self in (Repeat.REUSED_LABEL, Repeat.OUT_OF_ORDER)


def _digest(data: bytes, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=size).digest()) or 1


def _outcome_digest(outcome: float) -> int:
    return _digest(struct.pack("<d", outcome + 0.0), 4)


# Unrelated rows often share these outcomes, so agreeing on one proves nothing.
_COMMON_OUTCOMES = (0, _outcome_digest(0), _outcome_digest(1))


def marks(rows: Rows) -> Iterator[Mark]:
    cells = np.where(np.isnan(rows.cells), np.inf, rows.cells + 0.0).astype("<f8")  # one NaN, and one zero
    labels = [rows.labels[name].tolist() for name in rows.columns.identity]
    for row, outcome, scored, *label in zip(cells, rows.outcomes.tolist(), rows.scored, *labels, strict=True):
        yield Mark(
            _digest("\0".join(map(spelled_once, label)).encode(), 8) if any(label) else 0,
            rank(label[0]) if label else math.nan,
            _digest(row.tobytes(), 4),
            _outcome_digest(outcome) if scored else 0,
        )


def resent_from(new: Sequence[Mark], recent: Sequence[Mark], waiting: Sequence[Mark]) -> int | None:
    """Which of the rows that wait for an outcome the first new row is."""
    first = new[0]
    alike = [place for place, mark in enumerate(waiting) if mark.label == first.label]
    same = [place for place in alike if waiting[place].cells == first.cells]
    if not first.label:
        return same[0] if same and first.outcome else None
    # Forecasts may be updated while a row waits, but only a label that is unique can show that.
    unique = all(len({mark.label for mark in each}) == len(each) for each in ([*recent, *waiting], new))
    return next(iter(same or (alike if unique else ())), None)


class Sieve:
    """Sorts one series' rows in one file. `survey` sees all of them first, and then `sort` does."""

    def __init__(self, recent: Sequence[Mark], waiting: Sequence[Mark], forgets: bool, sent: bool) -> None:
        """`forgets`: there were rows before `recent`. `sent`: this very file has been run."""
        self.recent, self.forgets, self.sent = recent, forgets, sent
        self.waiting = {(mark.label, mark.cells) for mark in waiting}
        self.places: dict[int, list[int]] = defaultdict(list)
        for place, mark in enumerate(recent):
            self.places[mark.label].append(place)
        self.ranks = [mark.rank for mark in recent if not math.isnan(mark.rank)]
        self.oldest, self.newest = min(self.ranks, default=math.nan), max(self.ranks, default=math.nan)
        self.rising = forgets and all(a.rank <= b.rank for a, b in pairwise(recent))
        self.dated = False
        # The line of the file's first row that is known to have been learned.
        self.overlap: int | None = None
        self.reuses_labels = False
        self.reached = -1

    def survey(self, rows: Rows) -> None:
        first_label = rows.labels[rows.columns.identity[0]][0]
        self.dated |= not math.isnan(moment(first_label)) and self.ranks[:1] <= self.ranks[-1:]
        for line, mark in zip(rows.lines.tolist(), marks(rows), strict=True):
            if self.overlap is not None:
                return
            place = self._twin(mark)
            if place is not None and self.recent[place].outcome:
                self.overlap = line
            self.reuses_labels |= place is None and mark.label in self.places

    @property
    def ordered(self) -> bool:
        """A counter that starts again in each file says nothing about a row's age."""
        restarts = self.reuses_labels and self.overlap is None
        return self.dated or (self.rising and self.oldest < self.newest and not restarts)

    @cached_property
    def one_row_a_day(self) -> bool:
        """Then a date that comes again is the same row, whatever its numbers. No clock change repeats one."""
        whole_days = len(self.ranks) > 1 and all(rank % _DAY == 0 for rank in self.ranks)
        return self.dated and whole_days and len(self.places) == len(set(self.ranks)) == len(self.recent)

    @property
    def is_blind(self) -> bool:
        """Whether an old file could pass for a new one."""
        return self.forgets and not (self.ordered or self.sent) and self.overlap is None

    def sort(self, rows: Rows) -> list[Repeat | None]:
        """None for a row that is plainly new, or waits for its outcome."""
        return [self._sort(line, mark) for line, mark in zip(rows.lines.tolist(), marks(rows), strict=True)]

    def _sort(self, line: int, mark: Mark) -> Repeat | None:
        place = self._twin(mark)
        if place is None and (mark.label, mark.cells) in self.waiting:
            return None
        known = self.places.get(mark.label, []) if mark.label else []
        ahead = [each for each in known if each > self.reached]
        if place is None and ahead and self.overlap is not None and line > self.overlap:
            place = ahead[0]  # the file is going over old ground, and has not yet passed this row
        if place is not None:
            self.reached = max(self.reached, place)
            return _change(self.recent[place], mark)
        before_overlap = self.sent or (self.overlap is not None and line < self.overlap)
        past = self.ordered and mark.rank < self.newest - CLOCK_CHANGE * self.dated
        if len(known) == 1 and self.one_row_a_day:
            return _change(self.recent[known[0]], mark)
        if len(known) == 1 and (past or (before_overlap and (self.ordered or not self.forgets))):
            return _change(self.recent[known[0]], mark)
        if self.forgets and self._is_older(mark, before_overlap):
            return Repeat.OLDER
        if known and (past or before_overlap):
            return Repeat.REVISED
        if len(known) == 1:
            return Repeat.REUSED_LABEL
        return Repeat.OUT_OF_ORDER if past else None

    def _is_older(self, mark: Mark, before_overlap: bool) -> bool:
        # Where all remembered rows share this date, it cannot show which side of them a row is on.
        if not self.ordered or self.oldest == mark.rank == self.newest:
            return before_overlap
        return mark.rank <= self.oldest

    def _twin(self, mark: Mark) -> int | None:
        """The remembered row with this label and these forecasts or, if the label is unique, this outcome."""
        known = self.places.get(mark.label, []) if mark.label else []
        for place in known:
            old = self.recent[place]
            same_outcome = old.outcome == mark.outcome and mark.outcome not in _COMMON_OUTCOMES
            if place > self.reached and (old.cells == mark.cells or (same_outcome and len(known) == 1)):
                return place
            if len(known) == 1 and place < self.reached and old.cells == mark.cells:
                return place
        return None


def _change(old: Mark, new: Mark) -> Repeat:
    if new.outcome and not old.outcome:
        return Repeat.LATE
    return Repeat.SAME if old.cells == new.cells and new.outcome in (0, old.outcome) else Repeat.REVISED
