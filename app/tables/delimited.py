"""CSV and its relatives."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO, TextIO

import chardet
import clevercsv

from regretlab.reference.errors import InputError
from regretlab.tables.layout import blocks_of, lay_out
from regretlab.tables.model import Selection
from regretlab.tables.sheet import Block, FloatColumns, Sheet

# A few names among numbers are too little text to tell one legacy encoding from another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_SAMPLE_BYTES = 200_000
_SAMPLE_CHARACTERS = 10_000
_SAMPLE_LINES = 50
_STRETCH_CHARACTERS = 2**21


def open_sheet(file: BinaryIO, selection: Selection, separators: str) -> Sheet:
    found = chardet.detect(file.read(_SAMPLE_BYTES), include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    file.seek(0)
    text = io.TextIOWrapper(file, selection.encoding or found["encoding"] or "utf-8")
    splitter = _Splitter(text, _separator(text.read(_SAMPLE_CHARACTERS), separators))
    text.seek(0)
    sheet = lay_out(splitter.rows(), selection, splitter.count_lines, splitter.separator)
    if splitter.separator == " ":  # Arrow would take a run of spaces for empty cells
        return sheet
    return replace(sheet, float_blocks=partial(splitter.float_blocks, sheet.first_line))


def _separator(start: str, separators: str) -> str:
    sample = "".join(filter(str.strip, start.splitlines(keepends=True)[:_SAMPLE_LINES]))
    if not sample:
        raise InputError("the table has no rows")
    try:
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(separators))
    except clevercsv.Error as error:
        raise InputError(f"this is not a readable text table: {error}") from None
    if dialect is None:
        raise InputError("the separator is unclear; save the file with commas or tabs between all cells")
    return dialect.delimiter or ","


class _Splitter:
    """Splits text into rows, and keeps count of its lines."""

    def __init__(self, text: TextIO, separator: str) -> None:
        self.text = text
        self.separator = separator
        self.next_line = 1

    def rows(self, stretch: str = "") -> Iterator[tuple[int, list[str]]]:
        """All remaining rows or, given a stretch already taken from the text, those that begin in it."""
        taken = io.StringIO(stretch).readlines()
        reader = csv.reader(
            chain(taken, self.text), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        start = self.next_line
        try:
            for cells in reader:
                line, self.next_line = self.next_line, start + reader.line_num
                yield line, cells
                if taken and reader.line_num >= len(taken):
                    return
        except csv.Error as error:
            raise InputError(
                f"row {self.next_line} cannot be split into cells ({error}); check its quotes"
            ) from None

    def float_blocks(self, first_line: int, wanted: FloatColumns) -> Iterator[Block]:
        while stretch := self.text.read(_STRETCH_CHARACTERS) + self.text.readline():
            from regretlab.tables.bulk import parse_regular  # a short file shouldn't pay for importing Arrow

            block = parse_regular(stretch, self.next_line, self.separator, wanted)
            if block is None:
                yield from blocks_of(self.rows(stretch), wanted.width, first_line)
            else:
                self.next_line += len(block.lines)
                yield block

    def count_lines(self) -> int:
        file = self.text.buffer
        resume = file.tell()
        file.seek(0)
        count = sum(piece.count(b"\n") for piece in iter(partial(file.read, 2**20), b""))
        file.seek(resume)
        return count
