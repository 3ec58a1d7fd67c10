"""Data frames, read by their labels under the same rules as files. Their libraries are never imported for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference import plausibility, shapes, timing
from regretlab.reference.columns import find_labels
from regretlab.reference.counters import are_years
from regretlab.reference.errors import InputError
from regretlab.reference.horizons import require_known
from regretlab.reference.labels import Timing
from regretlab.reference.shapes import Array
from regretlab.reference.timeline import Timeline

_AS_THEY_STAND = "a frame without these labels is taken as it stands"
_JUDGED_ROWS = 20_000
_AS_GIVEN = "or give allow_wild=True to use it as it is"


@dataclass(frozen=True)
class RowLabels:
    """What a frame calls its rows."""

    # The frame with no experts: a pandas index, or the columns of dates of a frame that has none.
    stub: Any
    count: int
    # The frame's rows in time order, or None if they stand in it.
    order: Array | None = None

    def restored(self, values: Array, axis: int = 0) -> Array:
        """From time order to the frame's. A further row stays last."""
        if self.order is None or values is None:
            return values
        return values.take(
            np.append(np.argsort(self.order), np.arange(len(self.order), values.shape[axis])), axis
        )

    def aligned(self, given: Any, what: str, rows: Array | None = None) -> Any:
        """What goes with the frame, for its rows in time order, or for these among them."""
        if given is None or isinstance(given, str) or not hasattr(given, "__len__"):
            return given
        index, own, count = _index_of(self.stub), _index_of(given), self.count
        has_dates = own is not None and own.dtype.kind == "M"
        if (
            has_dates
            and any(_holds_dates(self.stub[name]) for name in self.stub.columns[:1])
            and getattr(index, "dtype", None) != own.dtype
        ):
            index = type(own)(self.stub[self.stub.columns[0]].to_list())  # its dates are in a column
        wanted = np.arange(count) if self.order is None else self.order
        wanted = wanted if rows is None else wanted[rows]
        if index is not None and own is not None and not own.equals(index) and _share_labels(index, own):
            if not own.is_unique:
                raise InputError(
                    f"{what}: their index has a label twice, so they cannot be matched to the rows"
                )
            places = own.get_indexer(index[wanted])
            if (places < 0).any():
                raise InputError(
                    f"{what}: there is none for the row {index[wanted[places.argmin()]]}; "
                    "reindex them, or give an array to match them by position"
                )
            return given.iloc[places]
        if len(given) == count and (self.order is not None or (own is not None and len(wanted) < count)):
            return _rows(given, wanted)
        if self.order is not None and (own is None or len(given) != count):
            raise InputError(f"{what}: the frame is not in time order, so they need its index or its length")
        return given

    def frame(self, columns: Mapping[str, Array]) -> Any:
        if _index_of(self.stub) is not None:
            return type(self.stub)(dict(columns), index=self.stub.index)
        return type(self.stub)({**{name: self.stub[name] for name in self.stub.columns}, **columns})


class Arranged(NamedTuple):
    data: Any
    outcomes: Any
    blocks: Any
    labels: RowLabels | None


def arranged(data: Any, outcomes: Any, blocks: Any, delay: int = 1, *, allow_wild: bool = True) -> Arranged:
    """A frame's experts in time order, with its outcomes and blocks matched by label. Anything else is left alone."""
    if not hasattr(data, "columns"):
        if isinstance(outcomes, str) or isinstance(blocks, str):
            raise InputError("a column's name, or blocks='day', needs a data frame")
        if _index_of(outcomes) is None or np.ndim(data) != 2 or len(data) != len(outcomes):
            return Arranged(data, outcomes, blocks, None)
        # An array of forecasts takes the labels of its outcomes.
        labels, keys = _in_time_order(
            outcomes.to_frame()[[]] if outcomes.ndim == 1 else outcomes[[]], len(data), blocks, delay
        )
        return Arranged(
            labels.aligned(data, "the forecasts"), labels.aligned(outcomes, "the outcomes"), keys, labels
        )
    shapes.require_distinct([str(name) for name in data.columns])
    dated = [name for name in data.columns if _holds_dates(data[name])]
    named = [each for each in (outcomes, blocks) if isinstance(each, str) and each in data.columns]
    if isinstance(outcomes, str) and outcomes not in named:
        raise InputError(f"the frame has no column {outcomes!r}")
    outcomes, blocks = (
        data[each] if isinstance(each, str) and each in named else each for each in (outcomes, blocks)
    )
    stub = (
        data[dated] if dated or _index_of(data) is not None else type(data)()
    )  # polars takes [] for no rows
    labels, keys = _in_time_order(stub, len(data), blocks, delay)
    if dated or named:
        data = data[[name for name in data.columns if name not in (*dated, *named)]]
    data = data if labels.order is None else _rows(data, labels.order)
    outcomes = labels.aligned(outcomes, "the outcomes")
    if outcomes is not None:
        _require_forecasts(data, outcomes, labels, allow_wild)
    return Arranged(data, outcomes, keys, labels)


def result_frame(run: Any) -> Any:
    """Of either implementation's run."""
    if np.ndim(run.losses) != 1:
        raise InputError("a batch of runs makes no one frame")
    columns = {}
    for name, values in (("prediction", run.predictions), ("loss", run.losses)):
        while name in run.experts:
            name = f"combined_{name}"
        columns[name] = values
    if run.weights is not None:
        columns |= dict(zip(run.experts, run.weights[:-1].T, strict=True))
    floats = {name: np.asarray(values, float) for name, values in columns.items()}
    if run.labels is not None:
        return run.labels.frame(floats)
    import pandas

    return pandas.DataFrame(floats)


def _holds_dates(column: Any) -> bool:
    return any(hasattr(cell, "year") or isinstance(cell, np.datetime64) for cell in islice(column, 1))


def _index_of(given: Any) -> Any:
    return given.index if hasattr(given, "iloc") else None


def _share_labels(index: Any, other: Any) -> bool:
    """The index 0, 1, 2, ... is no label, unless the other index has some of those numbers too."""
    is_plain = [
        each.dtype.kind == "i" and np.array_equal(each, np.arange(len(each))) for each in (index, other)
    ]
    return not any(is_plain) or (
        not all(is_plain) and index.dtype.kind == other.dtype.kind and index.isin(other).any()
    )


def _rows(given: Any, rows: Array) -> Any:
    if hasattr(given, "iloc"):
        return given.iloc[rows]
    return [given[row] for row in rows] if isinstance(given, list | tuple) else given[rows]


def _in_time_order(stub: Any, count: int, blocks: Any, delay: int) -> tuple[RowLabels, Any]:
    """With the blocks in that order too."""
    index, is_day = _index_of(stub), isinstance(blocks, str)
    if is_day and blocks != "day":
        raise InputError(
            f"blocks must be 'day', a column, a number of rows or a key for each row, not {blocks!r}"
        )
    columns = {str(name): stub[name] for name in stub.columns}
    if index is not None and (
        index.nlevels > 1 or index.name or index.dtype.kind not in "iu" or are_years(index).all()
    ):
        columns |= {
            str(name or f"level {level}"): index.get_level_values(level)
            for level, name in enumerate(index.names)
        }
        if (
            len(columns) == 1
            and index.dtype.kind in "Miu"
            and index.is_monotonic_increasing
            and index.is_unique
            and not is_day
        ):
            columns = {}
    unordered = RowLabels(stub, count)
    if not columns and not is_day:
        return unordered, unordered.aligned(blocks, "the blocks")
    labels = {name: _as_text(cells) for name, cells in columns.items()}
    said = Timing(block_is_day=is_day, block_rows=blocks if isinstance(blocks, int) else None)
    if not is_day and np.ndim(blocks):
        labels["blocks"] = np.asarray(unordered.aligned(blocks, "the blocks")).astype(str).astype(object)
        timing.block_numbers(labels["blocks"], count)  # refuses another length
        said = Timing(block_column="blocks")
    try:
        timeline = Timeline(labels, said, np.arange(1, count + 1))
        for row in np.flatnonzero(timeline.timeless_rows())[:1]:
            raise InputError(f"row {row + 1} has no time, so it is no round; drop it")
        timeline.require_clear()
        order, keys = timeline.order(), timeline.block_keys()
        blocks = blocks if keys is None else keys[order]
        require_known(timeline, order, timing.block_numbers(blocks, len(order)), delay)
    except InputError as error:
        raise InputError(
            f"{error}. From Python, --block and --delay are blocks= and delay=, each series is a call of its own, "
            f"and {_AS_THEY_STAND}"
        ) from None
    return RowLabels(stub, count, None if np.all(np.diff(order) > 0) else order), blocks


def _as_text(column: Any) -> Array:
    if hasattr(column, "astype"):  # pandas keeps the time zone
        return np.array(["" if cell != cell else cell for cell in column.astype(str).tolist()], object)
    return np.array(["" if cell is None else str(cell) for cell in column.to_list()], object)


def _require_forecasts(data: Any, outcomes: Any, labels: RowLabels, allow_wild: bool) -> None:
    cells, names = shapes.cells_and_names(data)
    try:
        cells, observed = (np.asarray(each, float) for each in (cells, shapes.one_column(outcomes)[:, 0]))
    except (TypeError, ValueError, OverflowError):  # whoever reads the cells exactly names the fault
        return
    if (
        allow_wild
        or names is None
        or len(observed) != len(cells)
        or np.isinf(cells).any()
        or np.isinf(observed).any()
    ):
        return
    name = str(getattr(outcomes, "name", None))
    if name in names and np.array_equal(cells[:, names.index(name)], observed, equal_nan=True):
        raise InputError(
            f"column {name!r} is the outcome, so it is no expert; drop it, or give outcomes={name!r}"
        )
    head, remedy = slice(_JUDGED_ROWS), f"drop it, {_AS_GIVEN}"
    columns = dict(enumerate(cells[head].clip(-1e300, 1e300).T))
    for column in find_labels(columns, list(columns), observed[head], names, remedy):
        raise InputError(f"column {names[column]!r} counts or dates the rows, so it is no expert; {remedy}")
    rows = np.arange(1, len(cells) + 1) if labels.order is None else labels.order + 1
    plausibility.require_tame(cells, observed, names, rows, f"make it NaN, {_AS_GIVEN}")
