"""Users' own rules, claims and implementations, named as FILE.py:NAME. Only a file named so is ever run."""

import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from regretlab.reference import algorithms, theorems
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError


def names_a_file(text: str) -> bool:
    return text.endswith(".py") or text.rpartition(":")[0].endswith(".py")


def load(reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"expected FILE.py:NAME, not {reference!r}")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    try:
        with redirect_stdout(sys.stderr):
            defined = runpy.run_path(file, run_name=f"regretlab_plugin_{Path(file).stem}")
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed to load: {type(error).__name__}: {error}") from error
    if name not in defined:
        raise InputError(f"{file} defines no {name}")
    return defined[name]


def family(text: str) -> type[Algorithm] | GeneralizedShare:
    """A built-in algorithm by name, or a user's mixing function or `GeneralizedShare`."""
    if not names_a_file(text):
        return algorithms.family(text)
    found = load(text)
    if isinstance(found, GeneralizedShare):
        return found
    if not callable(found) or isinstance(found, type):
        raise InputError(f"{text} must be a mixing function or a GeneralizedShare")
    return GeneralizedShare(found)


def claim(text: str) -> Claim:
    found = load(text) if names_a_file(text) else theorems.claim(text)
    if not isinstance(found, Claim):
        raise InputError(f"{text} must be a claim, such as a Bound")
    return found
