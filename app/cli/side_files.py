"""The small files beside an audit's table: a comparator, a discount's weights, and a log of weights."""

from typing import Any

import numpy as np

from regretlab import tables
from regretlab.cli.series import Series
from regretlab.reference.errors import InputError
from regretlab.reference.exact import ratio
from regretlab.reference.limits import LimitError
from regretlab.reference.table import Table
from regretlab.verify.logs import WeightLog


def comparator(file: str, experts: tuple[str, ...]) -> list[str] | Table:
    """A path, whose last column holds experts' names, or else a table of masses."""
    header, rows = tables.read_text(file)
    last = [row[-1] for row in rows]
    if not _is_number(last[-1]) or (len(rows[0]) == 1 and set(last) <= set(experts)):
        return last if header or last[0] in experts else last[1:]  # the first may be a heading
    named = tuple(name for name in header or () if name in experts)
    data = tables.read(file, tables.Selection(experts=named if len(named) == len(experts) else ()))
    return data.cells


def discount(text: str) -> Any:
    """A rate, or the last column of a file."""
    if _is_number(text):
        return text
    return [row[-1] for row in tables.read_text(text)[1]]


def weight_log(file: str, series: Series) -> WeightLog:
    header, rows = tables.read_text(file)
    cells = np.array(
        [[cell if cell.lower() not in ("", "na", "nan") else None for cell in row] for row in rows], object
    )
    if series.name is not None:
        if len(cells) != series.table_rows:
            raise InputError(
                f"with --by, {file} needs a row for each of the table's {series.table_rows} rows"
            )
        cells = cells[series.rows]
    return WeightLog.of(cells, series.problem, header)


def _is_number(text: str) -> bool:
    try:
        ratio(text)
    except InputError as error:
        return isinstance(error, LimitError)  # whoever reads it will name the limit
    return True
