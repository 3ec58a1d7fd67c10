"""From prices to the price relatives that log-wealth scores."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.losses import choose_loss
from regretlab.reference.precision import (
    DEFAULT_DIGITS,
    bits_for,
)
from regretlab.reference.problem import SPARE_BITS, ranks
from regretlab.reference.table import Table


def relatives(prices: Any, digits: int = DEFAULT_DIGITS, rows: Sequence[int] | None = None) -> Table:
    """Each price over the one before, rounded as `Problem.bits` says. Missing where either is."""
    table = Table.of(prices)
    choose_loss("log-wealth", False, None)[0].require_domain(ranks(table), ranks(table), table.names, rows)
    if table.rounds < 2:
        raise InputError("prices need at least two rows")
    values = np.where(table.present, table.numerators, 1).astype(object)
    bits = bits_for(digits) + SPARE_BITS
    unit = 1 << (bits + int(values.max()).bit_length())
    rounded = (2 * values[1:] * unit + values[:-1]) // (2 * values[:-1])
    missing = ~(table.present[1:] & table.present[:-1])
    return Table(np.where(missing, 0, rounded), unit, table.names, missing, Fraction(1, 1 << bits))
