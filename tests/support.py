"""What several test files need: outside data, and the command line as a user runs it."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from unittest import mock

import pytest

from regretlab.cli import main

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not (SHARED / "golden").is_dir(), reason="the outside data in ../shared is absent"
)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["regretlab", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return Outcome(ending.value.code or 0, out.getvalue(), err.getvalue())


def write_csv(path, header, rows):
    lines = [header, *rows] if header else rows
    path.write_text(
        "".join(",".join("" if cell is None else str(cell) for cell in line) + "\n" for line in lines)
    )
    return path


def encloses(enclosure, value, within=Fraction(1, 10**45)):
    """`value` comes from 60-digit arithmetic, which `within` allows for."""
    value = value if isinstance(value, Fraction | int) else Fraction(str(value))
    margin = within * max(1, abs(value))
    return Fraction(enclosure.lo) - margin <= value <= Fraction(
        enclosure.hi
    ) + margin and enclosure.has_digits(30)
