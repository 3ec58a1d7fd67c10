"""Prod, whose update is that of the linear form of Randomized Weighted Majority."""

from dataclasses import dataclass

from regretlab.fast.algorithms.hedge import Hedge
from regretlab.fast.engine.rule import Parameters
from regretlab.fast.engine.weight_spaces import Array, Mass, Space


@dataclass(frozen=True)
class Prod(Hedge):
    name = "prod"

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        return space.of(1 - parameters["eta"] * losses)
