"""A user's own rule, on floats."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.fast.engine.any_algorithm import in_floats
from regretlab.fast.engine.float_operations import FloatOperations
from regretlab.fast.engine.rule import Parameters, Rule, State, share, with_row
from regretlab.fast.engine.weight_spaces import Array, Logarithm, Mass, Space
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

        def mixed(v: Array) -> tuple[Array, Array]:
            with in_floats(self.algorithm, t):
                vector, memory = self.algorithm.call(FloatOperations(xp), step._replace(v=v), parameters, t)
                return _non_negative(space, xp.asarray(vector), plain), memory

        vector, memory = mixed(plain)
        if self.algorithm.gives_weights:
            weights = share(space, parameters["alpha"], v, space.of(vector / vector.sum(axis=0)))
            return state._replace(weights=weights, own=(vector, past))
        weights = _as_weights(space, v, vector, lambda v: mixed(v)[0])
        return state._replace(weights=weights, own=(memory + 0 * plain, past))

    def shared_weights(self, state: State, following: State, parameters: Parameters) -> tuple[Array, Array]:
        return state.own[0].sum(), (state.own[0] / following.own[0]).max()

    def error(self, algorithm: Algorithm, state: State, t: int | None = None) -> InputError:
        fault = "a negative weight or NaN, or left the range of floats,"
        return bad_weights(algorithm, fault, t or "2 or later")


def _as_weights(space: Space, v: Mass, vector: Array, psi: Callable[[Array], Array]) -> Mass:
    """What a rule made of the pre-weights, normalised. One that it left as it is keeps its logarithm."""
    xp, plain, own = space.xp, space.plain(v), space.raw(v)
    unchanged = vector == plain
    raw = xp.where(unchanged, own, space.raw(space.of(xp.where(unchanged, 1, vector))))
    if isinstance(v, Logarithm):
        tiny = np.finfo(plain.dtype).tiny
        is_unseen = (plain < tiny) & (own > -np.inf)
        if xp is not np or is_unseen.any():
            continued = _continued(xp, psi, plain, xp.where(is_unseen, own, 0), is_unseen)
            raw = xp.where(is_unseen & (vector < tiny), continued, raw)
    mass = space.wrap(raw)
    return space.wrap(xp.where((raw == own).all(axis=0), own, space.raw(mass / space.sum(mass))))


def _continued(xp: Any, psi: Callable[[Array], Array], v: Array, logs: Array, is_unseen: Array) -> Array:
    """ln psi for pre-weights that have underflowed, along the power law c v^b that it follows just above that."""
    lower, higher = (2.0 ** (np.finfo(v.dtype).minexp * eighths // 8) for eighths in (3, 2))
    at_lower, at_higher = (psi(xp.where(is_unseen, probe, v)) for probe in (lower, higher))
    vanishes = (at_lower == 0) | (at_higher == 0)
    # Ratios keep b at exactly 1 for a rule that only rescales.
    gain, gain_above = (
        xp.log(xp.where(vanishes, 1, value / probe))
        for value, probe in ((at_lower, lower), (at_higher, higher))
    )
    b_less_1 = (gain_above - gain) / math.log(higher / lower)
    return xp.where(vanishes, -np.inf, logs + gain + b_less_1 * (logs - math.log(lower)))


def _non_negative(space: Space, vector: Array, like: Array) -> Array:
    return space.xp.where(vector < 0, space.xp.nan, vector).astype(like.dtype)
