"""CSV and its relatives."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, TextIO

import chardet
import clevercsv

from regretlab.reference.errors import InputError
from regretlab.tables.layout import lay_out
from regretlab.tables.model import Selection
from regretlab.tables.sheet import Sheet

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 200_000
_SAMPLE_CHARACTERS = 10_000
_SAMPLE_LINES = 50


def open_sheet(file: BinaryIO, selection: Selection, separators: str) -> Sheet:
    encoding = chardet.detect(file.read(_SAMPLE_BYTES), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("this is not text, xlsx, Parquet or .npy")
    file.seek(0)
    text = io.TextIOWrapper(file, encoding)
    lines = text.read(_SAMPLE_CHARACTERS).splitlines(keepends=True)
    sample = "".join(filter(str.strip, lines[:_SAMPLE_LINES]))
    if not sample:
        raise InputError("the table has no rows")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(separators))
    if dialect is None:
        raise InputError("the separator is unclear; save the file with commas or tabs between all cells")
    separator = dialect.delimiter or ","
    text.seek(0)
    return lay_out(_rows(text, separator), selection, partial(_count_lines, text), separator)


def _rows(text: TextIO, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {line} cannot be split into cells ({error}); check its quotes") from None


def _count_lines(text: TextIO) -> int:
    file = text.buffer
    resume = file.tell()
    file.seek(0)
    count = sum(piece.count(b"\n") for piece in iter(partial(file.read, 2**20), b""))
    file.seek(resume)
    return count
