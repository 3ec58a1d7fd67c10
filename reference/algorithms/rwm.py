"""Randomized Weighted Majority: each weight is multiplied by (1 - epsilon)^loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import sympy

from regretlab.reference.algebra import applied
from regretlab.reference.algorithms.base import OPEN_UNIT, Algorithm, Mixing, Parameter, Target, parameter
from regretlab.reference.algorithms.hedge import NO_SHARING
from regretlab.reference.arithmetic import Value
from regretlab.reference.errors import InputError
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table

_LARGEST_TUNED_EPSILON = sympy.Rational(49, 100)  # the theorem needs epsilon < 1/2


@lru_cache(maxsize=256)
def _rate(epsilon: sympy.Expr) -> sympy.Expr:
    return -applied(sympy.log, 1 - epsilon)


@dataclass(frozen=True)
class RandomizedWeightedMajority(Algorithm):
    """Hedge with eta = -ln(1 - epsilon); if `linear`, the factor is 1 - epsilon * loss instead."""

    name = "rwm"
    tuned_by = "the RWM theorem"
    stays_rational = True
    rate_names = frozenset({"epsilon", "eta"})

    epsilon: Parameter = parameter(OPEN_UNIT)
    linear: bool = False

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        return NO_SHARING

    def decay(self, numbers: Numbers, losses: Table, rate: Callable[[], Value]) -> Array:
        if not self.linear:
            return super().decay(numbers, losses, rate)
        if not losses.in_unit_interval:
            raise InputError("the linear form of rwm needs losses in [0, 1]")
        return np.asarray(1 - losses.numerators * (self.constant("epsilon", numbers) / losses.denominator))

    def parameters(self) -> dict[str, sympy.Expr]:
        as_hedge = {} if self.linear else {"eta": _rate(self.epsilon), "alpha": sympy.Integer(0)}
        return {"epsilon": self.epsilon, **as_hedge, **super().parameters()}

    def kinds(self) -> set[str]:
        return {self.name} if self.linear else {self.name, "hedge"}

    @property
    def updates_exponentially(self) -> bool:  # type: ignore[override]
        return not self.linear

    ignores_shifts = follows_scale = updates_exponentially

    @property
    def needs_unit_losses(self) -> bool:
        return self.linear

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        budget, spread = target.budget, 1 if given.get("linear") else target.loss_range
        best_loss = budget.U0 if budget.L0 is None else budget.L0 / spread
        epsilon = sympy.sqrt(sympy.log(target.experts) / best_loss)
        if not 0 < epsilon < _LARGEST_TUNED_EPSILON:
            epsilon = _LARGEST_TUNED_EPSILON
        if spread != 1:  # six digits of 1 - (1 - epsilon)^(1/S), which SymPy would try to multiply out
            rate = sympy.Rational(str((-sympy.log(1 - epsilon) / spread).evalf(6)))
            epsilon = 1 - sympy.exp(-rate)
        return cls(**{"epsilon": epsilon, **given})
