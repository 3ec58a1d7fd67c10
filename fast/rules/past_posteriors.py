"""Mixing past posteriors."""

from dataclasses import dataclass

from regretlab.fast.rules.base import Parameters, Rule, State, share, with_row
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.algorithms.base import Algorithm


@dataclass(frozen=True)
class UniformPast(Rule):
    """The memory is the sum of the earlier pre-weights."""

    name = "past-posteriors"
    broadcasts = True

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        return cls() if algorithm.is_a("uniform-past") else _DecayingPast()

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        return super().init(space, prior, rounds)._replace(memory=space.of(prior))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        weights = share(space, parameters["alpha"], v, state.memory / space.of(state.t))
        return state._replace(weights=weights, memory=state.memory + v)


@dataclass(frozen=True)
class _DecayingPast(Rule):
    """The memory has a row for each round's pre-weights. Rows not yet reached get no share."""

    is_simple = False

    @property
    def keeps_history(self) -> bool:
        return True

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        return (
            super()
            .init(space, prior, rounds)
            ._replace(memory=space.of(space.xp.tile(prior, (rounds + 1, 1))))
        )

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        xp, rows = space.xp, space.raw(state.memory)
        ages = state.t - xp.arange(len(rows), dtype=rows.dtype)
        shares = xp.where(ages > 0, 1 / xp.maximum(ages, 1), 0)
        past = space.sum(state.memory * space.of(shares / shares.sum())[:, None])
        memory = space.wrap(with_row(space, rows, state.t, space.raw(v)))
        return state._replace(weights=share(space, parameters["alpha"], v, past), memory=memory)
