"""Matching the rows of a side file to those of the audited table."""

from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np

from regretlab import tables
from regretlab.cli.series import FileSeries
from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.dates import DAY, is_date
from regretlab.reference.tabular.labels import Timing, codes_of, holds
from regretlab.reference.tabular.timeline import Timeline
from regretlab.tables.names import series_name
from regretlab.tables.notation import is_number

# `tables.read_text`, or a cache of it.
Reader = Callable[[str], tuple[tuple[str, ...] | None, list[list[str]]]]


def matched(
    file: str, series: FileSeries, rounds: Array | None, read: Reader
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


def _by_position(file: str, rows: list[list[str]], series: FileSeries, is_by_row: bool) -> list[list[str]]:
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
    waiting: dict[int, deque[int]] = defaultdict(deque)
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
    return text.count("/") == 1 and is_number(text)
