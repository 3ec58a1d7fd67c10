"""A cached property that takes no lock.

Up to Python 3.11, `functools.cached_property` holds one lock for all instances of a class. A thread that holds
it and waits for the working precision deadlocks with one that holds the precision and reads the property.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Cached = TypeVar("Cached")


class cached_property(Generic[Cached]):
    """Two threads may both compute the value. The first to finish sets it."""

    def __init__(self, compute: Callable[[Any], Cached]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Cached:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Cached = vars(instance).setdefault(self.compute.__name__, self.compute(instance))
        return value
