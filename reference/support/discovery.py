"""Finding what the files of a package define, so that adding one needs no list to be edited."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any


def members(package: str) -> Iterator[Any]:
    """Everything at the top level of the package's modules."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield from vars(importlib.import_module(f"{package}.{module.name}")).values()
