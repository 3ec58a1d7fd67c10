"""A user's subclass of an algorithm, run from its own `mixing` on floats."""

import copy
from dataclasses import dataclass, field
from typing import Any

from regretlab.fast.arithmetic import FloatArithmetic
from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.rules.generalized_share import as_weights
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.algorithms.base import Algorithm, Mixing, failure_of
from regretlab.reference.errors import InputError


@dataclass(frozen=True)
class UsersClass(Rule):
    """`own` is the mixing rule's memory. The rule itself sees plain floats."""

    is_simple = False

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        if not algorithm.updates_exponentially or type(algorithm).sequences is not Algorithm.sequences:
            raise InputError(
                f"{algorithm.name} changes more of Algorithm 1 than its mixing, so only the reference can run it"
            )
        return cls(algorithm, algorithm)

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        with failure_of(self.algorithm.name):
            memory = self._mixing(space, prior, self.parameters(self.algorithm, None, len(prior))).memory
        return super().init(space, prior, rounds)._replace(own=memory)

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        plain = space.plain(v)
        with failure_of(self.algorithm.name):
            psi = self._mixing(space, space.plain(state.prior), parameters).psi
            vector, memory = psi(plain, 1.0, state.own, state.t + 1)
        return state._replace(weights=as_weights(space, v, vector), own=memory)

    def _mixing(self, space: Space, prior: Array, parameters: Parameters) -> Mixing:
        """Of a copy that holds the parameters of this call, which a sweep or a gradient may have replaced."""
        algorithm = copy.copy(self.algorithm)
        vars(algorithm).update({name: parameters[name] for name in algorithm.domains()})
        vars(algorithm)["constant"] = lambda name, numbers: parameters[name]
        mixing: Mixing = algorithm.mixing(FloatArithmetic(space.xp), prior, {})
        return mixing
