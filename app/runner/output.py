"""A run's rows as CSV. Numbers read back exactly, and a spreadsheet takes no label for a formula."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from regretlab.reference.problems.shapes import Array
from regretlab.reference.support.wording import printable
from regretlab.runner.results import Played

_FORMULA = re.compile(r"(?![-+]?[\d.]+(?:[eE][-+]?\d+)?\Z)\s*[-+=@]|[\t\r]")
# Semicolons and tabs too, since a spreadsheet may split at them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_NOT_PLAIN = re.compile(r'[",;\t\r\n]|\0\s*[-+=@]')


@dataclass
class CsvWriter:
    """An observer of a run. On a terminal, characters that would steer it are spelled out."""

    write: Callable[[bytes], object]
    to_terminal: bool = False
    started: bool = False

    def __call__(self, rows: Played) -> None:
        names, numbers = [*rows.labels, *rows.experts], list(rows.weights.T)
        if rows.predictions is not None:
            prediction = "prediction"
            while prediction in names:
                prediction = f"combined_{prediction}"
            names.insert(len(rows.labels), prediction)
            numbers.insert(0, rows.predictions)
        if not self.started:
            self.started = True
            self.write(",".join(self._as_text(names)).encode() + b"\n")
        if len(rows.lines):
            text = _number_lines(numbers)
            if rows.labels:
                labels = (self._as_text(cells.tolist()) for cells in rows.labels.values())
                lines = map(",".join, zip(*labels, text.decode().splitlines(), strict=True))
                text = "\n".join(lines).encode() + b"\n"
            self.write(text)

    def _as_text(self, cells: list[str]) -> list[str]:
        if self.to_terminal:
            cells = list(map(printable, cells))
        return list(map(_as_text, cells)) if _NOT_PLAIN.search("\0" + "\0".join(cells)) else cells


def _as_text(cell: str) -> str:
    cell = f"'{cell}" if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _number_lines(columns: Sequence[Array]) -> bytes:
    table = pa.Table.from_arrays(list(map(_arrow, columns)), list(map(str, range(len(columns)))))
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue().to_pybytes())


def _arrow(values: Array) -> object:
    """With a null for NaN. Arrow's own conversion would import pandas."""
    present = np.packbits(~np.isnan(values), bitorder="little")
    buffers = [pa.py_buffer(present), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)
