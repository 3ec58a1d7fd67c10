"""A user's own rule, on floats."""

from dataclasses import dataclass, field
from typing import Any

from regretlab.fast.arithmetic import FloatArithmetic
from regretlab.fast.rules.base import Parameters, Rule, State, share, with_row
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare, Step


@dataclass(frozen=True)
class UsersRule(Rule):
    """`own` is the rule's memory and its history. The rule itself sees plain floats."""

    name = "generalized-share"
    is_simple = False

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        assert isinstance(algorithm, GeneralizedShare)
        return cls((algorithm.rule, algorithm.gives_weights, algorithm.history), algorithm)

    @property
    def keeps_history(self) -> bool:
        return bool(self.algorithm.history)

    def init(self, space: Space, prior: Array, rounds: int) -> State:
        xp = space.xp
        past = xp.vstack([prior, xp.zeros((rounds, len(prior)), prior.dtype)]) if self.keeps_history else ()
        return super().init(space, prior, rounds)._replace(own=(prior, past))

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        xp, (memory, past), plain = space.xp, state.own, space.plain(v)
        step = Step(plain, state.t + 1, float(len(plain)), space.plain(state.prior), memory)
        if self.keeps_history:
            rounds = xp.minimum(xp.arange(1, len(past) + 1, dtype=plain.dtype), state.t)
            step = step._replace(past=past, past_rounds=rounds[:, None])
            past = with_row(space, past, state.t, plain)
        vector, memory = self.algorithm.call(FloatArithmetic(xp), step, parameters)
        if self.algorithm.gives_weights:
            vector = _non_negative(space, vector, plain)
            weights = share(space, parameters["alpha"], v, space.of(vector / vector.sum(axis=0)))
            return state._replace(weights=weights, own=(vector, past))
        return state._replace(weights=as_weights(space, v, vector), own=(memory + 0 * plain, past))


def as_weights(space: Space, v: Mass, vector: Array) -> Mass:
    """What a rule made of the pre-weights, normalised. One that it left as it is keeps its logarithm."""
    xp, plain = space.xp, space.plain(v)
    vector = _non_negative(space, vector, plain)
    unchanged = vector == plain
    mass = space.wrap(xp.where(unchanged, space.raw(v), space.raw(space.of(xp.where(unchanged, 1, vector)))))
    return space.wrap(xp.where(unchanged.all(axis=0), space.raw(v), space.raw(mass / space.sum(mass))))


def _non_negative(space: Space, vector: Array, like: Array) -> Array:
    return space.xp.where(vector < 0, space.xp.nan, vector).astype(like.dtype)
