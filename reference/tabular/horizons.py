"""Tables that say both when a forecast was made and what time it is for."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.dates import DAY, Moments

if TYPE_CHECKING:
    from regretlab.reference.tabular.timeline import Timeline


def made_and_known(dated: Mapping[str, Moments]) -> tuple[str | None, str | None]:
    """The earliest of these columns, and the latest if that is another. One that only repeats a day is neither."""
    clocked = [each.days * DAY for each in dated.values() if np.any(each.seconds % DAY > 0)]
    finest = {
        name: each.seconds
        for name, each in dated.items()
        if not any(np.array_equal(days, each.seconds, equal_nan=True) for days in clocked)
    }
    for first, second in combinations(finest, 2):
        if np.any(finest[first] < finest[second]) and np.any(finest[first] > finest[second]):
            raise InputError(
                f"{first!r} and {second!r} both hold dates; give --label the one that is a row's time"
            )
    if len(finest) < 2:
        return next(iter(finest), None), None
    whole = ~np.isnan(np.sum(list(finest.values()), axis=0))
    made, known = (extreme(finest, key=lambda name: finest[name][whole].sum()) for extreme in (min, max))
    return made, known if known != made else None


def require_known(timeline: Timeline, rows: Array, blocks: Array, delay: int) -> None:
    """For these rows of one series, in order: no block may use an outcome from after its forecasts were made."""
    if timeline.known is None or timeline.times is None or not len(rows):
        return
    starts = np.flatnonzero(np.diff(blocks, prepend=blocks[0] - 1))
    made = np.minimum.reduceat(timeline.times[rows], starts)
    known = np.maximum.accumulate(np.maximum.reduceat(timeline.known[rows], starts))
    places = np.arange(len(starts))
    needed = places + 1 - np.minimum(np.searchsorted(known, made, "right"), places)
    if needed.max() > delay:
        row, earlier, later = (
            rows[starts[np.argmax(needed > delay)]],
            timeline.date_column,
            timeline.later_column,
        )
        shares = not timeline.timing.has_blocks and np.any(np.diff(made) == 0)
        raise InputError(
            f"row {timeline.lines[row]}, with {timeline.shown(row)}, would be predicted from an outcome that was not "
            f"yet known. If forecasts are made at {earlier!r} for {later!r}, give "
            f"{f'--block {earlier}' if shares else f'--delay {needed.max()}'}. "
            f"Otherwise say which is a row's time, with --label {earlier} or --label {later}"
        )
