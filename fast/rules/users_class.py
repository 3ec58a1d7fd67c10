"""A user's subclass of an algorithm, run from its own `mixing` on floats."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import jax
import numpy as np

from regretlab.fast.arithmetic import FloatArithmetic
from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.rules.generalized_share import as_weights
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.algorithms.base import Algorithm, Mixing, lent, read_only
from regretlab.reference.errors import InputError

_ONLY_REFERENCE = "so only the reference can run it"


@dataclass(frozen=True)
class UsersClass(Rule):
    """`own` is the mixing rule's memory. The rule itself sees plain floats."""

    is_simple = False

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        if (
            not (algorithm.changes_only_mixing() and algorithm.updates_exponentially)
            or type(algorithm).sequences is not Algorithm.sequences
            or vars(algorithm).keys() - {each.name for each in fields(algorithm)}
        ):
            raise InputError(
                f"{algorithm.name} changes more than its mixing and its fields, {_ONLY_REFERENCE}"
            )
        with _in_floats(algorithm):
            hash(algorithm)  # compiled code is kept under it
        return cls(algorithm, algorithm)

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        with _in_floats(self.algorithm):
            memory = self._mixing(space, prior, self.parameters(self.algorithm, None, len(prior))).memory
        return super().init(space, prior, rounds)._replace(own=memory)

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        plain = space.plain(v)
        with _in_floats(self.algorithm):
            psi = self._mixing(space, space.plain(state.prior), parameters).psi
            vector, memory = psi(lent(plain), 1.0, lent(state.own), state.t + 1)
            if jax.tree.map(np.shape, memory) != jax.tree.map(np.shape, state.own):
                raise ValueError("its memory changes shape")
            return state._replace(weights=as_weights(space, v, vector), own=memory)

    def _mixing(self, space: Space, prior: Array, parameters: Parameters) -> Mixing:
        """Of a copy that holds the parameters of this call, which a sweep or a gradient may have replaced."""
        algorithm = copy.copy(self.algorithm)
        vars(algorithm).update({name: parameters[name] for name in algorithm.domains()})
        vars(algorithm)["constant"] = lambda name, numbers: parameters[name]
        mixing: Mixing = algorithm.mixing(FloatArithmetic(space.xp), read_only(prior), {})
        return mixing


@contextmanager
def _in_floats(algorithm: Algorithm) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise InputError(f"{algorithm.name} fails in floats ({cause}), {_ONLY_REFERENCE}") from error
