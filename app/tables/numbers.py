"""Turning a column's cells into float64 or into exact values, after the same checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

import numpy as np

from regretlab.reference.arithmetic.exact import ratio
from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table
from regretlab.tables.notation import Notation
from regretlab.tables.sheet import Block, Column, cell_error


class Ratios(NamedTuple):
    tops: Array
    bottoms: Array
    missing: Array


@dataclass(frozen=True)
class NumberColumn:
    position: int
    name: str
    notation: Notation
    truth: bool = False  # TRUE and FALSE stand for 1 and 0

    def floats(self, block: Block, finite: bool = True) -> Array:
        cells = self.checked(block)
        with np.errstate(over="ignore"):
            values = cells.astype(np.float64) if isinstance(cells, np.ndarray) else _nearest(cells)
        if finite:
            self._refuse_infinite(values, block, "the number is too large for float64")
        return values

    def ratios(self, block: Block) -> Ratios:
        cells = self.checked(block)
        if not isinstance(cells, np.ndarray):
            return _exact(cells)
        table = Table.of(cells[:, None])
        bottoms = np.full(len(cells), table.denominator, object)
        return Ratios(table.numerators[:, 0].astype(object), bottoms, ~table.present[:, 0])

    def checked(self, block: Block) -> Column:
        """Finite numbers, as an array with NaN for a missing cell or as plain text with ""."""
        cells = block.columns[self.position]
        if isinstance(cells, np.ndarray):
            self._refuse_infinite(cells, block, "an infinite cell is not a finite number")
            for sentinel in self.notation.sentinels:
                if cells.dtype.kind == "f":
                    cells = np.where(cells == _nearest([str(sentinel)]).astype(cells.dtype), np.nan, cells)
            if cells.dtype.kind == "f" or not self.notation.sentinels:
                return cells
            cells = cells.astype(str).tolist()  # integers have no NaN
        return self.notation.plain_column(cells) or self._one_by_one(cells, block.lines)

    def _one_by_one(self, cells: Sequence[str], lines: Sequence[int]) -> list[str]:
        plain: list[str] = []
        try:
            for cell in cells:
                plain.append(self.notation.plain(cell.strip(), self.truth))
        except InputError as error:
            raise cell_error(lines[len(plain)], self.name, str(error)) from None
        return plain

    def _refuse_infinite(self, values: Array, block: Block, cause: str) -> None:
        infinite = np.isinf(values)
        if infinite.any():
            raise cell_error(block.lines[int(infinite.argmax())], self.name, cause)


def exact_table(blocks: Sequence[Sequence[Ratios]], names: Sequence[str]) -> Table:
    """Join blocks of columns in lowest terms, so that 0.50 and 0.5 give the same table."""
    tops, bottoms, missing = (
        np.concatenate([np.stack([column[part] for column in block], axis=1) for block in blocks])
        for part in range(len(Ratios._fields))
    )
    table = Table.of_ratios(tops, bottoms, names, missing)
    common = table.denominator
    for column in table.numerators.T:
        if common > 1:
            common = gcd(common, *column.tolist())
    if common == 1:
        return table
    return Table(table.numerators.astype(object) // common, table.denominator // common, table.names, missing)


def _nearest(cells: Sequence[str]) -> Array:
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:  # a missing cell or a fraction
        return np.array([_quotient(cell) if "/" in cell else float(cell or "nan") for cell in cells])


def _quotient(cell: str) -> float:
    top, bottom = ratio(cell)
    try:
        return top / bottom
    except OverflowError:
        return np.inf


def _exact(cells: Sequence[str]) -> Ratios:
    missing = np.array([not cell for cell in cells])
    # Digits around a point are split here in bulk, which is several times faster than `ratio`.
    text = "\n".join(cells)
    rare = {}
    if any(sign in text for sign in "eE/"):
        rare = {row: ratio(c) for row, c in enumerate(cells) if "e" in c or "E" in c or "/" in c}
        cells = ["" if row in rare else cell for row, cell in enumerate(cells)]
    tops = np.array([int(cell.replace(".", "") or 0) for cell in cells], object)
    places = [len(cell.partition(".")[2]) for cell in cells]
    bottoms = np.array([10**power for power in range(max(places) + 1)], object)[places]
    for row, (top, bottom) in rare.items():
        tops[row], bottoms[row] = top, bottom
    return Ratios(tops, bottoms, missing)
