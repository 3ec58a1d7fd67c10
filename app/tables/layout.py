"""Finding the table in rows of text: titles above it, its header, blank rows and ragged rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_low
from typing import NamedTuple

from regretlab.reference.errors import InputError
from regretlab.reference.tabular.dates import day_of
from regretlab.tables.model import Selection
from regretlab.tables.names import match_name, names_label
from regretlab.tables.notation import is_missing, is_number
from regretlab.tables.sheet import Block, Sheet, block_rows, quoted, require_width

_TOP_ROWS = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


def lay_out(
    numbered: Iterable[tuple[int, list[str]]],
    selection: Selection,
    count_rows: Callable[[], int],
    separator: str | None = None,
    notes: tuple[str, ...] = (),
) -> Sheet:
    rows = iter(numbered)
    top = []
    for line, cells in islice(_not_blank(rows), _TOP_ROWS):
        require_width(len(cells))
        top.append(Row(line, [cell.strip() for cell in cells]))
    if not top:
        raise InputError("the table has no rows")
    titles = _count_titles(top, separator, selection.na)
    if titles:
        notes += (f"the table starts at row {top[titles].line}; the text above it is taken as a title",)
    first, *body = top[titles:]
    if separator == ",":
        _refuse_hidden_separator(body or [first])
    header = None
    if _is_header(first, body, selection):
        header = tuple(first.cells[: _extent(first)])
        if _has_row_numbers(body, len(header)):
            header = ("", *header)
    else:
        body.insert(0, first)
        if separator == ",":
            _refuse_split_decimals(body)
        notes += (f"there is no header, so row {first.line} is the first round",)
    width = len(header or first.cells)
    blocks = blocks_of(chain(body, rows), width, first.line)
    return Sheet(header, blocks, count_rows, separator, notes, first.line)


def blocks_of(numbered: Iterable[tuple[int, list[str]]], width: int, first_line: int) -> Iterator[Block]:
    rows = _not_blank(numbered)
    while True:
        lines: list[int] = []
        flat: list[str] = []
        for line, cells in islice(rows, block_rows(width)):
            if len(cells) != width:
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise _ragged(Row(line, cells), first_line, width)
                cells = cells[:width]
            lines.append(line)
            flat += cells
        if not lines:
            return
        yield Block(lines, [flat[column::width] for column in range(width)])


def _not_blank(rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    return (row for row in rows if any(map(str.strip, row[1])))


def _ragged(row: Row, first_line: int, width: int) -> InputError:
    count = len(row.cells)
    return InputError(
        f"row {row.line} has {count} cell{'s' * (count != 1)}, but row {first_line} has {width}; "
        "every row needs one cell a column, which may be empty"
    )


def _extent(row: Row) -> int:
    return max(position for position, cell in enumerate(row.cells, 1) if cell)


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell]


def _is_word(cell: str, na: Sequence[str]) -> bool:
    return not (is_missing(cell, na) or is_number(cell) or day_of(cell))


def _count_titles(top: list[Row], separator: str | None, na: Sequence[str]) -> int:
    """Titles begin with words, and are narrower than the header that follows them."""
    usual = median_low(len(_filled(row)) for row in top[len(top) // 2 :])
    widest_title = 0
    for position, row in enumerate(top):
        cells = _filled(row)
        words = [cell for cell in cells if _is_word(cell, na)]
        unnamed_index = not row.cells[0]
        remark = cells[0].startswith("#") and position + 1 < len(top)
        if remark and not any(map(is_number, top[position + 1].cells)):
            continue
        mostly_words = 2 * len(words) > len(cells)
        if mostly_words and len(cells) > widest_title and len(cells) + unnamed_index >= max(usual, 2):
            return position
        if not _is_word(cells[0], na) or (len(cells) >= usual and not mostly_words):
            break
        widest_title = max(widest_title, len(cells))
    else:
        return 0
    # No header as wide as the data was found, and only a lone text can be told from one that is too short.
    if widest_title != 1:
        return 0
    if usual == 1:
        return position - 1
    could_be_one_number = usual == 2 and separator in (",", " ") and "." not in row.cells[0]
    return 0 if could_be_one_number else position


def _is_header(first: Row, body: list[Row], selection: Selection) -> bool:
    words = [position for position, cell in enumerate(first.cells) if _is_word(cell, selection.na)]
    numbers = [cell for cell in first.cells if is_number(cell)]
    if not numbers:
        return bool(words) and not any(map(day_of, first.cells))

    def below(position: int) -> list[str]:
        return [row.cells[position] for row in body if position < len(row.cells)]

    if _counts(numbers, start=0) and body:  # pandas' own column names
        decimals = all("." in "".join(row.cells) for row in body)
        indexed = all(map(day_of, below(0))) or (_counts(below(0), start=0) and (decimals or len(body) > 2))
        if indexed and not first.cells[0]:
            return True
        if len(numbers) > 2 and not words and decimals:
            raise InputError(
                f"row {first.line} counts 0, 1, 2, so it could be column names or the first round; "
                "add a header of names in its place or above it"
            )
    asked = (selection.outcome, *selection.experts, *selection.keys, *selection.known_experts)
    named = [name for name in asked if name]
    if any(match_name(name, first.cells) in words for name in named):
        return True
    if any(names_label(first.cells[j]) or all(map(day_of, below(j) or [""])) for j in words):
        return True
    over_numbers = [position for position in words if any(map(is_number, below(position)))]
    if len(over_numbers) > len(numbers) or (not body and len(words) > len(numbers)):
        return True
    if over_numbers:
        raise InputError(
            f"row {first.line}, column {over_numbers[0] + 1}: {quoted(first.cells[over_numbers[0]])} is not "
            f"a number, but {quoted(numbers[0])} beside it is, so the row could be a header or a round; "
            "correct the cell, give it to --na, or give every column a name that is not a number"
        )
    return False


def _refuse_hidden_separator(body: list[Row]) -> None:
    """Commas in the names can make 0,5;0,25 split evenly into 0, 5;0 and 25."""
    joined = [row for row in body if any(re.fullmatch(r"\d+[;\t]-?\d+", cell) for cell in row.cells[1:-1])]
    if 2 * len(joined) > len(body):
        raise InputError(
            f"row {joined[0].line} has commas that could be separators or decimal marks; "
            "use decimal points, or take the commas out of the header"
        )


def _refuse_split_decimals(body: list[Row]) -> None:
    """With no header to count the columns, only a leading zero gives 0,05 away as one number."""
    if all(re.fullmatch(r"-?\d+,\d+(,-?\d+,\d+)*", ",".join(row.cells)) for row in body):
        for row in body:
            if any(len(cell) > 1 and cell.startswith("0") for cell in row.cells[1::2]):
                raise InputError(
                    f"row {row.line} seems to have a decimal comma, but commas also separate the cells; "
                    "use decimal points, or add a header"
                )


def _has_row_numbers(body: list[Row], named: int) -> bool:
    """R's write.table numbers the rows, and gives that column no cell in the header."""
    numbered = _counts([row.cells[0] for row in body], start=1)
    return numbered and len(body) > 2 and all(_extent(row) == named + 1 for row in body)


def _counts(cells: list[str], start: int) -> bool:
    return all(cell == str(count) for count, cell in enumerate(cells, start))
