"""Spreadsheets. A cell means the shortest decimal that identifies its stored value."""

from collections.abc import Sequence
from typing import BinaryIO

from python_calamine import CalamineError, CalamineSheet, CellError, SheetVisibleEnum, load_workbook

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.tables.layout import lay_out
from regretlab.tables.model import Selection
from regretlab.tables.names import listed
from regretlab.tables.notation import is_number
from regretlab.tables.sheet import Sheet, quoted


def open_sheet(file: BinaryIO, selection: Selection) -> Sheet:
    try:
        book = load_workbook(file)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: _rows(book.get_sheet_by_name(name, load_merged_cells=False)) for name in visible}
    except CalamineError as error:
        raise InputError(f"this is not a readable spreadsheet: {error}") from None
    numeric = [name for name, rows in sheets.items() if any(any(map(is_number, row)) for _, row in rows)]
    candidates = numeric or [name for name, rows in sheets.items() if rows]
    if not candidates:
        raise InputError("the table has no rows")
    rows = sheets[candidates[0]]
    if any(len(sheets[name]) > len(rows) for name in candidates):
        raise InputError(f"the table could be on any of the sheets {listed(candidates)}; save it on its own")
    notes = (f"only the sheet {quoted(candidates[0])} is read",) if len(book.sheet_names) > 1 else ()
    return lay_out(rows, selection, lambda: len(rows), notes=notes)


def _rows(sheet: CalamineSheet) -> list[tuple[int, list[str]]]:
    if sheet.start is None:
        return []
    limits.require_within(sheet.height * sheet.width, limits.CELLS, "the number of cells")
    rows: Sequence[Sequence[object]] = sheet.to_python(preserve_errors=True)
    return [(line, list(map(_text, row))) for line, row in enumerate(rows, sheet.start[0] + 1)]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return cell.value
    return str(cell)
