"""A whole run on a table of losses, with what claims need of it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from operator import mul
from typing import Any

import numpy as np

from regretlab.reference.arithmetic.number_systems import BALLS, Numbers
from regretlab.reference.arithmetic.precision import rounds_states
from regretlab.reference.problems.shapes import Array, NumberArray
from regretlab.reference.problems.table import Table
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.simulation.learner import GuardedLearner, Learner
from regretlab.reference.simulation.rounding import RoundedLearner
from regretlab.reference.simulation.true_feedback import FedTable
from regretlab.reference.support import progress

_CELLS_AT_ONCE = 2048
# The sample of weights has about this many cells, unless that leaves it fewer than this many rounds.
_SAMPLED_CELLS, _SAMPLED_ROUNDS = 50_000, 600


def learner_for(algorithm: Algorithm, numbers: Numbers, rounds: int, experts: int) -> Learner:
    if algorithm.is_branch_free:
        return Learner(algorithm, numbers, rounds, experts)
    is_rounded = numbers is BALLS and rounds_states()
    return (RoundedLearner if is_rounded else GuardedLearner)(algorithm, numbers, rounds, experts)


@dataclass(frozen=True)
class Trace:
    """The learner's losses, and the normalisers, are those of each round less its least loss."""

    excess_losses: NumberArray
    final_weights: NumberArray
    # Schedules and statistics, for rounds 0 to T.
    sequences: dict[str, NumberArray]
    measured: Mapping[str, Any]
    # p_1, ..., p_{T+1} and v_1, ..., v_{T+1}, if kept.
    weights: NumberArray | None
    pre_weights: NumberArray | None
    # The same two by round, for the rounds that were asked for.
    in_round: Mapping[int, tuple[Array, Array | None]] = field(default_factory=dict)
    # For drawing: the weights, at any scale, of round 1 and of every `sampling` rounds after it.
    sampled_weights: Sequence[list[Any]] = ()
    sampling: int = 1

    @property
    def normalisers(self) -> NumberArray:
        return self.sequences["N"][1:]


def trace(
    algorithm: Algorithm,
    losses: Table,
    numbers: Numbers,
    *,
    keep_weights: bool = False,
    keep_pre_weights: bool = False,
    keep_statistics: bool = True,
    keep_rounds: Collection[int] = (),
    needed_bits: int = 0,
    observe: Callable[[slice, Array], None] | None = None,
) -> Trace:
    """Run on a table with no missing cell. `observe` is shown chunks of rounds, and their weights at any scale."""
    learner = learner_for(algorithm, numbers, losses.rounds, losses.experts)
    kept, kept_pre_weights, excess_losses, statistics, asked = [], [], [], [learner.statistics()], {}
    stride, denominator = max(1, _CELLS_AT_ONCE // losses.experts), numbers.number(losses.denominator)

    sampled, sampling = [], -(-losses.rounds // max(_SAMPLED_CELLS // losses.experts, _SAMPLED_ROUNDS))

    def note() -> None:
        if keep_pre_weights:
            kept_pre_weights.append(learner.pre_weights())
        if learner.t in keep_rounds:
            v = learner.pre_weights()
            asked[learner.t] = _normalised([learner.weights.entries])[0], _normalised([v])[0] if v else None

    for start in range(0, losses.rounds, stride):
        rounds, played = slice(start, min(start + stride, losses.rounds)), []
        fed = losses.true_losses(rounds) if isinstance(losses, FedTable) else None
        rows = fed or learner.rows_of(losses.numerators[rounds], losses.denominator)
        for loss, excess in zip(rows, losses.excess[rounds].tolist(), strict=True):
            if keep_pre_weights or keep_rounds:
                note()
            p = learner.weights
            played.append(p.entries)
            excess_losses.append(sum(map(mul, p.entries, excess)) / (p.known_total * denominator))
            learner.learn(loss)
            if keep_statistics:
                statistics.append(learner.statistics())
        if numbers is BALLS and not learner.has_bits(needed_bits):
            raise learner.lost()
        sampled += played[-start % sampling :: sampling]
        if keep_weights:
            kept += played
        if observe:
            observe(rounds, _table(played))
        progress.report("Running", rounds.stop, losses.rounds)
    note()
    last = learner.weights.entries
    by_round = {
        name: np.fromiter((each[name] for each in statistics), object)
        for name in statistics[0]
        if keep_statistics
    }
    suffered = np.fromiter(excess_losses, object)
    return Trace(
        losses.blurred(suffered) if isinstance(losses, FedTable) and numbers is BALLS else suffered,
        _normalised([last])[0],
        {**learner.schedules(), **by_round},
        learner.measured(),
        _normalised([*kept, last]) if keep_weights else None,
        _normalised(kept_pre_weights) if kept_pre_weights and kept_pre_weights[0] else None,
        asked,
        sampled,
        sampling,
    )


def _table(rows: list[Any]) -> Array:
    """NumPy is slow to find out that a ball is no sequence."""
    return np.fromiter((cell for row in rows for cell in row), object).reshape(len(rows), -1)


def _normalised(rows: list[Any]) -> Array:
    return normalised(_table(rows))


def normalised(rows: Array) -> NumberArray:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
