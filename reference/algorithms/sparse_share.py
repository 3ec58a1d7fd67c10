"""Sparse share: update (11) with w_t = max(exp(-gamma) w_{t-1}, v_t) and w_1 = v_1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import sympy

from regretlab.reference.algorithms.base import (
    NON_NEGATIVE,
    POSITIVE,
    UNIT,
    Algorithm,
    Mixing,
    Parameter,
    Target,
    parameter,
)
from regretlab.reference.algorithms.shared_weights import SharedWeights, share, tuned_for_theorem_3
from regretlab.reference.arithmetic import Value
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array


@dataclass(frozen=True)
class SparseShare(Algorithm):
    """Weight is shared with the experts that have done well before; gamma is how fast that is forgotten."""

    name = "sparse-share"
    tuned_by = "Theorem 3, for {}"

    eta: Parameter = parameter(POSITIVE)
    alpha: Parameter = parameter(UNIT)
    gamma: Parameter = parameter(NON_NEGATIVE, default=0)

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        alpha, fade = self.constant("alpha", numbers), numbers.exp(-self.constant("gamma", numbers))

        def psi(y: Array, total: Value, before: SharedWeights, t: int) -> tuple[Array, SharedWeights]:
            return share(numbers, alpha, y, total, numbers.maximum(before.w * fade, y / total), before)

        return Mixing(psi, SharedWeights(prior, numbers.one), keeps_total=True)

    def measured(self, memory: SharedWeights, rounds: int, numbers: Numbers) -> dict[str, Any]:
        return {"Z": memory.largest_sum, "C": numbers.exp(self.constant("gamma", numbers))}

    def kinds(self) -> set[str]:
        return {self.name, "shared-weights"}

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        gamma = NON_NEGATIVE.check("gamma", given.get("gamma", 0))
        memory = max(target.budget.U0, 1) if gamma == 0 else 1 / (1 - sympy.exp(-gamma))
        return cls(**tuned_for_theorem_3(target, given, sympy.Min(target.experts, memory), gamma))
