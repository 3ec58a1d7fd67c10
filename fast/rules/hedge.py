"""Hedge and Randomized Weighted Majority, which share nothing."""

from dataclasses import dataclass

from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.algorithms.base import Algorithm


@dataclass(frozen=True)
class Hedge(Rule):
    name = "hedge"
    broadcasts = is_linear = True

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        return state._replace(weights=v)


@dataclass(frozen=True)
class RandomizedWeightedMajority(Hedge):
    name = "rwm"

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        return Hedge() if algorithm.is_a("hedge") else cls()

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        """The linear form."""
        return space.of(1 - parameters["epsilon"] * losses)
