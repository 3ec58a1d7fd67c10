"""The three ways to read a file: whole and exact, streamed as floats, or as text."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.tables.dates import day_of
from regretlab.tables.model import Chunk, Dataset, Selection
from regretlab.tables.notation import Notation, is_number
from regretlab.tables.numbers import exact_table
from regretlab.tables.roles import Roles, assign_roles
from regretlab.tables.sheet import Block, FloatColumns, Sheet, as_text, cell_error, quoted
from regretlab.tables.sources import SEPARATORS, opened

_EVERYTHING = Selection()
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg):?", re.IGNORECASE)


def read(source: str | Path, selection: Selection = _EVERYTHING) -> Dataset:
    """Read a whole file exactly. The source `-` is standard input."""
    experts, outcomes = [], []
    lines: list[int] = []
    with opened(source, selection) as sheet:
        head = _first_block(sheet)
        roles = assign_roles(sheet, head, selection)
        _require_room(sheet.count_rows() - sheet.first_line, roles)
        labels: dict[str, list[str]] = {name: [] for name in roles.labels}
        for block, block_labels in _with_labels(head, sheet.blocks, roles):
            lines += block.lines
            _require_room(len(lines), roles)
            experts.append([column.ratios(block) for column in roles.experts])
            if roles.outcome:
                outcomes.append([roles.outcome.ratios(block)])
            for name, cells in block_labels.items():
                labels[name] += cells
    outcome = exact_table(outcomes, [roles.outcome.name]) if roles.outcome else None
    return Dataset(exact_table(experts, roles.names), outcome, labels, roles.keys, lines, roles.notes)


def read_chunks(source: str | Path, selection: Selection = _EVERYTHING) -> Iterator[Chunk]:
    """Stream a file as float64, with the decisions and errors of `read` but no limit on its length."""
    with opened(source, selection) as sheet:
        head = _first_block(sheet)
        roles = assign_roles(sheet, head, selection)
        for block, labels in _with_labels(head, _float_blocks(sheet, roles, len(head.columns)), roles):
            yield Chunk(
                cells=np.stack([column.floats(block) for column in roles.experts], axis=1),
                names=roles.names,
                outcome=roles.outcome.floats(block) if roles.outcome else None,
                labels=labels,
                keys=roles.keys,
                lines=block.lines,
                notes=roles.notes,
            )


def read_text(source: str | Path) -> tuple[tuple[str, ...] | None, list[list[str]]]:
    """The header, if one stands out, and the rows of a small file, with each number's printed digits kept."""
    with opened(source, _EVERYTHING, SEPARATORS) as sheet:  # a space may be part of an expert's name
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


def _with_labels(
    head: Block, rest: Iterator[Block], roles: Roles
) -> Iterator[tuple[Block, dict[str, list[str]]]]:
    """Each block with its labels, provided that it bears out what the first block showed."""
    for block, following in pairwise(chain([head], rest, [None])):
        assert block is not None
        labels = {name: as_text(block.columns[position]) for name, position in roles.labels.items()}
        for position in roles.blank:
            for line, cell in zip(block.lines, as_text(block.columns[position]), strict=True):
                if cell:
                    raise cell_error(line, f"column{position + 1}", "it has no name; give it one")
        for name in roles.wordy:
            _refuse_numbers(name, labels[name], block, roles.notation.na)
        if following is None:
            _refuse_summary_row(labels, roles, block)
        yield block, labels


def _refuse_numbers(name: str, cells: list[str], block: Block, na: tuple[str, ...]) -> None:
    number = next((cell for cell in dict.fromkeys(cells) if cell not in na and is_number(cell)), None)
    if number is not None:
        raise cell_error(
            block.lines[cells.index(number)],
            name,
            f"{quoted(number)} is a number in a column that began as text; name the experts in --experts, "
            "and give that text to --na if it means a missing value",
        )


def _refuse_summary_row(labels: dict[str, list[str]], roles: Roles, block: Block) -> None:
    for name, cells in labels.items():
        if _SUMMARY.fullmatch(cells[-1]) and cells.count(cells[-1]) == 1 and name not in roles.keys.values():
            raise cell_error(
                block.lines[-1], name, f"{quoted(cells[-1])} marks a summary row; delete the row"
            )
