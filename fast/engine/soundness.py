"""Watching the weights that an algorithm's own methods give in plain floats.

Underflow does no harm unless what vanished would have come back. So a shadow run goes beside the real one, in which
nothing vanishes: a number that would is kept at a tiny floor. The run fails if the two ever play different weights.
"""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from regretlab.fast.engine.weight_spaces import Array, smallest_safe_weight, underflow_floor
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.mistakes import FloatRangeError, bad_weights
from regretlab.reference.support.source_lines import defining_line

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
    # Whether anything has come near underflow. Until then the shadow is a copy of the real run.
    has_sunk: Array

    @classmethod
    def at_start(cls, prior: Array) -> Watch:
        return cls(prior[0] * 0, prior[0] * 0, prior[0] < 0)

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


def sinks(xp: Any, new: Array, old: Array, may_plunge: bool) -> Array:
    """Whether an array is coming near underflow. One that `may_plunge` can do so unseen, in a single step."""
    if new.dtype == bool:
        return False
    is_tiny = (new != 0) & (abs(new) < smallest_safe_weight(new.dtype))
    return (xp.where(new == 0, old != 0, is_tiny) if may_plunge else is_tiny).any()


def kept_afloat(xp: Any, new: Array, old: Array, may_plunge: Array) -> Array:
    """With what has sunk below the floor put back on it. A 0 that follows a sizeable number is meant as such."""
    if new.dtype == bool:
        return new
    floor, was_tiny = underflow_floor(new.dtype), abs(old) < smallest_safe_weight(new.dtype)
    has_sunk = xp.where(new == 0, (old != 0) & (was_tiny | may_plunge), abs(new) < floor)
    is_negative = xp.where(new == 0, old, new) < 0
    return xp.where(has_sunk, xp.where(is_negative, -floor, floor).astype(new.dtype), new)


def normalised(xp: Any, raw: Array, prior: Array) -> Array:
    top = raw.max()
    scaled = xp.maximum(raw, 0) / xp.where(top > 0, top, 1)
    return xp.where(top > 0, scaled / xp.where(top > 0, scaled.sum(), 1), prior)


def have_parted(xp: Any, raw: Array, shadow: Array, prior: Array) -> Array:
    """Whether the real run and its shadow, given their weights as they were returned, play differently."""
    weights, eps = normalised(xp, raw, prior), float(np.finfo(raw.dtype).eps)
    is_close = abs(normalised(xp, shadow, prior) - weights) <= math.sqrt(eps) * weights + _ROUNDINGS * eps
    # Weights that are all at the floor may look alike, and still be wrong.
    all_vanish = (shadow.max() > 0) & (raw.max() * eps < underflow_floor(raw.dtype))
    return all_vanish | ~is_close.all()


def watched(xp: Any, watch: Watch, raw: Array, is_lost: Array, t: Array) -> Watch:
    """With any fault in the weights of round t, as they were returned."""
    floats, top = np.finfo(raw.dtype), raw.max()
    fault = xp.where(is_lost, int(Breakdown.UNDERFLOW), 0)
    fault = xp.where(raw.min() < -_ROUNDINGS * floats.eps * top, int(Breakdown.NEGATIVE), fault)
    fault = xp.where(xp.isinf(raw).any(), int(Breakdown.INFINITE), fault)
    fault = xp.where(xp.isnan(raw).any(), int(Breakdown.NAN), fault)
    is_first = (watch.fault == 0) & (fault > 0)
    first = (xp.where(is_first, *pair).astype(raw.dtype) for pair in ((fault, watch.fault), (t, watch.round)))
    return Watch(next(first), next(first), watch.has_sunk)
