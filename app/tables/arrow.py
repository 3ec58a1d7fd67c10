"""Taking columns out of Arrow arrays. Arrow's own conversion to NumPy would import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from regretlab.reference.problems.shapes import Array
from regretlab.tables.sheet import Column


def to_column(array: Any) -> Column:
    if pa.types.is_floating(array.type) or (pa.types.is_integer(array.type) and not array.null_count):
        return to_numbers(array)
    if pa.types.is_duration(array.type):  # as a number it would pass for an expert
        text = array.cast(pa.duration("us"), safe=False)
    elif (
        pa.types.is_nested(array.type)
        or isinstance(array.type, pa.BaseExtensionType)
        or "binary" in str(array.type)
    ):
        text = array
    else:
        text = array.cast(pa.string())
    return ["" if cell is None else str(cell) for cell in text.to_pylist()]


def to_numbers(array: Any) -> Array:
    """The values, with NaN for a null."""
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.from_dlpack(pa.Array.from_buffers(array.type, rows.stop, [None, data]))[rows]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, np.nan)
