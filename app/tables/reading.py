"""The three ways to read a file: whole and exact, streamed as floats, or as text."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.reference.problems.table import Table
from regretlab.reference.tabular.dates import day_of
from regretlab.reference.tabular.labels import Labels
from regretlab.tables.model import Chunk, Dataset, Selection
from regretlab.tables.names import series_name
from regretlab.tables.notation import Notation, is_number
from regretlab.tables.numbers import exact_table
from regretlab.tables.ordering import Piece, arranged, in_order, require_no_total
from regretlab.tables.roles import Roles, assign_roles
from regretlab.tables.sheet import Block, FloatColumns, Sheet, as_text, cell_error, quoted
from regretlab.tables.sources import SEPARATORS, Source, opened

_EVERYTHING = Selection()


def read(source: Source, selection: Selection = _EVERYTHING) -> Dataset:
    """Read a whole file exactly. The source `-` is standard input."""
    experts, outcomes, pieces, rows = [], [], [], 0
    with opened(source, selection) as sheet:
        head = _first_block(sheet)
        roles = assign_roles(sheet, head, selection)
        _require_room(sheet.count_rows() - sheet.first_line, roles)
        for block in chain([head], sheet.blocks):
            _require_room(rows := rows + len(block.lines), roles)
            pieces.append(Piece(_labels(block, roles), np.array(block.lines), np.empty(0)))
            experts.append([column.ratios(block) for column in roles.experts])
            if roles.outcome:
                outcomes.append([roles.outcome.ratios(block)])
    labels, lines, _ = Piece.joined(pieces)
    timeline, order, remarks = arranged(labels, lines, roles.timing)
    tables = [
        exact_table(experts, roles.names),
        *([exact_table(outcomes, [roles.outcome.name])] if roles.outcome else []),
    ]
    sums, last = (
        np.concatenate([_column_sums(each.rows(part)) for each in tables])
        for part in (slice(-1), slice(-1, None))
    )
    require_no_total(timeline, roles.timing, sums, last, rows - 1)
    cells, *outcome = (table.rows(order) for table in tables)
    return Dataset(timeline, (*roles.notes, *remarks), cells, next(iter(outcome), None))


def read_chunks(source: Source, selection: Selection = _EVERYTHING) -> Iterator[Chunk]:
    """Stream a file as float64, with the decisions and errors of `read` but no limit on its length."""
    with opened(source, selection) as sheet:
        head = _first_block(sheet)
        roles = assign_roles(sheet, head, selection)
        columns = [*roles.experts, *filter(None, [roles.outcome])]
        pieces = (
            Piece(
                _labels(block, roles),
                np.array(block.lines),
                np.stack([each.floats(block) for each in columns], axis=1),
            )
            for block in chain([head], _float_blocks(sheet, roles, len(head.columns)))
        )
        yield from in_order(pieces, roles.timing, roles.names, roles.notes)


def _column_sums(table: Table) -> np.ndarray:
    largest = table.denominator * 10**300
    return np.array(
        [
            max(-largest, min(sum(column.tolist()), largest)) / table.denominator
            for column in table.numerators.T
        ]
    )


def read_text(source: Source, encoding: str | None = None) -> tuple[tuple[str, ...] | None, list[list[str]]]:
    """The header, if one stands out, and the rows of a small file, with each number's printed digits kept."""
    with opened(
        source, replace(_EVERYTHING, encoding=encoding), SEPARATORS
    ) as sheet:  # a space may be part of an expert's name
        limits.require_within(sheet.count_rows(), limits.CELLS, "the number of rows")
        blocks = list(sheet.blocks)
    rows = [list(row) for block in blocks for row in zip(*map(as_text, block.columns), strict=True)]
    if sheet.header and not any(is_number(cell) or day_of(cell) for row in rows for cell in row):
        return None, [list(sheet.header), *rows]
    numbers = {j: list(filter(is_number, column)) for j, column in enumerate(zip(*rows, strict=True))}
    notation = Notation.of(numbers, sheet.separator, ())
    for line, row in zip(chain.from_iterable(block.lines for block in blocks), rows, strict=True):
        for j, cell in enumerate(row):
            try:
                row[j] = notation.plain(cell) if is_number(cell) else cell
            except InputError as error:
                raise cell_error(line, sheet.header[j] if sheet.header else str(j + 1), str(error)) from None
    return sheet.header, rows


def _require_room(rounds: int, roles: Roles) -> None:
    limits.require_within(rounds * len(roles.experts), limits.CELLS, "the number of cells")


def _first_block(sheet: Sheet) -> Block:
    head = next(sheet.blocks, None)
    if head is None:
        raise InputError("the table has no rows")
    return head


def _float_blocks(sheet: Sheet, roles: Roles, width: int) -> Iterator[Block]:
    notation = roles.notation
    if sheet.float_blocks is None or notation.doubtful or notation.sentinels:
        return sheet.blocks
    positions = frozenset(column.position for column in (*roles.experts, roles.outcome) if column)
    return sheet.float_blocks(FloatColumns(width, positions, notation.mark, notation.usual_missing))


def _labels(block: Block, roles: Roles) -> Labels:
    """Provided that the block bears out what the first one showed."""
    labels = {name: as_text(block.columns[position]) for name, position in roles.labels.items()}
    for position in roles.blank:
        for line, cell in zip(block.lines, as_text(block.columns[position]), strict=True):
            if cell:
                raise cell_error(line, f"column{position + 1}", "it has no name; give it one")
    for name in roles.wordy:
        _refuse_numbers(name, labels[name], block, roles.notation.na)
    for name in roles.timing.by:
        labels[name] = list(map(series_name, labels[name]))
    return {name: np.array(cells, object) for name, cells in labels.items()}


def _refuse_numbers(name: str, cells: list[str], block: Block, na: tuple[str, ...]) -> None:
    number = next((cell for cell in dict.fromkeys(cells) if cell not in na and is_number(cell)), None)
    if number is not None:
        raise cell_error(
            block.lines[cells.index(number)],
            name,
            f"{quoted(number)} is a number in a column that began as text; name the experts in --experts, "
            "and give that text to --na if it means a missing value",
        )
