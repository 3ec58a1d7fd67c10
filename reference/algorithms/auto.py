"""The rule that tunes itself: seven Fixed Share learners under a Fixed Share master, on rescaled losses."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.arithmetic import Value
from regretlab.reference.learner import Learner, State
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table

# Learners that settle have rate c/sqrt(t) and share SETTLING_SHARE/t. Those that track keep theirs.
SETTLING_RATES = (Fraction(1, 2), Fraction(1), Fraction(2), Fraction(4))
SETTLING_SHARE = Fraction(1, 10_000)
TRACKING_RATES = (Fraction(1, 8), Fraction(1, 4), Fraction(1, 2))
TRACKING_SHARE = Fraction(1, 100)
LEARNERS = len(SETTLING_RATES) + len(TRACKING_RATES)
# The master has rate MASTER_RATE/sqrt(V) and share MASTER_SHARE/t.
MASTER_RATE = 3
MASTER_SHARE = Fraction(1, 100)
# No round counts for more than min(CLIP, sqrt(t)) scales.
CLIP = 5
# The scale is a geometric average over about MEMORY rounds. Its input is at least STEEPEST_FALL of it,
# and at least LOWEST of its largest value so far.
MEMORY = 10
STEEPEST_FALL = Fraction(1, 1000)
LOWEST = Fraction(1, 10**30)


class _Memory(NamedTuple):
    learners: Array
    master: Array
    # V: 1 plus the squared ranges of the master's losses.
    variation: Value
    ranges: tuple[Fraction, ...] = (Fraction(0), Fraction(0))
    # None until the median of three rounds' ranges has been positive.
    scale: Value = None
    largest_scale: Value = None
    averaged: int = 0


class _AutoLearner(Learner):
    def __init__(self, algorithm: Algorithm, numbers: Numbers, rounds: int, experts: int) -> None:
        self.numbers = numbers
        self.prior = numbers.number(np.array(algorithm.first_weights(experts)))
        self.settling, self.tracking = (numbers.number(np.array(c)) for c in (SETTLING_RATES, TRACKING_RATES))

    def init(self) -> State:
        one = self.numbers.one
        return State(
            1,
            self.prior,
            one,
            self.prior,
            _Memory(np.tile(self.prior, (LEARNERS, 1)), np.full(LEARNERS, one), one),
        )

    def decays(self, losses: Table, first_round: int) -> Array:
        """The rates depend on the round's losses, so a step takes those themselves."""
        return np.asarray(losses.excess.astype(object) * losses.value(1))

    def step(self, state: State, decay: Array) -> tuple[State, Value]:
        numbers, t = self.numbers, state.t
        number, spread, root = numbers.number, decay.max(), numbers.sqrt(t)
        memory = self._rescaled(state.memory, spread)
        unit = number(spread) / numbers.minimum(CLIP, root)
        if memory.scale is not None:
            unit = numbers.larger(unit, memory.scale)
        elif not spread:
            unit = numbers.one
        z = number(decay) / unit
        m = memory.learners.dot(z) / memory.learners.sum(axis=1)
        master_range = numbers.max(m) - numbers.min(m)
        variation = memory.variation + numbers.power(master_range, 2)
        master_rate = MASTER_RATE / numbers.sqrt(variation)

        rates = np.concatenate([self.settling / root, self.tracking])[:, None]
        shares = [number(SETTLING_SHARE / t)] * len(self.settling) + [number(TRACKING_SHARE)] * len(
            self.tracking
        )
        learners = self._fixed_share(memory.learners, rates * z, np.array(shares)[:, None], self.prior)
        master = self._fixed_share(
            memory.master, m * master_rate, number(MASTER_SHARE / t), numbers.one / LEARNERS
        )

        x = (master / learners.sum(axis=1)).dot(learners)
        memory = memory._replace(learners=learners, master=master, variation=variation)
        return State(t + 1, x, numbers.sum(x), x, memory), (
            unit,
            number(spread) / unit,
            master_rate,
            master_range,
        )

    def _fixed_share(self, x: Array, exponents: Array, alpha: Value, prior: Value) -> Array:
        y = x * self.numbers.exp(-exponents)
        return np.asarray(y * (1 - alpha) + y.sum(axis=-1, keepdims=True) * alpha * prior)

    def _rescaled(self, memory: _Memory, spread: Fraction) -> _Memory:
        """The median of three ranges ignores one wild round; the average follows a lasting change."""
        numbers, scale = self.numbers, memory.scale
        median = sorted((*memory.ranges, spread))[1]
        memory = memory._replace(ranges=(memory.ranges[1], spread))
        if scale is None:
            first = numbers.number(median)
            return memory._replace(scale=first, largest_scale=first, averaged=1) if median else memory
        averaged = min(memory.averaged + 1, MEMORY)
        lowest = numbers.larger(
            scale * numbers.number(STEEPEST_FALL), memory.largest_scale * numbers.number(LOWEST)
        )
        news = numbers.one / averaged
        scale = scale ** (1 - news) * numbers.maximum(median, lowest) ** news
        return memory._replace(
            scale=scale, largest_scale=numbers.larger(memory.largest_scale, scale), averaged=averaged
        )

    def by_round(self, notes: list[Value]) -> dict[str, Array]:
        zero, one = self.numbers.zero, self.numbers.one
        return dict(
            zip(("scale", "rho", "lambda", "mu"), np.array([(zero, zero, one, zero), *notes]).T, strict=True)
        )


@dataclass(frozen=True)
class Auto(Algorithm):
    """Needs no parameters, and no knowledge of the losses' scale."""

    name = "auto"
    learner = _AutoLearner
    updates_exponentially = False
    rate_names = frozenset()
