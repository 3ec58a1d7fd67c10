"""A file, read exactly, as one problem for each of its series."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from regretlab import tables
from regretlab.cli.options import Cells, InputOptions
from regretlab.cli.terminal import complain
from regretlab.reference.portfolios import relatives
from regretlab.reference.problem import Problem


@dataclass(frozen=True)
class Series:
    file: str
    # The value of the --by column, if there is one.
    name: str | None
    problem: Problem
    # The places of its rows in the file's table, and how many rows that has.
    rows: list[int]
    table_rows: int


def read_series(file: str, options: InputOptions, digits: int) -> Iterator[Series]:
    data = tables.read(file, options.selection())
    for note in data.notes:
        complain(note)
    cells = data.cells
    outside = (cells.numerators < 0) | (cells.numerators > cells.denominator)
    options.require_unambiguous(outside, cells.names, data.lines)
    keys = options.block_keys(data.labels, data.keys)
    groups: dict[str | None, list[int]] = defaultdict(list)
    for row, name in enumerate(data.labels[data.keys[options.by]] if options.by else [None] * cells.rounds):
        groups[name].append(row)
    for name, rows in groups.items():
        table, lines = cells.rows(rows), [data.lines[row] for row in rows]
        if options.input == Cells.PRICES:
            table, rows, lines = relatives(table, digits, lines), rows[1:], lines[1:]
        blocks: Any = options.block_rows if keys is None else [keys[row] for row in rows]
        outcomes = data.outcome and data.outcome.rows(rows)
        problem = Problem.of(
            table,
            outcomes,
            loss=options.loss_name,
            gradient=options.gradient,
            blocks=blocks,
            digits=digits,
            rows=lines,
        )
        yield Series(file, name, problem, rows, cells.rounds)
