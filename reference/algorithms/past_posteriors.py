"""Mixing past posteriors: p_t = sum_{s <= t} beta_t(s) v_s, with beta_t(t) = 1 - alpha."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sympy

from regretlab.reference import limits
from regretlab.reference.algorithms.base import (
    POSITIVE,
    UNIT,
    Algorithm,
    Mixing,
    Parameter,
    Target,
    parameter,
)
from regretlab.reference.algorithms.shared_weights import tuned_for_theorem_3
from regretlab.reference.arithmetic import Value
from regretlab.reference.errors import InputError
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array

PASTS = ("uniform", "decaying")


@dataclass(frozen=True)
class PastPosteriors(Algorithm):
    """A share alpha goes to earlier pre-weights: evenly, or in proportion to 1/(t - s) if decaying."""

    name = "past-posteriors"

    eta: Parameter = parameter(POSITIVE)
    alpha: Parameter = parameter(UNIT)
    past: str = "uniform"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.past not in PASTS:
            raise InputError(f"past must be {' or '.join(PASTS)}, not {self.past!r}")

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        alpha = self.constant("alpha", numbers)

        def uniform(y: Array, total: Value, past_sum: Array, t: int) -> tuple[Array, Array]:
            return y * (1 - alpha) + past_sum * (alpha * total / (t - 1)), past_sum + y / total

        def decaying(y: Array, total: Value, past: Array, t: int) -> tuple[Array, Array]:
            mixed = self.past_shares(numbers, t).dot(past)
            return y * (1 - alpha) + mixed * (alpha * total), np.vstack([past, y / total])

        psi, past = (uniform, prior) if self.past == "uniform" else (decaying, prior[None])
        return Mixing(psi, past, keeps_total=True)

    def past_shares(self, numbers: Numbers, t: int) -> Array:
        """beta_t(s) / alpha for s = 1, ..., t - 1."""
        gaps = np.ones(t - 1, int) if self.past == "uniform" else np.arange(t - 1, 0, -1)
        shares = numbers.one / gaps.astype(object)
        return np.asarray(shares / numbers.sum(shares))

    def measured(self, memory: Any, rounds: int, numbers: Numbers) -> dict[str, Any]:
        return {"Z": max(rounds - 1, 1), "C": 1} if self.past == "uniform" else {}

    def kinds(self) -> set[str]:
        return {self.name, f"{self.past}-past"}

    def require_size(self, rounds: int, experts: int) -> None:
        if self.past == "decaying":
            limits.require_quadratic(rounds, experts, "the decaying past")

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        horizon = sympy.Rational(max(target.budget.U0 - 1, 1))
        longest_wait = horizon * (1 + sympy.log(horizon)) if given.get("past") == "decaying" else horizon
        return cls(**tuned_for_theorem_3(target, given, longest_wait))
