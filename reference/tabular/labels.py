"""The columns that label a table's rows, and which of them tell one row from another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular import counters, dates

# Columns of text by name. Each is an array of objects.
Labels = Mapping[str, Array]
_SAMPLE = 200
_WITHIN_A_DAY = ("hour", "minute")


@dataclass(frozen=True)
class Timing:
    """What the user said about the rows, and what earlier rows settled. Columns have the table's own names."""

    by: tuple[str, ...] = ()
    # A block is so many rows, or a day, or a run of one value in a column.
    block_rows: int | None = None
    block_is_day: bool = False
    block_column: str | None = None
    # The columns that identify a row within its series. None leaves the choice to `identity_of`.
    identity: tuple[str, ...] | None = None
    # The ways to read 01/02/03 that nothing has ruled out.
    orders: tuple[str, ...] = dates.ORDERS
    # Those of its columns that have held dates or clock times so far, and must go on doing so.
    dated: tuple[str, ...] | None = None
    clocks: tuple[str, ...] = ()

    @property
    def has_block_keys(self) -> bool:
        return self.block_is_day or self.block_column is not None

    @property
    def has_blocks(self) -> bool:
        return self.has_block_keys or (self.block_rows or 1) > 1


def sample_of(cells: Array) -> list[str]:
    return [*cells[:: len(cells) // _SAMPLE + 1].tolist(), *cells[-1:].tolist() * (len(cells) > _SAMPLE)]


def holds(test: Callable[[str], bool], cells: Array) -> bool:
    """Whether most of a column passes a test, as far as a sample shows."""
    sample = sample_of(cells)
    return 2 * sum(map(test, sample)) >= len(sample) > 0


def holds_dates(cells: Array) -> bool:
    """2024-13 among such cells is no slip: they are weeks, or seasons."""
    return holds(dates.is_date, cells) and all(
        map(dates.is_date, filter(dates.is_like_period, sample_of(cells)))
    )


def numbers_in(cells: Array) -> Array | None:
    """With NaN for an empty cell. None for a column of text."""
    is_empty = cells == ""
    try:
        values = np.where(is_empty, "nan", cells).astype(float)
    except ValueError:
        return None
    return None if 2 * is_empty.sum() > len(cells) or np.isinf(values).any() else values


def codes_of(*columns: Array) -> Array:
    """The same whole number for equal rows. Numbers keep their order."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        if column.dtype == object:
            seen: dict[Any, int] = {}
            column = np.array([seen.setdefault(cell, len(seen)) for cell in column.tolist()], int)
        own = np.unique(column, return_inverse=True)[1]
        codes = np.unique(codes * (len(own) + 1) + own, return_inverse=True)[1] if codes.any() else own
    return codes


def identity_of(labels: Labels, timing: Timing) -> tuple[str, ...]:
    """The dates with their time of day; else the counters; else a column of distinct text."""
    free = {name: cells for name, cells in labels.items() if name not in timing.by}
    numeric = {name: values for name, cells in free.items() if (values := numbers_in(cells)) is not None}
    counting = [name for name, values in numeric.items() if is_counter(name, values)]
    text = [name for name in free if name not in numeric]

    def is_distinct(*names: str) -> bool:
        codes = codes_of(*(labels[name] for name in (*timing.by, *names)))
        return bool(codes.max() == len(codes) - 1)

    if dated := [name for name, cells in free.items() if holds_dates(cells)]:
        # A month beside the day says nothing more.
        found = [name for name in dated if not holds(dates.is_like_period, free[name])] or dated
        found += [name for name in text if holds(dates.is_time_of_day, free[name])]
        found += [name for unit in _WITHIN_A_DAY for name in numeric if name.lower() == unit]
        if timing.has_block_keys and not is_distinct(*found):
            found += [name for name in (*text, *counting) if is_distinct(*found, name)][:1]
        return tuple(found)
    return tuple(counting or [name for name in text if is_distinct(name)][:1])


def is_counter(name: str, values: Array) -> bool:
    present = values[np.isfinite(values)]
    return len(present) > 0 and (counters.names_counter(name) or counters.counts(present))


def as_calendar(parts: list[Array], names: list[str]) -> list[Array] | None:
    """Columns of numbers, the most significant first, if they are a serial date or a year and its divisions."""
    if not parts or any(part.dtype == object for part in parts):
        return None
    if len(parts) == 1:
        is_serial = np.fmin.reduce(parts[0]) >= counters.LEAST_DATE and not counters.names_identifier(
            names[0]
        )
        return parts if is_serial else None
    years = [place for place, part in enumerate(parts) if np.all(counters.are_years(part) | np.isnan(part))]
    if len(years) != 1:
        return None
    before, after = parts[: years[0]], parts[years[0] + 1 :]
    rest = [*before[::-1], *after]
    months = sorted(rest[:2], key=lambda part: np.fmax.reduce(part) > 12)
    return [
        parts[years[0]],
        *(months if len(rest) > 1 and np.fmax.reduce(months[1]) <= 31 else rest[:2]),
        *rest[2:],
    ]
