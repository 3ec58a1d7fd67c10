"""The recent rows that a state keeps, and merging into them whatever arrives."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference.dates import HOUR
from regretlab.reference.labels import Labels
from regretlab.reference.shapes import Array
from regretlab.reference.timeline import Timeline
from regretlab.runner.rows import are_scored

DAYS_KEPT, ROWS_KEPT = 35, 1000
# For one series, whatever --keep says.
MOST_CELLS = 250_000
# Fewer labels may rise by chance.
_RISING_RUN = 5
_UNSEEN = -1


class Arrival(StrEnum):
    """What a row turned out to be, if it was neither new nor the awaited outcome of one of the last rows."""

    SAME = "repeated"
    OLDER = "older"
    REVISED = "revised"
    LATE = "late"
    REUSED_LABEL = "reused-label"
    OUT_OF_ORDER = "out-of-order"
    UNORDERED = "unordered"
    UNMATCHED = "unmatched"


@dataclass(frozen=True, eq=False)
class Window:
    """One series' rows in order. The last column of `numbers` is the outcome."""

    labels: Labels
    numbers: Array
    # The first row of the series and the last of the checkpoint stay as landmarks. They are not played again.
    landmarks: int = 0
    # How many of its last rows came from the file in hand, whose rows are never each other's corrections.
    fresh: int = 0

    def __len__(self) -> int:
        return len(self.numbers)

    def with_experts(self, experts: int) -> "Window":
        missing = [self.numbers.shape[1] - 1] * (experts + 1 - self.numbers.shape[1])
        return replace(self, numbers=np.insert(self.numbers, missing, np.nan, axis=1))


class Merged(NamedTuple):
    # For each row of the series, in order and without the landmarks: its place in the timeline, and its numbers.
    places: Array
    numbers: Array
    # For each row that arrived: its place among those, or -1 if it is older; and what it was.
    positions: Array
    kinds: Array


def merge(
    window: Window, timeline: Timeline, old: Array, new: Array, numbers: Array, known_older: Array
) -> Merged:
    """`old` and `new` are the places in the timeline of the window's rows, and of the rows with these numbers."""
    twins, identifies = _twins(window, timeline, old, new, numbers)
    is_ordered = (
        timeline.times is not None
        or (identifies and timeline.is_calendar)
        or (
            identifies
            and timeline.is_numbered
            and len(timeline.parts) == 1
            and len(old) >= _RISING_RUN
            and bool(np.all(np.diff(timeline.keys[old]) > 0))
        )
    )
    is_unseen, count = twins == _UNSEEN, len(old)
    is_older = (~is_unseen & (twins < window.landmarks)) | (is_unseen & known_older)
    if window.landmarks:
        is_older |= is_unseen & _before_window(window, timeline, old, new, twins, is_ordered)
    kinds = np.where(is_older, Arrival.OLDER.value, "").astype(object)
    merged = np.vstack([window.numbers, numbers[is_unseen & ~is_older]])
    places = np.append(old, new[is_unseen & ~is_older])
    targets = np.where(is_unseen, count + np.cumsum(is_unseen & ~is_older) - 1, twins)

    again = np.flatnonzero(~is_unseen & ~is_older)
    before = window.numbers[twins[again]]
    merged[twins[again]] = after = np.where(np.isnan(numbers[again]), before, numbers[again])
    was_scored = _scored(window.numbers)
    is_same = ((before == after) | np.isnan(after)).all(axis=1)
    is_late = _scored(after) & (twins[again] < np.flatnonzero(was_scored).max(initial=-1))
    settled = [was_scored[twins[again]] & is_same, was_scored[twins[again]], is_late]
    kinds[again] = np.select(settled, [Arrival.SAME.value, Arrival.REVISED.value, Arrival.LATE.value], "")

    order = np.arange(window.landmarks, len(places))
    if is_ordered:
        order = order[timeline.rows(places[order]).order(by_counter=True)]
    positions = np.full(len(places) + 1, -1)
    positions[order] = np.arange(len(order))
    positions, last_scored = (
        positions[np.where(is_older, -1, targets)],
        positions[:count][was_scored].max(initial=-1),
    )
    kinds[is_unseen & ~is_older & (positions < last_scored)] = Arrival.OUT_OF_ORDER.value
    if timeline.identity:
        is_new = is_unseen & ~is_older
        if window.landmarks and not is_ordered and is_unseen.all() and not window.fresh:
            kinds[is_new] = Arrival.UNORDERED.value
        shares_label = is_new & np.isin(timeline.keys[new], timeline.keys[old[: count - window.fresh]])
        kinds[shares_label & (not timeline.timing.has_blocks)] = Arrival.REUSED_LABEL.value
        kinds[shares_label & np.isnan(numbers[:, :-1]).all(axis=1)] = Arrival.UNMATCHED.value
    return Merged(places[order], merged[order], positions, kinds)


def _scored(numbers: Array) -> Array:
    return are_scored(numbers[:, :-1], numbers[:, -1])


def _twins(window: Window, timeline: Timeline, old: Array, new: Array, numbers: Array) -> tuple[Array, bool]:
    """For each new row, the window's row that it is. Also, whether a label is enough to tell."""
    keys, twins = timeline.keys, np.full(len(new), _UNSEEN)
    earlier = range(len(old) - window.fresh)
    if not timeline.identity:  # only a row that awaits its outcome is expected again
        earlier = [row for row in earlier if row >= window.landmarks and np.isnan(window.numbers[row, -1])]  # type: ignore[assignment]
    groups: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for row in earlier:
        groups[keys[old[row]]][0].append(row)
    for row in np.flatnonzero(np.isin(keys[new], list(groups))).tolist():
        groups[keys[new[row]]][1].append(row)
    met = [(kept, come) for kept, come in groups.values() if come]
    in_repeated_hour = timeline.in_repeated_hour(np.array([new[come[0]] for _, come in met], int))
    if timeline.times is not None and len(old):  # once that hour is over, one row for one row is a correction
        latest = timeline.times[old].max()
        is_over = [
            len(kept) == len(come) == 1 and latest > timeline.times[old[kept[0]]] + HOUR for kept, come in met
        ]
        in_repeated_hour &= ~np.array(is_over, bool)
    identifies = bool(timeline.identity) and not (timeline.has_repeats(old) or timeline.has_repeats(new))
    identifies &= len(old) > 1 or not timeline.labels_whole_blocks
    for (kept, come), is_repeated in zip(met, in_repeated_hour, strict=True):
        if not identifies or is_repeated or timeline.times is None:
            _pair_by_numbers(kept, come, window.numbers, numbers, twins)
    if (
        identifies
        and timeline.times is None
        and not timeline.is_calendar
        and len(old)
        and _scored(window.numbers[:1])[0]
    ):
        # A counter may start again, in each file or at midnight.
        starts = keys[new] <= keys[old[0]] if timeline.is_numbered else keys[new] == keys[old[0]]
        is_in_place = np.arange(len(new)) < np.argmax(twins != _UNSEEN)  # it stands above rows that are known
        has_forecasts = ~np.isnan(numbers[:, :-1]).all(axis=1)
        identifies = not np.any(starts & (twins == _UNSEEN) & has_forecasts & ~is_in_place)
    is_resent = bool(timeline.identity) and bool(np.any(twins != _UNSEEN))
    # The rows of the window that the known rows above and below each one are.
    above = np.maximum.accumulate(twins)
    below = np.minimum.accumulate(np.where(twins == _UNSEEN, len(old), twins)[::-1])[::-1]
    for (kept, come), is_repeated in zip(met, in_repeated_hour, strict=True):
        is_outcome_alone = len(kept) == len(come) == 1 and np.isnan(numbers[come[0], :-1]).all()
        if identifies and (is_outcome_alone or not is_repeated):
            twins[come[0]] = kept[0]
        elif is_resent and len(come) >= len(kept):
            left = set(kept) - set(twins[come].tolist())
            for row in (row for row in come if twins[row] == _UNSEEN):
                twins[row] = min((twin for twin in left if above[row] < twin < below[row]), default=_UNSEEN)
                left.discard(twins[row])
    return twins, identifies


def _pair_by_numbers(kept: Sequence[int], come: Sequence[int], old: Array, new: Array, twins: Array) -> None:
    """Rows that share a label are one row if they share their forecasts, or an outcome that is no 0 or 1."""
    waiting: dict[Any, deque[int]] = defaultdict(deque)
    for row in kept:
        forecasts, outcome = old[row, :-1], old[row, -1]
        waiting[_fingerprint(forecasts)].append(row)
        if np.isnan(outcome) or (len(kept) == 1 and outcome not in (0, 1)):
            waiting[None if np.isnan(outcome) else outcome].append(row)
    taken = set()
    for row in come:
        forecasts, outcome = new[row, :-1], new[row, -1]
        is_blank = np.isnan(forecasts).all()
        for mark in (None if is_blank else _fingerprint(forecasts), outcome):
            while waiting[mark] and twins[row] == _UNSEEN and not (is_blank and np.isnan(outcome)):
                if (twin := waiting[mark].popleft()) not in taken:
                    taken.add(twin)
                    twins[row] = twin


def _fingerprint(forecasts: Array) -> bytes:
    return np.where(np.isnan(forecasts), np.inf, forecasts + 0.0).tobytes()  # one NaN, and one zero


def _before_window(
    window: Window, timeline: Timeline, old: Array, new: Array, twins: Array, is_ordered: bool
) -> Array:
    """By its time or, where that cannot tell, because it stands above the first row that is known."""
    is_above = np.arange(len(new)) < np.argmax(twins >= window.landmarks - 1)
    if not is_ordered:
        return is_above & bool(timeline.identity)
    times = timeline.keys if timeline.times is None else timeline.times
    edge, following = times[old[window.landmarks - 1]], times[old[window.landmarks : window.landmarks + 1]]
    return np.asarray(
        (times[new] < edge)
        | ((times[new] == edge) & (is_above | bool(np.all(following > edge) and len(following))))
    )


def leaving(timeline: Timeline, merged: Merged, keep: int | None) -> int:
    """How many of the first rows go into the checkpoint.

    Days are counted back from the last complete row, and only those that have one, so that neither a long
    horizon nor a slip in a year pushes rows out.
    """
    complete = np.flatnonzero(_scored(merged.numbers))
    if timeline.days is None:
        count = complete.max(initial=-1) + 1 - (ROWS_KEPT if keep is None else keep)
    else:
        days = timeline.days[merged.places]
        known = np.unique(days[complete])[: -1 - (DAYS_KEPT if keep is None else keep)]
        count = np.argmax(days > known[-1]) if len(known) else 0
    return int(max(count, len(merged.places) - max(MOST_CELLS // merged.numbers.shape[1], 1), 0))


def after(window: Window, timeline: Timeline, old: Array, merged: Merged, count: int) -> Window:
    """The window once its first `count` rows have left."""
    places, numbers = (
        np.append(old[: window.landmarks], merged.places),
        np.vstack([window.numbers[: window.landmarks], merged.numbers]),
    )
    start = window.landmarks + count
    rows = np.append(np.unique([0, start - 1]) if start else [], np.arange(start, len(places))).astype(int)
    fresh = min(window.fresh + len(places) - len(old), len(places) - start)
    return Window(timeline.rows(places[rows]).labels, numbers[rows], min(start, 2), fresh)
