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


@contextmanager
def opened(source: str | Path, selection: Selection, separators: str = SEPARATORS + " ") -> Iterator[Sheet]:
    piped = str(source) == "-"
    name = "standard input" if piped else str(source)
    try:
        with ExitStack() as stack:
            file: BinaryIO = sys.stdin.buffer if piped else stack.enter_context(Path(source).open("rb"))
            if piped or not file.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                file = copy
            yield _sheet(file, selection, separators)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(f"cannot read {name}: {error}; save it as UTF-8") from None


def _sheet(file: BinaryIO, selection: Selection, separators: str) -> Sheet:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    # Each format's library is slow to import, so only the one in use is.
    if start.startswith(b"PAR1") and not start.decode("latin-1").isprintable():
        from regretlab.tables import parquet

        return parquet.open_sheet(file)
    if start.startswith(b"\x93NUMPY"):
        from regretlab.tables import npy

        return npy.open_sheet(file)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from regretlab.tables import workbook

        return workbook.open_sheet(file, selection)
    from regretlab.tables import delimited

    return delimited.open_sheet(file, selection, separators)
