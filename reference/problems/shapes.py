"""Taking cells and names out of lists, arrays and data frames, without importing their libraries."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretlab.reference.errors import InputError

Array = NDArray[Any]
# Exact whole numbers: int64 where that cannot overflow, and otherwise Python's own as objects, which act alike.
IntegerArray = NDArray[np.int64]
# Numbers of one system of the reference, such as Arb's balls.
NumberArray = NDArray[np.object_]
FloatArray = NDArray[np.floating]
Mask = NDArray[np.bool_]


def cells_and_names(data: Any) -> tuple[Array, tuple[str, ...] | None]:
    """The cells with their values unchanged, and the column names if the data has any."""
    if hasattr(data, "columns"):
        names = tuple(str(name) for name in data.columns)
        require_distinct(names)
        columns = [np.asarray(data[name]) for name in data.columns]
        if len({column.dtype for column in columns}) > 1:  # a common float type would round large integers
            columns = [column.astype(object) for column in columns]
        return np.stack(columns, axis=1) if columns else np.empty((0, 0)), names
    if hasattr(data, "__array__"):
        cells = np.asarray(data)
        if np.ma.is_masked(data):
            cells = np.where(data.mask, np.array(None), cells)
        return cells, None
    cells = np.array(data, dtype=object)
    if cells.ndim == 1 and len(cells) and isinstance(cells[0], list | tuple | np.ndarray):
        row = next(row for row, values in enumerate(cells) if np.shape(values) != np.shape(cells[0]))
        raise InputError(f"row {row + 1} has {np.size(cells[row])} cells, but row 1 has {len(cells[0])}")
    return cells, None


def is_missing(cell: Any) -> bool:
    """None, a float NaN or pandas' NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def default_names(experts: int) -> tuple[str, ...]:
    return tuple(f"expert{number}" for number in range(1, experts + 1))


def require_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; give each its own name")


def require_rounds_and_experts(shape: tuple[int, ...]) -> None:
    if shape and shape[0] == 0:
        raise InputError("the table has no rows")
    if len(shape) != 2:
        raise InputError(f"expected a row a round and a column an expert, but the shape is {shape}")
    if shape[1] == 0:
        raise InputError("the table has no experts")


def one_column(data: Any) -> Array:
    """A list, series or one-column frame, as a table of one column."""
    cells, _ = cells_and_names(data)
    if cells.ndim not in (1, 2) or cells.size != len(cells):
        raise InputError(f"expected one outcome a row, but their shape is {cells.shape}")
    return cells.reshape(-1, 1)
