"""Hedge: p_{t+1} = v_{t+1}."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import sympy

from regretlab.reference.algorithms.base import (
    POSITIVE,
    Algorithm,
    Mixing,
    Parameter,
    Target,
    best_rate,
    parameter,
)
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array

NO_SHARING = Mixing(lambda y, total, memory, t: (y, memory), keeps_total=True)


@dataclass(frozen=True)
class Hedge(Algorithm):
    """Exponential weights, with no sharing."""

    name = "hedge"
    tuned_by = "Theorem 2 at alpha = 0"
    stays_rational = True

    eta: Parameter = parameter(POSITIVE)

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        return NO_SHARING

    def parameters(self) -> dict[str, sympy.Expr]:
        return {"eta": self.eta, "alpha": sympy.Integer(0), **super().parameters()}

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        return cls(**{"eta": best_rate(sympy.log(target.experts), target), **given})
