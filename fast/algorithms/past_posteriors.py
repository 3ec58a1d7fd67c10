"""Mixing past posteriors."""

from dataclasses import dataclass

from regretlab.fast.engine.rule import Parameters, Rule, State, share, with_row
from regretlab.fast.engine.weight_spaces import Array, Mass, Space


@dataclass(frozen=True)
class UniformPast(Rule):
    """The memory is the sum of the earlier pre-weights."""

    name = "uniform-past"
    broadcasts = True

    def shared_weights(self, state: State, following: State, parameters: Parameters) -> tuple[Array, Array]:
        return state.t, 1.0

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        return super().init(space, prior, rounds, parameters)._replace(memory=space.of(prior))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        weights = share(space, parameters["alpha"], v, state.memory / space.of(state.t))
        return state._replace(weights=weights, memory=state.memory + v)


@dataclass(frozen=True)
class DecayingPast(Rule):
    """The memory has a row for each round's pre-weights. Rows not yet reached get no share."""

    name = "decaying-past"
    is_simple = False

    @property
    def keeps_history(self) -> bool:
        return True

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        return (
            super()
            .init(space, prior, rounds, parameters)
            ._replace(memory=space.of(space.xp.tile(prior, (rounds + 1, 1))))
        )

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        xp, rows = space.xp, space.raw(state.memory)
        ages = state.t - xp.arange(len(rows), dtype=rows.dtype)
        shares = xp.where(ages > 0, 1 / xp.maximum(ages, 1), 0)
        past = space.sum(state.memory * space.of(shares / shares.sum())[:, None])
        memory = space.wrap(with_row(space, rows, state.t, space.raw(v)))
        return state._replace(weights=share(space, parameters["alpha"], v, past), memory=memory)
