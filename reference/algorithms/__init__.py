"""The algorithms, a file each. A class with a `name` in this package is picked up everywhere."""

from functools import cache

from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.discovery import members
from regretlab.reference.errors import InputError


@cache
def families() -> dict[str, type[Algorithm]]:
    """The built-in algorithms by name."""
    classes = [each for each in members(__name__) if isinstance(each, type) and issubclass(each, Algorithm)]
    named = {each.name: each for each in classes if hasattr(each, "name")}
    return {name: named[name] for name in sorted(named) if name != "generalized-share"}


def family(name: str) -> type[Algorithm]:
    if name not in families():
        raise InputError(f"unknown algorithm {name!r}; choose {', '.join(families())}, or FILE.py:NAME")
    return families()[name]
