"""Watching the weights that an algorithm's own methods give in plain floats.

Underflow does no harm while the expert stays far behind. So an expert whose weight vanishes is marked with how far
it has then fallen behind the learner, and the run fails only if it makes most of that up and still has no weight.
"""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from regretlab.fast.engine.weight_spaces import Array, smallest_safe_weight
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.mistakes import FloatRangeError, bad_weights
from regretlab.reference.support.source_lines import defining_line

_UNMARKED = -1
# A weight that is 0 on paper may come out this many roundings of the largest one below it.
_ROUNDINGS = 16


class Breakdown(IntEnum):
    NONE = 0
    NEGATIVE = 1
    NAN = 2
    INFINITE = 3
    UNDERFLOW = 4


class Watch(NamedTuple):
    # The first `Breakdown`, and the round whose weights had it.
    fault: Array
    round: Array
    # By expert: how much more it has lost than the learner since it last kept up; and that when its weight vanished.
    deficit: Array
    mark: Array
    # Whether the last round's weights were not all 0.
    had_weight: Array

    @classmethod
    def at_start(cls, prior: Array) -> Watch:
        return cls(prior[0] * 0, prior[0] * 0, prior * 0, prior * 0 + _UNMARKED, prior[0] < 0)

    def error(self, algorithm: Algorithm) -> InputError | None:
        """For the earliest fault in any lane."""
        faults, rounds = np.ravel(self.fault), np.ravel(self.round)
        if not faults.any():
            return None
        lane = np.where(faults > 0, rounds, np.inf).argmin()
        fault, t = Breakdown(int(faults[lane])), int(rounds[lane])
        if fault is Breakdown.NEGATIVE:
            return bad_weights(algorithm, "a negative weight", t)
        what = {
            Breakdown.NAN: "has a weight of NaN, from a mistake or from overflow,",
            Breakdown.INFINITE: "has an infinite weight, from a division by zero or from overflow,",
            Breakdown.UNDERFLOW: "lacks a weight that it has lost to underflow",
        }[fault]
        return FloatRangeError(
            f"in floats, {algorithm.label} {what} in round {t}{defining_line(algorithm.weights_source)}. "
            "An audit finds the line of a mistake. To stay within range, keep logarithms or total losses in the state, "
            "and subtract the largest exponent"
        )


def watched(
    xp: Any, watch: Watch, raw: Array, before: Array, t: Array, least_power: tuple[Array, Array]
) -> tuple[Array, Watch]:
    """The weights of round t, normalised, or NaN from the first fault on.

    `before` are the last round's, and `least_power` the least exponential taken by `update` and by `weights`.
    """
    floats, safe, top = np.finfo(raw.dtype), smallest_safe_weight(raw.dtype), raw.max()
    scaled = xp.maximum(raw, 0) / xp.where(top > 0, top, 1)
    weights = scaled / xp.where(top > 0, scaled.sum(), 1)

    was_marked, is_zero = watch.mark != _UNMARKED, weights == 0
    is_tiny = xp.where(
        is_zero, (before > 0) & (was_marked | (least_power[0] < safe)), xp.minimum(weights, raw) < safe
    )
    mark = xp.where(is_tiny, watch.deficit, xp.where(is_zero, watch.mark, _UNMARKED))
    # A weight that falls geometrically is still below one rounding error with this share of its deficit left.
    still_negligible = 2 * math.log(floats.eps) / math.log(floats.tiny)
    is_missed = (is_zero & (watch.deficit < still_negligible * mark)).any()
    all_vanish = xp.where(top > 0, top < floats.tiny / floats.eps, is_tiny.any() | (least_power[1] < safe))

    fault = xp.where(is_missed | all_vanish, int(Breakdown.UNDERFLOW), 0)
    fault = xp.where(raw.min() < -_ROUNDINGS * floats.eps * top, int(Breakdown.NEGATIVE), fault)
    fault = xp.where(xp.isinf(raw).any(), int(Breakdown.INFINITE), fault)
    fault = xp.where(xp.isnan(raw).any(), int(Breakdown.NAN), fault)
    is_first = (watch.fault == 0) & (fault > 0)
    first = (xp.where(is_first, *pair).astype(raw.dtype) for pair in ((fault, watch.fault), (t, watch.round)))
    watch = Watch(next(first), next(first), watch.deficit, mark.astype(raw.dtype), top > 0)
    return xp.where(watch.fault > 0, xp.nan, weights), watch
