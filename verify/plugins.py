"""Users' own rules, claims and implementations, named as FILE.py:NAME. Only a file named so is ever run."""

import importlib.util
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from regretlab.reference import algorithms, theorems
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError


def names_a_file(text: str) -> bool:
    return text.endswith(".py") or text.rpartition(":")[0].endswith(".py")


def load(reference: str, *, stays_imported: bool = False) -> Any:
    """Code that compiles itself on first use, as Numba's does, must stay imported under its own name.

    Any other is left out of `sys.modules`, so that it travels to other processes by value.
    """
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"expected FILE.py:NAME, not {reference!r}")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    path = Path(file).resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import its neighbours
    spec = importlib.util.spec_from_file_location(_module_name(path), path)
    assert spec is not None
    module, earlier = importlib.util.module_from_spec(spec), sys.modules.get(spec.name)
    sys.modules[spec.name] = module
    try:
        with redirect_stdout(sys.stderr):
            # From the source, never from cached bytecode: a certificate names the file by its hash.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        stays_imported = False
        raise InputError(f"{file} failed to load: {type(error).__name__}: {error}") from error
    finally:
        if earlier is not None:
            sys.modules[spec.name] = earlier
        elif not stays_imported:
            sys.modules.pop(spec.name, None)
    if name not in vars(module):
        raise InputError(f"{file} defines no {name}")
    return vars(module)[name]


def _module_name(path: Path) -> str:
    """The name that the user's own import gives it, unless that belongs to another module."""
    importlib.invalidate_caches()
    with suppress(ImportError, ValueError):
        found = importlib.util.find_spec(path.stem) if "." not in path.stem else None
        if found and found.origin and Path(found.origin).resolve() == path:
            return path.stem
    return f"regretlab_plugin_{path.stem.replace('.', '_')}"


def family(text: str) -> type[Algorithm] | GeneralizedShare:
    """A built-in algorithm by name, or a user's mixing function, `GeneralizedShare` or subclass."""
    if not names_a_file(text):
        return algorithms.family(text)
    found = load(text)
    if isinstance(found, GeneralizedShare) or (isinstance(found, type) and issubclass(found, Algorithm)):
        return found
    if not callable(found) or isinstance(found, type):
        raise InputError(
            f"{text} must be a mixing function, a GeneralizedShare or a subclass of an algorithm"
        )
    return GeneralizedShare(found)


def claim(text: str) -> Claim:
    found = load(text) if names_a_file(text) else theorems.claim(text)
    if not isinstance(found, Claim):
        raise InputError(f"{text} must be a claim, such as a Bound")
    return found
