"""The small files beside an audit's table: a comparator, a discount's weights, and a log of weights."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

import numpy as np

from regretlab import tables
from regretlab.cli.series import FileSeries
from regretlab.cli.side_labels import Reader, matched
from regretlab.reference.arithmetic.exact import ratio
from regretlab.reference.errors import InputError
from regretlab.reference.limits import LimitError
from regretlab.reference.problems.table import Table
from regretlab.verify.audits.logs import WeightLog


def comparator(file: str, series: FileSeries, read: Reader) -> list[str] | Table:
    """A path, as a column of experts' names, or else a table of masses."""
    experts = series.problem.cells.names
    header, rows = matched(file, series, series.problem.first_scored_rows, read)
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


def discount(text: str, series: FileSeries, read: Reader) -> Any:
    """A rate, or a file's last column of numbers."""
    if _is_number(text):
        return text
    columns = list(zip(*matched(text, series, series.problem.first_scored_rows, read)[1], strict=True))
    return next((column for column in reversed(columns) if any(map(_is_number, column))), columns[-1])


def _spelled_as(experts: tuple[str, ...], names: Sequence[str]) -> tuple[str, ...]:
    """A name that differs from one expert's only in case is that expert's."""
    places = {name: tables.match_name(name, experts) for name in set(names) if not _is_number(name)}
    return tuple(name if (place := places.get(name)) is None else experts[place] for name in names)


def weight_log(file: str, series: FileSeries, read: Reader) -> WeightLog:
    header, rows = matched(file, series, None, read)
    cells = np.array(
        [[cell if cell.lower() not in ("", "na", "nan") else None for cell in row] for row in rows], object
    )
    return WeightLog.of(cells, series.problem, header and _spelled_as(series.problem.cells.names, header))


def _is_number(text: str) -> bool:
    try:
        ratio(text)
    except InputError as error:
        return isinstance(error, LimitError)  # whoever reads it will name the limit
    return True
