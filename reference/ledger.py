"""Losses as integers on a fine grid, so that dynamic programmes compare them exactly.

The experts' losses lie on the grid. The learner's are rounded to it, and every result is widened
by the sum of those errors, which bounds the effect on any comparator of mass at most 1 a round.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from regretlab.reference.numbers import BALLS
from regretlab.reference.precision import PrecisionLostError, current_bits
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table


def to_grid(values: Any, unit: int | Fraction) -> tuple[Array, int]:
    """Integers near `unit` times each value, and a bound on the sum of their errors."""
    scaled = np.atleast_1d(BALLS.number(values) if isinstance(values, Fraction) else values) * BALLS.number(
        unit
    )
    radius = sum(scaled.tolist(), BALLS.zero).rad()
    if not radius.is_finite() or not all(ball.is_finite() for ball in scaled):
        raise PrecisionLostError
    near = np.array([int(ball.mid().floor().fmpz()) for ball in scaled], dtype=object)
    on_grid = radius == 0 and all(ball.is_integer() for ball in scaled)
    # floor() rounds to the working precision, which a product at that precision already fits.
    return near, 0 if on_grid else int(radius.ceil().fmpz()) + len(near)


@dataclass(frozen=True)
class Ledger:
    """In units of 1/unit, and less each round's least loss."""

    losses: Table
    bits: int
    learner: Array
    error: int

    @classmethod
    def of(cls, losses: Table, excess_losses: Array) -> Ledger:
        bits = current_bits()
        return cls(losses, bits, *to_grid(excess_losses, losses.denominator << bits))

    @property
    def unit(self) -> int:
        return self.losses.denominator << self.bits

    @cached_property
    def at_worst(self) -> Ledger:
        """The ledger of a learner that always follows the round's worst expert."""
        return replace(self, learner=self.losses.excess.max(axis=1).astype(object) << self.bits, error=0)

    @cached_property
    def gains(self) -> Array:
        """Each round's regret against each expert, and 0 while it sleeps."""
        gains = self.learner[:, None] - (self.losses.excess.astype(object) << self.bits)
        return np.asarray(gains if self.losses.missing is None else np.where(self.losses.missing, 0, gains))

    def ball(self, amount: Any, error: Any = None) -> arb:
        """An amount on the grid as an enclosure, widened by `error` or else by the ledger's own."""
        radius = BALLS.number(self.error if error is None else error)
        return (BALLS.number(amount) + arb(0, radius.upper())) / self.unit
