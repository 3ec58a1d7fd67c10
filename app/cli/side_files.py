"""The small files beside an audit's table: a comparator, a discount's weights, and a log of weights."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import Any

import numpy as np

from regretlab import tables
from regretlab.cli.series import Series
from regretlab.reference.dates import DAY, is_date
from regretlab.reference.errors import InputError
from regretlab.reference.exact import ratio
from regretlab.reference.labels import Timing, codes_of, holds
from regretlab.reference.limits import LimitError
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table
from regretlab.reference.timeline import Timeline
from regretlab.tables.names import series_name
from regretlab.verify.logs import WeightLog

# `tables.read_text`, or a cache of it.
Reader = Callable[[str], tuple[tuple[str, ...] | None, list[list[str]]]]


def comparator(file: str, series: Series, read: Reader) -> list[str] | Table:
    """A path, as a column of experts' names, or else a table of masses."""
    experts = series.problem.cells.names
    header, rows = _matched(file, series, series.problem.first_scored_rows, read)
    columns = [_spelled_as(experts, column) for column in zip(*rows, strict=True)]
    for names in columns:
        if names[-1] in experts and (len(columns) == 1 or not _is_number(names[-1])):
            return list(dropwhile(lambda name: name not in experts, names))  # headings may come first
    if not any(_is_number(column[-1]) for column in columns):
        raise InputError(f"{file}: {rows[-1][-1]!r} is not among the experts: {', '.join(experts)}")
    if header is None:
        return Table.of(rows)
    names = _spelled_as(experts, header)
    # Unless every expert has its column, any other column of numbers may be one that is misspelled.
    complete = set(experts) <= set(names)
    masses = [
        j for j, name in enumerate(names) if name in experts or (not complete and _is_number(columns[j][-1]))
    ]
    return Table.of([[row[j] for j in masses] for row in rows], [names[j] for j in masses])


def discount(text: str, series: Series, read: Reader) -> Any:
    """A rate, or a file's last column of numbers."""
    if _is_number(text):
        return text
    columns = list(zip(*_matched(text, series, series.problem.first_scored_rows, read)[1], strict=True))
    return next((column for column in reversed(columns) if any(map(_is_number, column))), columns[-1])


def _spelled_as(experts: tuple[str, ...], names: Sequence[str]) -> tuple[str, ...]:
    """A name that differs from one expert's only in case is that expert's."""
    places = {name: tables.match_name(name, experts) for name in set(names) if not _is_number(name)}
    return tuple(name if (place := places.get(name)) is None else experts[place] for name in names)


def weight_log(file: str, series: Series, read: Reader) -> WeightLog:
    header, rows = _matched(file, series, None, read)
    cells = np.array(
        [[cell if cell.lower() not in ("", "na", "nan") else None for cell in row] for row in rows], object
    )
    return WeightLog.of(cells, series.problem, header and _spelled_as(series.problem.cells.names, header))


def _matched(
    file: str, series: Series, rounds: Array | None, read: Reader
) -> tuple[tuple[str, ...] | None, list[list[str]]]:
    """The file's rows for the series' rows or, given the first of each, for its rounds. Labels are taken out."""
    (header, rows), table = read(file), series.timeline
    names = tuple(
        name or f"column{j + 1}" for j, name in enumerate(header or [""] * len(next(iter(rows), ())))
    )
    columns = dict(zip(names, np.array(rows, object).T, strict=False))
    dated = [
        name for name, cells in columns.items() if holds(is_date, cells) and not holds(_is_fraction, cells)
    ]
    own = {
        name: names[place]
        for name in (*table.identity, *table.timing.by)
        if (place := tables.match_name(name, names)) is not None and header
    }
    if table.date_column and table.date_column not in own and dated:
        own[table.date_column] = dated[0]
    may_be_renamed = len(table.identity) == 1 < len(names) and table.identity[0] not in own
    if may_be_renamed and set(table.labels[table.identity[0]][series.rows]) <= set(columns[names[0]]):
        own[table.identity[0]] = names[0]
    if not own.keys() & set(table.identity):
        if dated and np.any(
            np.diff(Timeline(columns, Timing(identity=(dated[0],)), np.arange(len(rows))).order()) < 0
        ):
            raise InputError(
                f"{file} is not in time order, and the table has no dates to match it by; sort it"
            )
        return header, _by_position(file, rows, series, rounds is None)
    wanted = series.rows if rounds is None else series.rows[rounds]
    places = _by_label(
        file,
        table.rows(wanted),
        {name: columns[theirs] for name, theirs in own.items()},
        rounds is None and series.name is None,
    )
    kept = [j for j, name in enumerate(names) if name not in own.values()]
    return header and tuple(names[j] for j in kept), [[rows[place][j] for j in kept] for place in places]


def _by_position(file: str, rows: list[list[str]], series: Series, is_by_row: bool) -> list[list[str]]:
    lines = series.timeline.lines
    if np.any(np.diff(lines) < 0):
        raise InputError(
            f"the table was put in time order, so the rows of {file} could be in either order; "
            f"give it the column {series.timeline.identity[0]!r}"
        )
    if series.name is None or not is_by_row:
        return rows
    if len(rows) != len(lines):
        raise InputError(f"with --by, {file} needs a row for each of the table's {len(lines)} rows")
    return [rows[place] for place in series.rows]


def _by_label(file: str, wanted: Timeline, labels: dict[str, Array], may_end_later: bool) -> list[int]:
    """Rows that share their labels are matched in their order."""
    count, identity = len(wanted.lines), tuple(name for name in wanted.identity if name in labels)
    both = {
        name: np.append(
            wanted.labels[name], [*map(series_name, cells)] if name in wanted.timing.by else cells
        )
        for name, cells in labels.items()
    }
    said = Timing(
        tuple(name for name in wanted.timing.by if name in labels),
        identity=identity,
        orders=wanted.timing.orders,
    )
    lines = np.append(wanted.lines, np.arange(len(both[identity[0]]) - count) + 2)
    timeline = Timeline(both, said, lines)
    is_by_day = (
        wanted.timing.block_is_day
        and timeline.times is not None
        and not np.any(timeline.times[count:] % DAY > 0)
    )
    keys = codes_of(
        timeline.series, timeline.days if is_by_day and timeline.days is not None else timeline.keys
    ).tolist()
    waiting = defaultdict(deque)  # type: ignore[var-annotated]
    for place, key in enumerate(keys[count:]):
        waiting[key].append(place)
    places = []
    for row, key in enumerate(keys[:count]):
        if not waiting[key]:
            raise InputError(
                f"{file} has no row for {timeline.shown(row)}, which is row {lines[row]} of the table"
            )
        places.append(waiting[key].popleft())
    if twice := [
        row
        for row, key in enumerate(keys[:count])
        if waiting[key] and wanted.timing.block_rows is None and not wanted.timing.has_block_keys
    ]:
        raise InputError(f"{file} has more rows than the table for {timeline.shown(twice[0])}")
    left = [place for group in waiting.values() for place in group]
    # The weights after the last row.
    return (
        places + left
        if may_end_later and left == [len(places)] and timeline.keys[-1] > timeline.keys[count - 1]
        else places
    )


def _is_fraction(text: str) -> bool:
    return text.count("/") == 1 and _is_number(text)


def _is_number(text: str) -> bool:
    try:
        ratio(text)
    except InputError as error:
        return isinstance(error, LimitError)  # whoever reads it will name the limit
    return True
