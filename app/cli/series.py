"""A file, read exactly, as one problem for each of its series."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regretlab import tables
from regretlab.cli.options import Cells, InputOptions
from regretlab.cli.terminal import complain
from regretlab.reference.problems import rounds
from regretlab.reference.problems.portfolios import relatives
from regretlab.reference.problems.problem import Problem
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.horizons import require_known
from regretlab.reference.tabular.timeline import Timeline


@dataclass(frozen=True, eq=False)
class FileSeries:
    file: str
    # What the --by columns call it, if there are any.
    name: str | None
    problem: Problem
    # The whole table's rows, and the places among them of the problem's.
    timeline: Timeline
    rows: Array
    # The lines of the file that it was made from, in order.
    lines: Array


def read_series(file: str, options: InputOptions, digits: int) -> Iterator[FileSeries]:
    data = tables.read(file, options.selection())
    timeline, cells = data.timeline, data.cells
    for note in data.notes:
        complain(note)
    options.require_losses(cells.numerators, cells.denominator, cells.names, data.lines, True)
    keys = timeline.block_keys()
    for name, rows in timeline.by_series():
        table, lines = cells.rows(rows), data.lines[rows]
        if options.input == Cells.PRICES:
            table, rows = relatives(table, digits, lines.tolist()), rows[1:]
        blocks = rounds.block_numbers(options.block_rows if keys is None else keys[rows], len(rows))
        require_known(timeline, rows, blocks, options.ahead)
        outcomes = data.outcome and data.outcome.rows(rows)
        if outcomes:
            options.require_tame(table.rough(), outcomes.rough()[:, 0], cells.names, lines)
        problem = Problem.of(
            table,
            outcomes,
            loss=options.loss_name,
            gradient=options.gradient,
            blocks=blocks,
            delay=options.ahead,
            digits=digits,
            rows=data.lines[rows].tolist(),
        )
        yield FileSeries(file, name if options.by else None, problem, timeline, np.asarray(rows), lines)
