"""Long runs of algorithms whose balls keep widening. docs/certified.md defines the rounded run.

Once weights feed back into the state, balls lose a few bits in every round, though the true error does not grow.
So the state is replaced by its midpoints at fixed intervals, and the balls enclose that run. A second run with
fewer bits goes beside it. How far the two drift apart shows what the rounding does, and widens each played weight.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import (
    CHECKING_GAP,
    PrecisionLostError,
    current_bits,
    working_precision,
)
from regretlab.reference.arithmetic.reals import Real, Reals
from regretlab.reference.limits import ROUNDS_A_ROUNDING
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.states import map_state
from regretlab.reference.simulation.learner import GuardedLearner

# The finer run drifts about 2^CHECKING_GAP times less than the coarser. Only half of those bits are counted on.
_ALLOWANCE = arb(2) ** (-CHECKING_GAP // 2)
# Past this drift in a weight, the coarser run says nothing about the finer one.
_LARGEST_DRIFT = arb(2) ** -40


def _midpoint(part: Any) -> Any:
    is_ball = type(part) is Real and type(part.value) is arb and part.value.is_finite()
    return Real(part.value.mid(), part.system) if is_ball and part.value.rel_one_accuracy_bits() > 1 else part


_midpoints = np.frompyfunc(_midpoint, 1, 1)


def _rounded(part: Any) -> Any:
    return _midpoints(part) if isinstance(part, Reals) else _midpoint(part)


def _advance(learner: GuardedLearner, loss: Any) -> list[arb]:
    """Returns the gaps in the inexact comparisons that the round made."""
    margins: list[arb] = []
    learner.ops.margins = margins
    learner.update(loss)
    if learner.t % ROUNDS_A_ROUNDING == 1:
        learner.state = map_state(_rounded, learner.state)
    learner.play()
    return margins


class RoundedLearner(GuardedLearner):
    def _start(self, prior: tuple[Fraction, ...]) -> None:
        super()._start(prior)
        self.coarse_bits = current_bits() - CHECKING_GAP
        with working_precision(self.coarse_bits):
            self.coarse = GuardedLearner(self.algorithm, BALLS, self.rounds, len(prior))
        self.coarse.ops.exact_bits = self.ops.exact_bits

    def rows_of(self, numerators: Array, denominator: int) -> list[Any]:
        return [
            *zip(
                super().rows_of(numerators, denominator),
                self.coarse.rows_of(numerators, denominator),
                strict=True,
            )
        ]

    def learn(self, loss: Any) -> None:
        own, coarse = (loss, loss) if callable(loss) else loss
        margins = _advance(self, own)
        with working_precision(self.coarse_bits):
            coarse_margins = _advance(self.coarse, coarse)
        # Rounding can break a tie. The gap is then noise, which the two runs do not agree on.
        if len(margins) != len(coarse_margins) or any(map(_is_noise, margins, coarse_margins)):
            raise self._too_sensitive("compares two numbers that are equal or too close to tell apart")
        entries = self.weights.entries
        for j, rough in enumerate(self.coarse.weights.entries):
            if not (drift := (entries[j] - rough).abs_upper()) < _LARGEST_DRIFT:
                raise self._too_sensitive("has weights that depend on the last digits of its earlier states")
            # A weight on which they disagree may be nothing but the rounding of a 0.
            size = entries[j].abs_upper()
            entries[j] += arb(0, drift * _ALLOWANCE + (size if 2 * drift > size else 0))

    def _too_sensitive(self, fault: str) -> PrecisionLostError:
        return self.lost(f"by round {self.t}, {self.algorithm.label} {fault}")


def _is_noise(fine: arb, coarse: arb) -> bool:
    """A gap that is still a ball around 0 has misled nobody: the comparison stayed open."""
    is_decided = fine > 0 or fine < 0 or fine == 0
    return bool(is_decided and not abs(fine - coarse) <= abs(fine) / 2)
