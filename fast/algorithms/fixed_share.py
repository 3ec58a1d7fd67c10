"""Fixed Share."""

from dataclasses import dataclass

from regretlab.fast.engine.rule import Parameters, Rule, State, share
from regretlab.fast.engine.weight_spaces import Mass, Space


@dataclass(frozen=True)
class FixedShare(Rule):
    name = "fixed-share"
    broadcasts = is_linear = True

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        return state._replace(weights=share(space, parameters["alpha"], v, state.prior))
