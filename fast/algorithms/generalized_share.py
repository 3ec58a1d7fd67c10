"""A user's own rule, on floats."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.fast.engine.any_algorithm import in_floats
from regretlab.fast.engine.float_operations import FloatOperations
from regretlab.fast.engine.rule import Parameters, Rule, State, share, with_row
from regretlab.fast.engine.weight_spaces import Array, Mass, Space
from regretlab.reference.algorithms.algorithm_1 import Step
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.mistakes import bad_weights


@dataclass(frozen=True)
class UsersRule(Rule):
    """`own` is the rule's memory and its history. The rule itself sees plain floats."""

    name = "generalized-share"
    is_simple = False
    plays_zeros = True

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        return cls(algorithm.form, algorithm)

    @property
    def keeps_history(self) -> bool:
        return bool(self.algorithm.looks_back)

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        xp = space.xp
        past = xp.vstack([prior, xp.zeros((rounds, len(prior)), prior.dtype)]) if self.keeps_history else ()
        return super().init(space, prior, rounds, parameters)._replace(own=(prior, past))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        xp, (memory, past), plain = space.xp, state.own, space.plain(v)
        step = Step(plain, state.t + 1, float(len(plain)), space.plain(state.prior), memory)
        if self.keeps_history:
            rounds = xp.minimum(xp.arange(1, len(past) + 1, dtype=plain.dtype), state.t)
            step = step._replace(past=past, past_rounds=rounds[:, None])
            past = with_row(space, past, state.t, plain)
        t = int(state.t) + 1 if xp is np else 2
        with in_floats(self.algorithm, t):
            vector, memory = self.algorithm.call(FloatOperations(xp), step, parameters, t)
            vector = xp.asarray(vector)
        if self.algorithm.gives_weights:
            vector = _non_negative(space, vector, plain)
            weights = share(space, parameters["alpha"], v, space.of(vector / vector.sum(axis=0)))
            return state._replace(weights=weights, own=(vector, past))
        return state._replace(weights=as_weights(space, v, vector), own=(memory + 0 * plain, past))

    def shared_weights(self, state: State, following: State, parameters: Parameters) -> tuple[Array, Array]:
        return state.own[0].sum(), (state.own[0] / following.own[0]).max()

    def error(self, algorithm: Algorithm, state: State, t: int | None = None) -> InputError:
        fault = "a negative weight or NaN, or left the range of floats,"
        return bad_weights(algorithm, fault, t or "2 or later")


def as_weights(space: Space, v: Mass, vector: Array) -> Mass:
    """What a rule made of the pre-weights, normalised. One that it left as it is keeps its logarithm."""
    xp, plain = space.xp, space.plain(v)
    vector = _non_negative(space, vector, plain)
    unchanged = vector == plain
    mass = space.wrap(xp.where(unchanged, space.raw(v), space.raw(space.of(xp.where(unchanged, 1, vector)))))
    return space.wrap(xp.where(unchanged.all(axis=0), space.raw(v), space.raw(mass / space.sum(mass))))


def _non_negative(space: Space, vector: Array, like: Array) -> Array:
    return space.xp.where(vector < 0, space.xp.nan, vector).astype(like.dtype)
