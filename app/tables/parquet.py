"""Parquet, a batch at a time. A float means its exact value."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from regretlab.reference.errors import InputError
from regretlab.tables.arrow import to_column
from regretlab.tables.sheet import Block, Sheet, block_rows


def open_sheet(file: BinaryIO) -> Sheet:
    try:
        table = ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        header = tuple(name.strip() for name in table.schema_arrow.names)
    except pa.ArrowException as error:
        raise _unreadable(error) from None
    return Sheet(header, _blocks(table, block_rows(len(header))), lambda: table.metadata.num_rows)


def _blocks(table: Any, rows: int) -> Iterator[Block]:
    line = 1
    try:
        for batch in filter(len, table.iter_batches(rows, use_threads=False)):
            yield Block(range(line, line + len(batch)), [to_column(array) for array in batch.columns])
            line += len(batch)
    except pa.ArrowException as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> InputError:
    return InputError(f"this is not a readable Parquet file: {error}")
