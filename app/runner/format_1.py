"""A state of format 1, as one of format 2.

It kept no rows, so its window begins empty. It kept fingerprints of the latest ones, which go on telling the
rows that it has learned until the window has landmarks of its own.
"""

import base64
import hashlib
import math
import re
import struct
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular import dates
from regretlab.reference.tabular.timeline import Timeline
from regretlab.runner.checkpoints import Checkpoint
from regretlab.tables.names import series_name

# The digest of a row's label, its place in time, and the digests of its forecasts and outcome.
_MARK = struct.Struct("<QdII")
_MARKS_KEPT = 128
_DATE = re.compile(
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(.*)|(?P<D>\d\d?)\.(?P<M>\d\d?)\.(?P<Y>\d{4})(.*)"
)


def migrated(saved: dict[str, Any]) -> dict[str, Any]:
    options, identity = dict(saved["options"]), saved["columns"]["identity"]
    for name in ("by", "experts"):
        if options.get(name) is not None:
            options[name] = ['"' + options[name].replace('"', '""') + '"' if name == "by" else options[name]]
    series = {series_name(name): _series(each, identity) for name, each in saved["series"].items()}
    return {**saved, "options": options, "timing": {}, "series": series}


def _series(saved: dict[str, Any], identity: list[str]) -> dict[str, Any]:
    earlier = {name: saved[name] for name in ("recent", "waiting", "unsettled")}
    return {
        **{name: saved[name] for name in ("forecaster", "prices")},
        **{"rows": saved["settled"], "block_key": saved["block_key"], "lagging": "", "window": None},
        "fingerprints": {**earlier, "identity": identity, "experts": len(saved["forecaster"]["experts"])},
    }


@dataclass(frozen=True)
class Fingerprints:
    # Of the last 128 rows up to the last complete one, and of those after it, which numbered `unsettled`.
    recent: str
    waiting: str
    unsettled: int
    identity: list[str]
    experts: int

    def learned(self, timeline: Timeline, rows: Array, cells: Array, since: Array) -> Array:
        """Which of these rows, in order, it has been through. `since` are the rows that have come after it."""
        marks = _unpacked(self.recent)
        if not marks or not self.identity or not set(self.identity) <= timeline.labels.keys():
            return np.zeros(len(rows), bool)
        labels, ranks = self._labels(timeline, rows)
        pairs, known = {(mark[0], mark[2]) for mark in marks}, {mark[0] for mark in marks}
        identifies = timeline.times is not None and len(known) == len(marks)
        forecasts = np.where(np.isnan(cells), np.inf, cells + 0.0).astype("<f8")[:, : self.experts]
        is_known = np.array(
            [
                label in known and (identifies or (label, _digest(row.tobytes(), 4)) in pairs)
                for label, row in zip(labels, forecasts, strict=True)
            ]
        )
        kept = np.array([mark[1] for mark in marks])
        if (
            timeline.is_numbered
            and len(self.identity) == 1
            and np.all(np.diff(kept) > 0)
            and len(marks) == _MARKS_KEPT
        ):
            ranks = timeline.parts[0][rows]
            ranks = ranks if is_known.any() or ranks.min() > 1 else ranks * np.nan  # or it starts again
        is_older = ranks < np.fmax.reduce(kept)
        if (
            timeline.times is not None and len(since) and np.isnan(kept).all()
        ):  # it could not read these dates
            is_older = timeline.times[rows] < timeline.times[since].min()
        return np.asarray(np.logical_or.accumulate(is_known[::-1])[::-1] | is_older)

    def taken_up(self, checkpoint: Checkpoint, timeline: Timeline, rows: Array) -> Checkpoint:
        """For the first new rows. Waiting rows before them were not kept, but count towards --block N."""
        waiting, first = [mark[0] for mark in _unpacked(self.waiting)], timeline.rows(rows[:1])
        has_labels = self.identity and set(self.identity) <= timeline.labels.keys()
        label = self._labels(timeline, rows[:1])[0][0] if has_labels else 0
        passed = waiting.index(label) if label in waiting else self.unsettled
        # It kept a block's key as it was written.
        column, keys = timeline.timing.block_column, timeline.block_keys()
        written = (
            [first.labels[column][0]] if column else [dates.day_of(each[0]) for each in first.labels.values()]
        )
        key = keys[rows[0]] if keys is not None and checkpoint.block_key in filter(None, written) else None
        return replace(checkpoint, rows=checkpoint.rows + passed, block_key=key)

    def _labels(self, timeline: Timeline, rows: Array) -> tuple[list[int], Array]:
        columns = [timeline.labels[name][rows].tolist() for name in self.identity]
        spelled = (
            [cell if math.isnan(_moment(cell)) else repr(_moment(cell)) for cell in each] for each in columns
        )
        digests = [_digest("\0".join(label).encode(), 8) for label in zip(*spelled, strict=True)]
        return digests, np.array([*map(_moment, columns[0])])


def _unpacked(text: str) -> list[tuple[Any, ...]]:
    return [mark for mark in _MARK.iter_unpack(base64.b64decode(text, validate=True)) if mark[2]]


def _digest(data: bytes, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=size).digest()) or 1


def _moment(label: str) -> float:
    """Seconds from 1970, for just the spellings that format 1 knew."""
    if not (match := _DATE.fullmatch(label)):
        return math.nan
    year, month, day = (match[part] or match[part.upper()] for part in "ymd")
    try:
        parsed = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{match[match.lastindex or 0]}")
    except ValueError:
        return math.nan
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
