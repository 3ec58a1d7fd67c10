"""Hedge and Randomized Weighted Majority, which share nothing."""

from dataclasses import dataclass

import jax.numpy as jnp

from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import Array, Mass, Space


@dataclass(frozen=True)
class Hedge(Rule):
    name = "hedge"
    rates = frozenset({"eta", "epsilon"})
    broadcasts = is_linear = True

    def replaced(self, parameters: Parameters, given: Parameters) -> Parameters:
        rate = {"eta": -jnp.log1p(-given["epsilon"])} if "epsilon" in given else {}
        return {**parameters, **given, **rate}

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        return state._replace(weights=v)


@dataclass(frozen=True)
class LinearWeightedMajority(Hedge):
    name = "rwm"

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        return space.of(1 - parameters["epsilon"] * losses)
