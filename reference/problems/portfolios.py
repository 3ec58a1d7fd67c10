"""From prices to the price relatives that log-wealth scores."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.reference.arithmetic.precision import DEFAULT_DIGITS, bits_for
from regretlab.reference.errors import InputError
from regretlab.reference.problems.loss_functions import choose_loss
from regretlab.reference.problems.problem import SPARE_BITS, ranks
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table
from regretlab.reference.tabular.frames import arranged


def last_priced(present: Array) -> Array:
    """For each cell, the latest row up to its own in which its asset has a price, or else row 0."""
    return np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], 0), axis=0)


def relatives(prices: Any, digits: int = DEFAULT_DIGITS, rows: Sequence[int] | None = None) -> Table:
    """Each price over the one before, rounded as `Problem.bits` says.

    An asset with no price is held at its last one. It is missing before its first, and in a row with no price at all.
    """
    table = Table.of(arranged(prices, None, None).data)
    choose_loss("log-wealth", False, None)[0].require_domain(ranks(table), ranks(table), table.names, rows)
    if table.rounds < 2:
        raise InputError("prices need at least two rows")
    latest = last_priced(table.present)
    values, is_held = (
        np.take_along_axis(table.numerators, latest, 0),
        np.take_along_axis(table.present, latest, 0),
    )
    missing = ~is_held[:-1] | ~table.present[1:].any(axis=1, keepdims=True)
    return ratios(np.where(is_held, values, 1), missing, table.names, digits)


def ratios(prices: Array, missing: Array, names: tuple[str, ...], digits: int) -> Table:
    values, bits = prices.astype(object), bits_for(digits) + SPARE_BITS
    unit = 1 << (bits + int(values.max()).bit_length())
    rounded = (2 * values[1:] * unit + values[:-1]) // (2 * values[:-1])
    return Table(np.where(missing, 0, rounded), unit, names, missing, Fraction(1, 1 << bits))
