"""A user's own rule, on floats."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.fast.engine.any_algorithm import in_floats
from regretlab.fast.engine.float_operations import FloatOperations
from regretlab.fast.engine.rule import Parameters, Rule, State, share, with_row
from regretlab.fast.engine.weight_spaces import Array, Logarithm, Mass, Space, underflow_floor
from regretlab.reference.algorithms.algorithm_1 import Step
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.mistakes import bad_weights

# How far from a power law a rule may be, in rounding errors of a logarithm.
_ROUNDINGS = 8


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

        def mixed(v: Array, keeps_in_range: bool = False) -> tuple[Array, Array]:
            with in_floats(self.algorithm, t):
                vector, memory = self.algorithm.call(
                    FloatOperations(xp, keeps_in_range), step._replace(v=v), parameters, t
                )
                return _non_negative(space, xp.asarray(vector), plain), memory

        vector, memory = mixed(plain)
        if self.algorithm.gives_weights:
            weights = share(space, parameters["alpha"], v, space.of(vector / vector.sum(axis=0)))
            return state._replace(weights=weights, own=(vector, past))
        weights = _as_weights(space, v, vector, lambda v: mixed(v, keeps_in_range=True)[0])
        return state._replace(weights=weights, own=(memory + 0 * plain, past))

    def shared_weights(self, state: State, following: State, parameters: Parameters) -> tuple[Array, Array]:
        return state.own[0].sum(), (state.own[0] / following.own[0]).max()

    def error(self, algorithm: Algorithm, state: State, t: int | None = None) -> InputError:
        fault = "a negative weight or NaN, or one that floats cannot hold,"
        return bad_weights(algorithm, fault, t or "2 or later")


def _as_weights(space: Space, v: Mass, vector: Array, psi: Callable[[Array], Array]) -> Mass:
    """What a rule made of the pre-weights, normalised. One that it left as it is keeps its logarithm."""
    xp, plain, own = space.xp, space.plain(v), space.raw(v)
    unchanged = vector == plain
    raw = xp.where(unchanged, own, space.raw(space.of(xp.where(unchanged, 1, vector))))
    if isinstance(v, Logarithm):
        floats, floor = np.finfo(plain.dtype), underflow_floor(plain.dtype)
        is_unseen = (plain < floor) & (own > -np.inf)
        if xp is not np or is_unseen.any():
            continued = _continued(xp, psi, plain, xp.where(is_unseen, own, 0), is_unseen)
            # A value that did not underflow can only have lost a term, such as the pre-weight itself.
            continued = xp.where(vector < floats.tiny, continued, xp.fmax(continued, raw))
            raw = xp.where(is_unseen & (vector < floor), continued, raw)
    mass = space.wrap(raw)
    return space.wrap(xp.where((raw == own).all(axis=0), own, space.raw(mass / space.sum(mass))))


def _continued(xp: Any, psi: Callable[[Array], Array], v: Array, logs: Array, is_unseen: Array) -> Array:
    """ln psi for pre-weights that have underflowed, along a power law c v^b. NaN unless psi follows one."""
    floats = np.finfo(v.dtype)
    lower, higher = (2.0 ** (floats.minexp * eighths // 8) for eighths in (3, 2))
    # The entries differ here, which shows up a rule that mixes them with each other.
    lowest = underflow_floor(v.dtype) * xp.arange(1, len(v) + 1, dtype=v.dtype)
    at_lower, at_higher, at_lowest = (psi(xp.where(is_unseen, probe, v)) for probe in (lower, higher, lowest))
    vanishes = (at_lower == 0) | (at_higher == 0)
    # Ratios keep b at exactly 1 for a rule that only rescales.
    gain, gain_above = (
        xp.log(xp.where(vanishes, 1, value / probe))
        for value, probe in ((at_lower, lower), (at_higher, higher))
    )

    def law(logs: Array) -> Array:
        bend = (gain_above - gain) / math.log(higher / lower) * (logs - math.log(lower))
        return xp.where(vanishes, -np.inf, logs + gain + bend)

    expected = law(xp.log(lowest))
    misfit = abs(xp.log(at_lowest) - xp.maximum(expected, math.log(floats.tiny)))
    fits = (expected < math.log(floats.tiny)) | (misfit < _ROUNDINGS * floats.eps * -math.log(floats.tiny))
    return xp.where(fits, law(logs), xp.nan)


def _non_negative(space: Space, vector: Array, like: Array) -> Array:
    return space.xp.where(vector < 0, space.xp.nan, vector).astype(like.dtype)
