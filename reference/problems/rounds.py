"""Which rows make up a round. A block of rows is served by one weight vector, and is one round."""

from numbers import Integral
from typing import Any

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array


def block_numbers(blocks: Any, rows: int) -> Array:
    """Each row's block, from 0. `blocks` is None, a number of rows, or a key a row, such as its day."""
    if blocks is None or isinstance(blocks, Integral):
        if blocks is not None and blocks < 1:
            raise InputError(f"a block must have at least 1 row, not {blocks}")
        return np.arange(rows) // min(int(blocks or 1), rows or 1)
    keys = np.asarray(blocks)
    if keys.shape != (rows,):
        raise InputError(f"blocks must be a number of rows, or give a key for each of the {rows} rows")
    return np.cumsum(np.append(False, keys[1:] != keys[:-1]))


def require_delay(delay: Any) -> None:
    if not isinstance(delay, Integral) or delay < 1:
        raise InputError(f"the delay must be a whole number of at least 1, not {delay!r}")


def rounds_before(blocks: Array, scored: Array, delay: int = 1) -> Array:
    """For each row, how many rounds ended `delay` or more blocks before its own.

    A block with no scored row is no round.
    """
    is_round = np.bincount(blocks, scored) > 0
    return np.asarray((np.cumsum(is_round) - is_round)[np.maximum(blocks - min(delay - 1, len(blocks)), 0)])
