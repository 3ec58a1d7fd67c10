"""A built-in algorithm that has no twin, run from its own methods. They are written to stay within range."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from regretlab.fast.engine.float_operations import FloatOperations
from regretlab.fast.engine.forecast_losses import Charging
from regretlab.fast.engine.rule import Parameters, Rule, State, as_float
from regretlab.fast.engine.weight_spaces import LOGS, PLAIN, Array, Mass, Space
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.factored import Factored
from regretlab.reference.protocol.regret_driven import takes_regrets


@dataclass(frozen=True)
class BuiltIn(Rule):
    rates = frozenset()
    starts_alike = False
    plays_zeros = True

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        return cls((algorithm.form, *algorithm.lists_by_expert().items()), algorithm)

    @property
    def safe_space(self) -> Space:  # type: ignore[override]
        return LOGS if isinstance(self.algorithm, Factored) else PLAIN

    def takes_regrets(self, charging: Charging) -> bool:
        return takes_regrets(self.algorithm, charging.is_linear)

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        self.algorithm.require_size(rounds, len(prior))
        start = super().init(space, prior, rounds, parameters)
        return self._advanced(space, start, parameters, lambda methods, ops: methods.init(ops, prior))

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        excess = losses - losses.min(axis=0)
        losses = excess if self.algorithm.ignores_shifts else losses
        return space.xp.where(excess > 1, np.nan, losses) if self.algorithm.needs_unit_range else losses

    def step(self, space: Space, state: State, decay: Mass, parameters: Parameters) -> State:
        def update(methods: Any, ops: FloatOperations) -> Any:
            return methods.update(ops, state.own, space.played(state.weights), decay)

        return self._advanced(space, state._replace(t=state.t + 1), parameters, update)

    def step_on_regrets(self, space: Space, state: State, r: Array, parameters: Parameters) -> State:
        r = r + 0 * self.decay(space, r, parameters)
        return self._advanced(
            space,
            state._replace(t=state.t + 1),
            parameters,
            lambda methods, ops: methods.learn(ops, state.own, r),
        )

    def joined(self, state: State, widened: Callable[[Any], Any], parameters: Parameters) -> State:
        wider: State = widened(state)
        return self._advanced(type(self.safe_space)(np), wider, parameters, lambda *_: wider.own)

    def error(self, algorithm: Algorithm, state: State, t: int | None = None) -> InputError:
        if algorithm.needs_unit_range:
            return InputError(f"{algorithm.label} needs each round's losses to lie within 1 of each other")
        return InputError("the run left the range of floats: the losses are too large")

    def _advanced(
        self, space: Space, state: State, parameters: Parameters, own_of: Callable[..., Any]
    ) -> State:
        xp, dtype = space.xp, state.t.dtype
        lists = {
            name: [as_float(name, x) for x in each] for name, each in self.algorithm.lists_by_expert().items()
        }
        values = {name: xp.asarray(each, dtype) for name, each in {**lists, **parameters}.items()}
        methods, ops = self.algorithm.with_values(values), FloatOperations(xp)
        with np.errstate(all="ignore"):
            own = jax.tree.map(lambda part: xp.asarray(part, dtype), own_of(methods, ops))
            if isinstance(methods, Factored):
                factor, exponent = methods.factored(ops, own)
                mass = space.of(xp.asarray(factor, dtype)) * space.exp(exponent - ops.max(exponent))
            else:
                mass = space.of(xp.asarray(methods.weights(ops, own), dtype))
            total = space.sum(mass)
            is_empty = space.raw(total) == space.raw(space.of(0.0))
            weights = xp.where(is_empty, space.raw(state.prior), space.raw(mass / total))
        return state._replace(weights=space.wrap(weights), own=own)
