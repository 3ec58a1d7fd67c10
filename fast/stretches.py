"""Long runs go a stretch of rounds at a time. That bounds memory, and few lengths are ever compiled."""

from typing import Any

import numpy as np

from regretlab.fast.spaces import Array

_CELLS_IN_CACHE = 2**17
_SHORTEST = 16


def stretch_length(rounds: int, cells_a_round: int) -> int:
    """A power of four, unless a full stretch would no longer fit the cache."""
    length = _SHORTEST
    while length < rounds:
        length *= 4
    return min(length, max(_CELLS_IN_CACHE // cells_a_round, _SHORTEST))


def padded(cells: Array, length: int, filler: Any, axis: int = 0) -> Array:
    missing = length - cells.shape[axis]
    widths = [(0, missing if each == axis else 0) for each in range(cells.ndim)]
    return np.pad(cells, widths, constant_values=filler) if missing else cells
