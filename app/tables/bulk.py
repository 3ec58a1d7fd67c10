"""Arrow's CSV parser, for the regular stretches of a long file that is streamed as floats."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from regretlab.tables.arrow import to_column, to_numbers
from regretlab.tables.sheet import Block, FloatColumns


def parse_regular(text: str, line: int, separator: str, wanted: FloatColumns) -> Block | None:
    """The rows of `text`, or None if it holds anything that must be skipped, refused or explained."""
    boundary = rf"[{re.escape(separator)}\n]"
    # Arrow forgives a stray quote, and rounds an exponent past the limit to zero.
    if text.count('"') % 2 or re.search(rf'"(?<!^")(?<!{boundary}")(?!{boundary})', text):
        return None
    if any(letter in text and re.search(letter + r"[-+]?\d{4}", text) for letter in "eE"):
        return None
    types = {str(j): pa.float64() if j in wanted.positions else pa.string() for j in range(wanted.width)}
    try:
        table = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=4 * len(text) + 4),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=types, null_values=wanted.missing, decimal_point=wanted.mark),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    arrays = table.to_batches()[0].columns
    finite = np.array([np.isfinite(to_numbers(arrays[j])) for j in wanted.positions])
    nulls = sum(arrays[j].null_count for j in wanted.positions)
    if finite.sum() + nulls != finite.size or not finite.any(axis=0).all():
        return None
    return Block(range(line, line + len(table)), [to_column(array) for array in arrays])
