"""Algorithm 1, once, over any number system."""

from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regretlab.reference import progress
from regretlab.reference.algorithms.base import (
    Algorithm,
    Mixing,
    failure_of,
    lent,
    read_only,
    require_weights,
)
from regretlab.reference.arithmetic import Value
from regretlab.reference.caching import cached_property
from regretlab.reference.checked import (
    CHECKED_BALLS,
    CheckedBall,
    UndecidedComparison,
    checked,
    unchecked,
    undecided_comparison,
)
from regretlab.reference.numbers import BALLS, Numbers
from regretlab.reference.precision import PrecisionLostError
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table

_CELLS_AT_ONCE = 2048


class State(NamedTuple):
    """Round t plays p_t = x / total. Its pre-weights v_t are y, normalised."""

    t: int
    x: Array
    total: Value
    y: Array
    memory: Any


class Learner:
    """The pure `init` and `step` of one algorithm, for at most so many rounds."""

    def __init__(self, algorithm: Algorithm, numbers: Numbers, rounds: int, experts: int) -> None:
        self.algorithm, self.numbers = algorithm, numbers
        self.prior = numbers.number(np.array(algorithm.first_weights(experts)))
        self.sequences = algorithm.sequences(numbers, rounds, experts)
        mixing = _users_mixing if algorithm.runs_users_code else type(algorithm).mixing
        self.mixing = mixing(algorithm, numbers, self.prior, self.sequences)
        self.rates = None if "eta" in algorithm.parameters() else self.sequences.get("eta")

    def init(self) -> State:
        return State(1, self.prior, self.numbers.one, self.prior, self.mixing.memory)

    def decays(self, losses: Table, first_round: int) -> Array:
        """exp(-eta_t l_t) for consecutive rounds."""
        rounds = slice(first_round, first_round + losses.rounds)
        if self.algorithm.changes_only_mixing() or self.numbers is not BALLS:
            return self.algorithm.decay(
                self.numbers, losses, lambda: self._eta if self.rates is None else self.rates[rounds, None]
            )

        def rate() -> Value:
            if self.rates is None:
                return self.algorithm.constant("eta", CHECKED_BALLS)
            return checked(self.rates[rounds, None])

        try:
            with failure_of(self.algorithm.label):
                return np.asarray(unchecked(self.algorithm.decay(CHECKED_BALLS, losses, rate)))
        except UndecidedComparison as error:
            raise undecided_comparison(error, self.algorithm.label, first_round) from None

    @cached_property
    def _eta(self) -> Value:
        """Taken only when needed: a rational run has no use for it, and cannot hold it."""
        return self.algorithm.constant("eta", self.numbers)

    def step(self, state: State, decay: Array) -> tuple[State, Value]:
        """The next state, and N_t, the sum that normalises the loss update."""
        t, x, total, _, memory = state
        if self.rates is not None:
            tempering = self.rates[t] / self.rates[t - 1]
            x, total = x**tempering, total**tempering
        y = x * decay  # the loss update
        y_total = self.numbers.sum(y)
        x, memory = self.mixing.psi(y, y_total, memory, t + 1)  # the shared update
        x_total = y_total if self.mixing.keeps_total else self.numbers.sum(x)
        return State(t + 1, x, x_total, y, memory), y_total / total

    def by_round(self, notes: list[Value]) -> dict[str, Array]:
        """Sequences for rounds 0 to T, given what each step returned beside its state."""
        return {**self.sequences, "N": np.array([self.numbers.one, *notes])}


def _users_mixing(
    algorithm: Algorithm, numbers: Numbers, prior: Array, sequences: dict[str, Array]
) -> Mixing:
    """On balls whose comparisons are never a guess, and with nothing taken on trust."""
    lend, take_back = (checked, unchecked) if numbers is BALLS else (_as_it_is, _as_it_is)
    own = CHECKED_BALLS if numbers is BALLS else numbers
    guard = partial(failure_of, algorithm.label) if algorithm.is_users_class else nullcontext
    try:
        with guard():
            mixing = algorithm.mixing(
                own, read_only(lend(prior)), {name: lend(each) for name, each in sequences.items()}
            )
    except UndecidedComparison as error:
        raise undecided_comparison(error, algorithm.label, 1) from None

    def psi(y: Array, total: Value, memory: Any, t: int) -> tuple[Array, Any]:
        if algorithm.is_users_class:  # as `fast` shows them to it
            y, total = y / total, numbers.one
        try:
            with guard():
                x, memory = mixing.psi(lend(y), lend(total), lent(memory), t)
        except UndecidedComparison as error:
            raise undecided_comparison(error, algorithm.label, t) from None
        if algorithm.is_users_class:
            x = np.asarray(x, object) * own.one
            require_weights(own, x, algorithm.label, t)
        return take_back(x), memory

    return Mixing(psi, mixing.memory, mixing.keeps_total and not algorithm.is_users_class)


def _as_it_is(value: Value, /) -> Value:
    return value


def learner_for(algorithm: Algorithm, numbers: Numbers, rounds: int, experts: int) -> Learner:
    learner: Learner = (algorithm.learner or Learner)(algorithm, numbers, rounds, experts)
    return learner


@dataclass(frozen=True)
class Trace:
    """What claims need of a run. Losses and normalisers are those of each round less its least loss."""

    excess_losses: Array
    final_weights: Array
    sequences: dict[str, Array]
    measured: dict[str, Any]
    # p_1, ..., p_{T+1} and v_1, ..., v_{T+1}, if kept.
    weights: Array | None
    pre_weights: Array | None
    # By round, for the rounds that were asked for.
    states: Mapping[int, State] = field(default_factory=dict)

    @property
    def normalisers(self) -> Array:
        return self.sequences["N"][1:]


def trace(
    algorithm: Algorithm,
    losses: Table,
    numbers: Numbers,
    *,
    keep_weights: bool = False,
    keep_states: Collection[int] = (),
    needed_bits: int = 0,
    observe: Callable[[slice, Array], None] | None = None,
) -> Trace:
    """Run on a table with no missing cell. `observe` is shown stretches of rounds, and their x."""
    learner = learner_for(algorithm, numbers, losses.rounds, losses.experts)
    state = last = learner.init()
    kept, excess_losses, notes = [state], [], []
    asked: dict[int, State] = {}
    stride = max(1, _CELLS_AT_ONCE // losses.experts)
    for start in range(0, losses.rounds, stride):
        stretch = losses.rows(rounds := slice(start, min(start + stride, losses.rounds)))
        states = []
        for decay in learner.decays(stretch, start + 1):
            states.append(last := state)
            state, note = learner.step(state, decay)
            notes.append(note)
        if numbers is BALLS and state.total.rel_accuracy_bits() < needed_bits:
            raise PrecisionLostError(rounds.stop / losses.rounds)
        x, totals = np.stack([each.x for each in states]), np.array([each.total for each in states])
        excess_losses.append((x * stretch.excess).sum(axis=1) / (totals * losses.denominator))
        if keep_weights:
            kept += [*states[1:], state]
        if keep_states:
            asked |= {each.t: each for each in (*states, state) if each.t in keep_states}
        if observe:
            observe(rounds, x)
        progress.report("Running", rounds.stop, losses.rounds)
    return Trace(
        np.concatenate(excess_losses),
        state.x / state.total,
        learner.by_round(notes),
        {
            name: value.ball if isinstance(value, CheckedBall) else value
            for name, value in algorithm.measured(last.memory, losses.rounds, numbers).items()
        },
        normalised(np.stack([each.x for each in kept])) if keep_weights else None,
        normalised(np.stack([each.y for each in kept])) if keep_weights else None,
        asked,
    )


def normalised(rows: Array) -> Array:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
