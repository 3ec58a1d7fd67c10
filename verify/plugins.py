"""Users' own rules, claims and implementations, named as FILE.py:NAME. Only a file named so is ever run."""

import importlib.util
import sys
from contextlib import redirect_stdout, suppress
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from regretlab.reference import theorems
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family
from regretlab.reference.support.source_lines import failing_line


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
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
    for folder in map(str, (path.parent, path.parents[len(packages)])):
        if folder not in sys.path:
            sys.path.append(folder)  # so that it can import its neighbours
    own_name = ".".join([*(folder.name for folder in reversed(packages)), path.stem])
    is_free = _is_free(own_name, path, bool(packages))
    module = ModuleType(own_name if is_free or stays_imported else f"regretlab_plugin_{path.stem}")
    module.__file__, module.__package__ = str(path), own_name.rpartition(".")[0] if packages else ""
    earlier = sys.modules.get(module.__name__)
    if is_free or earlier is None:
        sys.modules[module.__name__] = module
    try:
        with redirect_stdout(sys.stderr):
            # From the source, never from cached bytecode: a certificate names the file by its hash.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        stays_imported = False
        raise InputError(
            f"{file} failed to load{failing_line(error)}: {type(error).__name__}: {error}"
        ) from error
    finally:
        if earlier is not None:
            sys.modules[module.__name__] = earlier
        elif not (stays_imported and is_free):
            sys.modules.pop(module.__name__, None)
    if name not in vars(module):
        raise InputError(f"{file} defines no {name}")
    return vars(module)[name]


def _is_free(name: str, path: Path, in_package: bool) -> bool:
    """Whether the name that the user's own import gives the file belongs to no other module."""
    importlib.invalidate_caches()
    with suppress(ImportError, ValueError):
        found = importlib.util.find_spec(name.partition(".")[0])
        top = path.parents[name.count(".") - 1] / "__init__.py" if in_package else path
        return bool(found and found.origin and Path(found.origin).resolve() == top)
    return False


def family(text: str) -> Family:
    """A built-in algorithm by name; or a user's class, an instance of one, or a mixing function."""
    if not names_a_file(text):
        return Family.of(text)
    found = load(text)
    if isinstance(found, Algorithm) or (isinstance(found, type) and issubclass(found, Algorithm)):
        return Family.of(found)
    if not callable(found) or isinstance(found, type):
        raise InputError(f"{text} must be a subclass of Algorithm, an instance of one, or a mixing function")
    return Family.of(GeneralizedShare(found))


def claim(text: str) -> Claim:
    found = load(text) if names_a_file(text) else theorems.claim(text)
    if not isinstance(found, Claim):
        raise InputError(f"{text} must be a claim, such as a Bound")
    return found
