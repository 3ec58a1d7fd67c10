"""The projected update: p_{t+1} = max(alpha/d, c v_{t+1}), with c normalising."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import mpmath
import sympy

from regretlab.reference import algebra
from regretlab.reference.algorithms.base import (
    POSITIVE,
    UNIT,
    Algorithm,
    Mixing,
    Parameter,
    Target,
    parameter,
)
from regretlab.reference.arithmetic import Value
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array


@dataclass(frozen=True)
class Projected(Algorithm):
    """The KL projection of the pre-weights on the weights that are all at least alpha/d."""

    name = "projected"
    tuned_by = "Theorem 1, for {}"

    eta: Parameter = parameter(POSITIVE)
    alpha: Parameter = parameter(UNIT)

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        alpha = self.constant("alpha", numbers)
        floors = (prior * alpha).tolist()

        def threshold(ratios: Array) -> Value:
            """The largest, over k, of the floor's height if just the k largest ratios stay above it."""
            height, mass, room = numbers.zero, numbers.zero, 1 - alpha
            ranks = [*map(numbers.rank, ratios)]
            for j in sorted(range(len(ratios)), key=ranks.__getitem__, reverse=True):
                if ranks[j] <= numbers.rank(height):
                    break
                mass, room = mass + floors[j] * ratios[j], room + floors[j]
                height = numbers.larger(height, mass / room)
            return height

        def psi(y: Array, total: Value, memory: None, t: int) -> tuple[Array, None]:
            if self.prior is None:
                return numbers.maximum(y, numbers.monotone(threshold, y)), memory
            return numbers.maximum(y, prior * numbers.monotone(threshold, y / prior)), memory

        return Mixing(psi)

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        """alpha = min(1, m0 / (eta U0)), and eta to six digits."""
        density = sympy.Rational(target.budget.m0 / target.budget.U0)
        fixed_alpha = UNIT.check("alpha", given["alpha"]) if "alpha" in given else None
        if "eta" in given:
            eta = POSITIVE.check("eta", given["eta"])
        elif target.experts == 1:
            eta = sympy.Integer(1)
        else:
            eta = _best_rate(float(density), target, fixed_alpha) / target.loss_range
        alpha = algebra.applied(sympy.Min, sympy.S.One, density / (eta * target.loss_range))
        return cls(**{"eta": eta, "alpha": alpha, **given})


def _best_rate(density: float, target: Target, fixed_alpha: sympy.Expr | None) -> sympy.Rational:
    """Where the derivative of Theorem 1's bound vanishes: eta^2 = 8 (m0/U0) ln(d/alpha)."""
    if fixed_alpha == 0:
        return sympy.Rational(f"{math.sqrt(8 * math.log(target.experts) / target.budget.U0):.6g}")

    def slope(eta: Any) -> Any:
        alpha = min(1, density / eta) if fixed_alpha is None else algebra.to_float(fixed_alpha)
        return eta**2 - 8 * density * mpmath.log(target.experts / alpha)

    return sympy.Rational(f"{float(mpmath.findroot(slope, (density, 1000), 'bisect', verify=False)):.6g}")
