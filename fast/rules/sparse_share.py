"""Sparse share."""

from dataclasses import dataclass

from regretlab.fast.rules.base import Parameters, Rule, State, share
from regretlab.fast.spaces import Array, Mass, Space


@dataclass(frozen=True)
class SparseShare(Rule):
    name = "sparse-share"
    broadcasts = True

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        return super().init(space, prior, rounds)._replace(memory=space.of(prior))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        w = space.maximum(state.memory * space.exp(-parameters["gamma"]), v)
        return state._replace(weights=share(space, parameters["alpha"], v, w / space.sum(w)), memory=w)
