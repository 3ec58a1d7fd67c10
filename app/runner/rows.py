"""A file as batches of rows in floats, under the columns that a run began with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from regretlab import tables
from regretlab.fast.charging import Charging
from regretlab.reference import timing
from regretlab.reference.errors import InputError
from regretlab.reference.shapes import Array
from regretlab.runner.labels import CLOCK_CHANGE, identifying, moment
from regretlab.tables.names import find_column, listed, match_names


class Reading(Protocol):
    """What a file's cells mean. `regretlab.cli.options.InputOptions` is one."""

    @property
    def outcome(self) -> str | None: ...
    @property
    def loss_name(self) -> str | None: ...
    @property
    def gradient(self) -> bool | None: ...
    @property
    def input(self) -> str | None: ...
    @property
    def block(self) -> str | None: ...
    @property
    def block_rows(self) -> int | None: ...
    @property
    def by(self) -> str | None: ...
    def selection(self) -> tables.Selection: ...
    def block_keys(self, labels: dict[str, list[str]], keys: dict[str, str]) -> list[str] | None: ...
    def require_unambiguous(self, outside: Any, names: Sequence[str], lines: Sequence[int], /) -> None: ...


@dataclass(frozen=True)
class Columns:
    experts: tuple[str, ...]
    labels: tuple[str, ...]
    # The labels that tell one row of a series from another.
    identity: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Rows:
    """NaN is a missing cell. Where the loss takes no outcomes, they are all 0."""

    columns: Columns
    cells: Array
    outcomes: Array
    lines: Array
    labels: dict[str, Array]
    block_keys: Array | None
    series: Array | None
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> "Rows":
        return replace(
            self,
            cells=self.cells[rows],
            outcomes=self.outcomes[rows],
            lines=self.lines[rows],
            labels={name: cells[rows] for name, cells in self.labels.items()},
            block_keys=None if self.block_keys is None else self.block_keys[rows],
            series=None if self.series is None else self.series[rows],
        )

    @property
    def scored(self) -> Array:
        return np.asarray(~np.isnan(self.outcomes) & ~np.isnan(self.cells).all(axis=1))

    def by_series(self) -> Iterator[tuple[str, Any]]:
        """Each series' name and the places of its rows. Without --by, the one series is named ""."""
        if self.series is None:
            yield "", slice(None)
            return
        places = defaultdict(list)
        for place, name in enumerate(self.series.tolist()):
            places[name].append(place)
        for name, each in places.items():
            yield name, np.array(each)


def charging_of(reading: Reading) -> Charging:
    return Charging.of(reading.loss_name, reading.outcome is not None, reading.gradient)


def timing_of(reading: Reading) -> str:
    if reading.block is None:
        return "each row's result is known before the next row is predicted"
    if reading.block_rows is not None:
        return f"results arrive {reading.block_rows:,} rows at a time"
    return f"results arrive one {reading.block} at a time"


def price_relatives(prices: Array, before: Array | None) -> Array:
    """Missing where either price is, and in the first row if there are no prices before it."""
    first = np.full(prices.shape[1], np.nan) if before is None else before
    with np.errstate(over="ignore"):
        return np.asarray(prices / np.vstack([first, prices[:-1]]))


def read_rows(
    file: str | Path, reading: Reading, columns: Columns | None = None, identity: Sequence[str] | None = None
) -> Iterator[Rows]:
    """Checked rows. `columns` are those of an earlier file; `identity` overrides the choice of labels."""
    selection, charging = reading.selection(), charging_of(reading)
    timing.block_numbers(reading.block_rows, 0)  # refuses a block of no rows
    if columns:
        selection = replace(selection, known_experts=columns.experts, known_labels=columns.labels)
    for chunk in tables.read_chunks(file, selection):
        series = chunk.labels[chunk.keys[reading.by]] if reading.by else None
        columns = columns or _columns(chunk, reading, identity)
        cells, lines = _in_order(chunk, columns.experts), np.asarray(chunk.lines)
        absent = np.full(len(cells), np.nan if reading.outcome else 0.0)
        outcomes = absent if chunk.outcome is None else chunk.outcome
        reading.require_unambiguous((cells < 0) | (cells > 1), columns.experts, chunk.lines)
        charging.require_domain(cells, outcomes, columns.experts, lines)
        keys = reading.block_keys(chunk.labels, chunk.keys)
        yield Rows(
            columns,
            cells,
            outcomes,
            lines,
            _shown_labels(chunk, columns, only_needed=bool(selection.experts)),
            None if keys is None else np.array(keys, object),
            None if series is None else np.array(series, object),
            (*chunk.notes, *_remarks(chunk, columns, reading)),
        )


def _columns(chunk: tables.Chunk, reading: Reading, identity: Sequence[str] | None) -> Columns:
    names = list(chunk.labels)
    if identity is None:
        by = chunk.keys[reading.by] if reading.by else None
        identity = identifying(chunk.labels, by, may_be_forecasts=bool(reading.selection().experts))
    return Columns(chunk.names, tuple(names), tuple(names[find_column(name, names)] for name in identity))


def _in_order(chunk: tables.Chunk, experts: tuple[str, ...]) -> Array:
    if chunk.names == experts:
        return chunk.cells
    places = match_names(chunk.names, experts)
    if unknown := [name for position, name in enumerate(chunk.names) if position not in places]:
        raise InputError(
            f"the state has no expert {listed(unknown)}; its experts are {listed(experts)}. "
            "Leave the column out, or start a new state with it"
        )
    cells = np.full((len(chunk.cells), len(experts)), np.nan)
    cells[:, list(places.values())] = chunk.cells[:, list(places)]
    return cells


def _shown_labels(chunk: tables.Chunk, columns: Columns, only_needed: bool) -> dict[str, Array]:
    """Under the names they first had. --experts makes a label of every other column, needed or not."""
    places = match_names(list(chunk.labels), columns.labels)
    shown = {}
    for position, (own, cells) in enumerate(chunk.labels.items()):
        name = columns.labels[places[position]] if position in places else own
        if not only_needed or name in columns.identity or own in chunk.keys.values():
            shown[name] = np.array(cells, object)
    if absent := [name for name in columns.identity if name not in shown]:
        raise InputError(f"the state tells rows apart by {listed(absent)}, which this file lacks")
    return shown


def _remarks(chunk: tables.Chunk, columns: Columns, reading: Reading) -> Iterator[str]:
    for name, cells in chunk.labels.items():
        if (
            not reading.by
            and name in columns.identity
            and moment(cells[0]) > moment(cells[-1]) + CLOCK_CHANGE
        ):
            yield f"the dates in {name!r} fall, but rows are learned from the top down; put the oldest first"
    if reading.outcome and chunk.outcome is None:
        yield f"there is no column {reading.outcome!r}, so no row has an outcome"
    if len(chunk.names) < len(columns.experts):
        here = set(match_names(chunk.names, columns.experts).values())
        absent = [name for place, name in enumerate(columns.experts) if place not in here]
        yield f"asleep for want of a column: {listed(absent)}"
