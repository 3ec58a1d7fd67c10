"""Sparse share."""

from dataclasses import dataclass

from regretlab.fast.engine.rule import Parameters, Rule, State, share
from regretlab.fast.engine.weight_spaces import LOGS, Array, Mass, Space


@dataclass(frozen=True)
class SparseShare(Rule):
    name = "sparse-share"
    broadcasts = True

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        return super().init(space, prior, rounds, parameters)._replace(memory=space.of(prior))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        w = space.maximum(state.memory * space.exp(-parameters["gamma"]), v)
        return state._replace(weights=share(space, parameters["alpha"], v, w / space.sum(w)), memory=w)

    def shared_weights(self, state: State, following: State, parameters: Parameters) -> tuple[Array, Array]:
        return LOGS.plain(state.memory).sum(), LOGS.xp.exp(parameters["gamma"])
