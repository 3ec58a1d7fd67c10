"""The algorithms, a file each. A class with a `name` in this package is picked up everywhere."""

from functools import cache
from itertools import product

from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.support.discovery import members


def _named_classes() -> dict[str, type[Algorithm]]:
    classes = [each for each in members(__name__) if isinstance(each, type) and issubclass(each, Algorithm)]
    return {each.name: each for each in classes if hasattr(each, "name")}


@cache
def families() -> dict[str, type[Algorithm]]:
    """By name, those that need nothing but their parameters."""
    return {
        name: each for name, each in sorted(_named_classes().items()) if each.__init__ is Algorithm.__init__
    }


def built_in(name: str) -> type[Algorithm]:
    if name not in families():
        raise InputError(f"unknown algorithm {name!r}; choose {', '.join(families())}, or FILE.py:NAME")
    return families()[name]


@cache
def built_in_kinds() -> frozenset[str]:
    """Every name that the package's theorems may be stated for."""
    kinds = set(_named_classes())
    for family in families().values():
        choices = family().choices()
        for chosen in product(*choices.values()):
            kinds.update(family(**dict(zip(choices, chosen, strict=True))).kinds())
    return frozenset(kinds)
