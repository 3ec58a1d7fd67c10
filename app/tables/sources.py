"""Opening a path or standard input. Its first bytes tell the format, whatever its name."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from regretlab.reference.errors import InputError
from regretlab.tables.model import Selection
from regretlab.tables.sheet import Sheet

SEPARATORS = ",;\t|"
Source = str | Path | BinaryIO


@contextmanager
def seekable(source: Source) -> Iterator[BinaryIO]:
    """A pipe is copied to a file that has no name, so that nothing is left however the process ends."""
    with ExitStack() as stack:
        file = source
        if isinstance(file, str | Path):
            try:
                file = sys.stdin.buffer if str(file) == "-" else stack.enter_context(Path(file).open("rb"))
            except OSError as error:
                raise InputError(f"cannot read {source}: {error.strerror or error}") from None
        if str(source) == "-" or not file.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        yield file


@contextmanager
def opened(source: Source, selection: Selection, separators: str = SEPARATORS + " ") -> Iterator[Sheet]:
    name = str(source) if isinstance(source, str | Path) and str(source) != "-" else "the table"
    try:
        with seekable(source) as file:
            yield _sheet(file, selection, separators)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(
            f"cannot read {name}: its encoding is not {getattr(error, 'encoding', 'Unicode')}. Save it as UTF-8, or "
            "give --encoding, such as cp1252 for Western Europe, cp1250, cp1251, cp932 or gbk"
        ) from None


def _sheet(file: BinaryIO, selection: Selection, separators: str) -> Sheet:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    is_workbook = start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    if selection.sheet is not None and not is_workbook:
        raise InputError("--sheet needs a spreadsheet")
    # Each format's library is slow to import, so only the one in use is.
    if start.startswith(b"PAR1") and not start.decode("latin-1").isprintable():
        from regretlab.tables import parquet

        return parquet.open_sheet(file)
    if start.startswith(b"\x93NUMPY"):
        from regretlab.tables import npy

        return npy.open_sheet(file)
    if is_workbook:
        from regretlab.tables import workbook

        return workbook.open_sheet(file, selection)
    from regretlab.tables import delimited

    return delimited.open_sheet(file, selection, separators)
