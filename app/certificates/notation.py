"""How a certificate spells its numbers and tables. Nothing is rounded, and nothing read is run."""

import hashlib
import json
import re
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from flint import fmpz

from regretlab.reference import limits, shapes
from regretlab.reference.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.exact import fraction
from regretlab.reference.paths import Stretch
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table

Json = dict[str, Any]
Kind = TypeVar("Kind")
MARK, FORMAT = "regretlab-certificate", 2
_SPELLED_OUT = re.compile(r"(-?[0-9]+)(?:\.([0-9]+)|/([1-9][0-9]*))?")


def expect(kind: type[Kind], value: Any) -> Kind:
    if type(value) is not kind:
        raise InputError(f"{value!r:.40} stands where {kind.__name__} is expected")
    return value


def texts(values: Any) -> tuple[str, ...]:
    return tuple(expect(str, each) for each in expect(list, values))


def spell(number: Fraction | int) -> str:
    """Through FLINT, since Python's own integers refuse to print more than 4300 digits."""
    top, bottom = fmpz(number.numerator), fmpz(number.denominator)
    return str(top) if bottom == 1 else f"{top}/{bottom}"


def rational(text: Any) -> Fraction:
    """A number that is spelled out may be as long as it likes. Any other is under the usual limits."""
    match = _SPELLED_OUT.fullmatch(expect(str, text))
    if not match:
        return fraction(text)
    whole, places, bottom = match.groups("")
    return Fraction(int(fmpz(whole + places)), int(fmpz(bottom)) if bottom else 10 ** len(places))


def _integer(text: Any) -> int:
    number = rational(text)
    if number.denominator != 1:
        raise InputError(f"{text!r:.40} is not a whole number")
    return number.numerator


def with_gaps(cells: Array, table: Table) -> Array:
    """The cells, with None wherever the table's is missing."""
    return np.where(table.present, cells, np.array(None))


def write_table(table: Table) -> Json:
    """The denominator is kept as it is, because the grid for rounding is defined by it."""
    spelled = np.frompyfunc(spell, 1, 1)(table.numerators.astype(object))
    return {
        "names": list(table.names),
        "denominator": spell(table.denominator),
        "relative_error": spell(table.relative_error),
        "numerators": with_gaps(spelled, table).tolist(),
    }


def read_table(record: Json) -> Table:
    names, rows = texts(record["names"]), expect(list, record["numerators"])
    shapes.require_rounds_and_experts((len(rows), len(names)))
    limits.require_within(len(rows) * len(names), limits.CELLS, "the number of cells")
    if len(set(names)) < len(names) or any(len(expect(list, row)) != len(names) for row in rows):
        raise InputError("a table needs distinct names, and in every row a cell for each")
    cells = np.array([[0 if cell is None else _integer(cell) for cell in row] for row in rows], object)
    missing = np.array([[cell is None for cell in row] for row in rows])
    denominator, error = _integer(record["denominator"]), rational(record["relative_error"])
    if denominator < 1 or error < 0:
        raise InputError("a table needs a positive denominator, and a relative error of at least 0")
    return Table(cells, denominator, names, missing, error)


def comparator_of(segments: Any, losses: Table) -> Comparator:
    stretches = []
    for segment in expect(list, segments):
        first, last = expect(int, segment["first"]), expect(int, segment["last"])
        mass = rational(segment.get("mass", "1"))
        if segment["expert"] not in losses.names or not 1 <= first <= last <= losses.rounds or mass <= 0:
            raise InputError(f"{segment!r:.120} is no stretch of a comparator on this table")
        stretches.append((Stretch(losses.names.index(segment["expert"]), first, last), mass))
    return Comparator.of_stretches(stretches, losses)


def digest(question: Json) -> str:
    """The same whatever the indentation and the order of keys."""
    return hashlib.sha256(json.dumps(question, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
