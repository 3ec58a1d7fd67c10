"""NumPy's .npy, never unpickled. A float means its exact value."""

from collections.abc import Iterator
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems import shapes
from regretlab.reference.problems.shapes import Array
from regretlab.tables.sheet import Block, Column, Sheet, block_rows


def open_sheet(file: BinaryIO) -> Sheet:
    try:
        array = np.load(file, allow_pickle=False)
    except (ValueError, MemoryError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"this is not a readable .npy file of numbers: {error}") from None
    header = array.dtype.names
    if array.ndim == 1 and not header:
        array = array[:, None]
    shapes.require_rounds_and_experts((*array.shape, len(header)) if header else array.shape)
    return Sheet(header, _blocks(array), lambda: len(array))


def _blocks(array: Array) -> Iterator[Block]:
    names = array.dtype.names
    step = block_rows(len(names or array[0]))
    for start in range(0, len(array), step):
        rows = array[start : start + step]
        columns = [rows[name] for name in names] if names else list(rows.T)
        yield Block(range(start + 1, start + len(rows) + 1), [_column(column) for column in columns])


def _column(values: Array) -> Column:
    if values.ndim != 1 or values.dtype.kind not in "biufUSM":
        raise InputError(f"a .npy file must hold one real number a cell, not {values.dtype}")
    if values.dtype.kind == "b":
        return values.astype(np.int8)
    return values if values.dtype.kind in "iuf" else values.astype(str).tolist()
