"""Which of the rows that a state keeps each arriving row is. A time says so; a weaker label needs the numbers too."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.dates import HOUR
from regretlab.reference.tabular.labels import holds_dates, numbers_in
from regretlab.reference.tabular.timeline import Timeline

UNSEEN = -1
_RARE_COUNT = 1000


class Side(NamedTuple):
    """Rows of one series: their places in the timeline, and their forecasts followed by their outcome."""

    places: Array
    numbers: Array

    @property
    def have_forecasts(self) -> Array:
        return np.asarray(~np.isnan(self.numbers[:, :-1]).all(axis=1))


def match(timeline: Timeline, old: Side, new: Side, candidates: Sequence[int]) -> tuple[Array, bool]:
    """For each new row, the old one that it is, among the candidates; and whether a label is enough to tell."""
    twins, groups = np.full(len(new.places), UNSEEN), _sharing_a_label(timeline, old, new, candidates)
    in_doubt = _may_be_second_pass(timeline, old, new, groups)
    identifies = bool(timeline.identity) and not any(timeline.has_repeats(each.places) for each in (old, new))
    identifies &= len(old.places) > 1 or not timeline.labels_whole_blocks
    for (kept, come), is_doubted in zip(groups, in_doubt, strict=True):
        if not identifies or is_doubted or timeline.times is None:
            _pair_by_numbers(kept, come, old.numbers, new.numbers, twins)
    identifies = identifies and not _starts_again(timeline, old, new, twins)
    is_resent = bool(timeline.identity) and bool(np.any(twins != UNSEEN))
    # The old rows that the nearest known rows above and below each new one are.
    above = np.maximum.accumulate(twins)
    below = np.minimum.accumulate(np.where(twins == UNSEEN, len(old.places), twins)[::-1])[::-1]
    for (kept, come), is_doubted in zip(groups, in_doubt, strict=True):
        if identifies and not is_doubted:
            twins[come[0]] = kept[0]
        elif is_resent and len(come) >= len(kept):
            left = set(kept) - set(twins[come].tolist())
            for row in (row for row in come if twins[row] == UNSEEN):
                twins[row] = min((twin for twin in left if above[row] < twin < below[row]), default=UNSEEN)
                left.discard(twins[row])
    return twins, identifies


def require_same_rows(timeline: Timeline, old: Side, new: Side, twins: Array) -> None:
    """A row with other forecasts and another store's name is no correction, whatever its time."""
    rows = np.flatnonzero((twins != UNSEEN) & new.have_forecasts)
    rows = rows[
        old.have_forecasts[twins[rows]]
        & (new.numbers[rows, :-1] != old.numbers[twins[rows], :-1]).any(axis=1)
    ]
    for name, cells in timeline.labels.items() if len(rows) else ():
        now, before = cells[new.places[rows]], cells[old.places[twins[rows]]]
        differs = (now != before) & (now != "") & (before != "")
        if (
            differs.any()
            and name not in timeline.identity
            and numbers_in(now) is None
            and not holds_dates(now)
        ):
            place, identity = new.places[rows[differs.argmax()]], ",".join(timeline.identity)
            raise InputError(
                f"row {timeline.lines[place]} has {timeline.shown(place)} as a row in the state does, but {name} "
                f"{now[differs][0]!r} for {before[differs][0]!r}. Give --label {identity} if it corrects that row, "
                f"or --label {identity},{name} if it is another; if {name!r} names a series, start a state with --by"
            )


def _sharing_a_label(
    timeline: Timeline, old: Side, new: Side, candidates: Sequence[int]
) -> list[tuple[list[int], list[int]]]:
    groups: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    old_keys, new_keys = timeline.keys[old.places].tolist(), timeline.keys[new.places]
    for row in candidates:
        groups[old_keys[row]][0].append(row)
    for row in np.flatnonzero(np.isin(new_keys, list(groups))).tolist():
        groups[new_keys[row]][1].append(row)
    return [(kept, come) for kept, come in groups.values() if come]


def _may_be_second_pass(
    timeline: Timeline, old: Side, new: Side, groups: list[tuple[list[int], list[int]]]
) -> Array:
    """Of an hour that happens twice. A lone row is a correction if that hour is over, or it has no forecasts."""
    doubts = timeline.in_repeated_hour(new.places[[come[0] for _, come in groups]])
    if timeline.times is not None and doubts.any():
        times, have_forecasts = timeline.times[old.places], new.have_forecasts
        for group in np.flatnonzero(doubts):
            kept, come = groups[group]
            is_open = have_forecasts[come[0]] and times.max() <= times[kept[0]] + HOUR
            doubts[group] = is_open or len(kept) > 1 or len(come) > 1
    return doubts


def _starts_again(timeline: Timeline, old: Side, new: Side, twins: Array) -> bool:
    """As a counter may, in each file or at midnight."""
    if (
        timeline.times is not None
        or timeline.is_calendar
        or not len(old.places)
        or np.isnan(old.numbers[0, -1])
    ):
        return False
    keys, first = timeline.keys[new.places], timeline.keys[old.places[0]]
    is_start = keys <= first if timeline.is_numbered else keys == first
    is_above_known = np.arange(len(keys)) < np.argmax(twins != UNSEEN)
    return bool(np.any(is_start & (twins == UNSEEN) & new.have_forecasts & ~is_above_known))


def _pair_by_numbers(kept: Sequence[int], come: Sequence[int], old: Array, new: Array, twins: Array) -> None:
    """Rows that share a label are one row if they share their forecasts, or an outcome that chance would not repeat."""
    waiting: dict[Any, deque[int]] = defaultdict(deque)
    for row in kept:
        forecasts, outcome = old[row, :-1], old[row, -1]
        waiting[_fingerprint(forecasts)].append(row)
        if np.isnan(outcome) or (len(kept) == 1 and (outcome % 1 or abs(outcome) >= _RARE_COUNT)):
            waiting[None if np.isnan(outcome) else outcome].append(row)
    taken = set()
    for row in come:
        forecasts, outcome = new[row, :-1], new[row, -1]
        is_blank = np.isnan(forecasts).all()
        for mark in (None if is_blank else _fingerprint(forecasts), outcome):
            while waiting[mark] and twins[row] == UNSEEN and not (is_blank and np.isnan(outcome)):
                if (twin := waiting[mark].popleft()) not in taken:
                    taken.add(twin)
                    twins[row] = twin


def _fingerprint(forecasts: Array) -> bytes:
    return np.where(np.isnan(forecasts), np.inf, forecasts + 0.0).tobytes()  # one NaN, and one zero
