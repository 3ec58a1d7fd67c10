"""The files that a certificate names by their hash: a large table, and a user's own code."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regretlab import tables
from regretlab.certificates.notation import Json, expect, texts
from regretlab.reference.errors import InputError
from regretlab.reference.portfolios import relatives
from regretlab.reference.table import Table

# /dev/stdin is a regular file when the shell redirects one to it.
_STREAMS = (("dev",), ("proc",))


class MissingFileError(InputError):
    """The certificate may well be right, but a file that it needs was not supplied."""


def sha256(path: str | Path) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class Code:
    """A user's rule or claim. Only this file is hashed, not what it imports."""

    file: str
    name: str
    sha256: str

    @classmethod
    def of(cls, reference: str | None) -> Code | None:
        """From FILE.py:NAME. None for the name of something built in."""
        file, _, name = (reference or "").rpartition(":")
        return cls(Path(file).name, name, sha256(file)) if file.endswith(".py") else None


@dataclass(frozen=True)
class DataFile:
    """A table's file, and how it was read."""

    file: str
    sha256: str
    outcome: str | None = None
    experts: Sequence[str] = ()
    keys: Sequence[str] = ()
    na: Sequence[str] = ()
    # The column that names each row's series, and the series that was audited.
    by: str | None = None
    series: str | None = None
    # For prices: the digits that their ratios were rounded for.
    price_digits: int | None = None

    @classmethod
    def of(
        cls, file: str, selection: tables.Selection, by: str | None, price_digits: int | None
    ) -> DataFile | None:
        """None for standard input or a pipe, which cannot be read again."""
        if file == "-" or not Path(file).is_file() or Path(file).parent.resolve().parts[1:2] in _STREAMS:
            return None
        reading = (selection.outcome, selection.experts, selection.keys, selection.na)
        return cls(Path(file).name, sha256(file), *reading, by=by, price_digits=price_digits)

    def read(self, path: Path) -> tuple[Table, Table | None]:
        """The cells and the outcomes."""
        lists = (texts(list(each)) for each in (self.experts, self.keys, self.na))
        data = tables.read(path, tables.Selection(self.outcome, *lists))
        labels = data.labels[data.keys[self.by]] if self.by else [None] * data.cells.rounds
        rows = [row for row, label in enumerate(labels) if label == self.series]
        if not rows:
            raise InputError(f"{path} has no series {self.series!r}")
        cells = data.cells.rows(rows)
        if self.price_digits is not None:
            return relatives(cells, self.price_digits), None
        return cells, data.outcome and data.outcome.rows(rows)


@dataclass(frozen=True)
class Origin:
    """Where an audit's inputs came from. Without `data`, the table is embedded however large it is."""

    title: str = ""
    data: DataFile | None = None
    rule: Code | None = None
    # One for each claim asked for, in order; None for a catalogued one.
    claims: Sequence[Code | None] = ()


@dataclass(frozen=True)
class Supplied:
    """What whoever rechecks has named. The certificate chooses among these, and never names code to run."""

    folder: Path
    data: Sequence[Path]
    code: Sequence[Path]

    def table(self, source: DataFile) -> Path:
        name = Path(source.file).name
        present = [path for path in (*self.data, self.folder / name) if path.is_file()]
        for path in present:
            if sha256(path) == source.sha256:
                return path.resolve()
        if changed := [path for path in present if path.name == name]:
            raise InputError(f"{changed[0]} is not the table that was audited: its hash differs")
        raise MissingFileError(
            f"it needs the table {name}: put it beside the certificate, or give --data FILE with that content"
        )

    def reference(self, record: Json) -> str:
        """As FILE.py:NAME."""
        wanted = Code(**record)
        for path in self.code:
            if sha256(path) == wanted.sha256:
                return f"{path}:{expect(str, wanted.name)}"
        advice = (
            "no file given with --code has its hash"
            if self.code
            else "rechecking runs that file, so if you trust it, give it with --code FILE.py"
        )
        raise MissingFileError(f"it needs {wanted.name} from {wanted.file}; {advice}")
