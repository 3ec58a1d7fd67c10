"""Fixed Share, update (5): p_{t+1} = alpha/d + (1 - alpha) v_{t+1}."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import sympy

from regretlab.reference.algebra import sign, substitute
from regretlab.reference.algorithms.base import (
    POSITIVE,
    UNIT,
    Algorithm,
    Mixing,
    Parameter,
    Target,
    parameter,
    sharing_cost,
)
from regretlab.reference.arithmetic import Value
from regretlab.reference.budget import Budget
from regretlab.reference.errors import InputError
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array
from regretlab.reference.tunings import COROLLARY_1, COROLLARY_3, B


@dataclass(frozen=True)
class FixedShare(Algorithm):
    """A share alpha of the weight is spread over all experts each round."""

    name = "fixed-share"
    stays_rational = True

    eta: Parameter = parameter(POSITIVE)
    alpha: Parameter = parameter(UNIT)

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        alpha = self.constant("alpha", numbers)
        kept, shared = 1 - alpha, prior * alpha if self.prior else prior[0] * alpha

        def psi(y: Array, total: Value, memory: None, t: int) -> tuple[Array, None]:
            return y * kept + shared * total, memory

        return Mixing(psi, keeps_total=True)

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        """Corollary 1's tuning, or Corollary 3's if the budget limits the comparator's loss."""
        spread = target.loss_range
        tuning = COROLLARY_1 if target.budget.L0 is None else COROLLARY_3
        rate = tuning["eta"]
        if "alpha" in given:
            rate = rate.xreplace({B: sharing_cost(target, given["alpha"], target.experts)})
        sizes = {"d": target.experts, **target.budget.values(spread)}
        eta = substitute(rate, sizes) / spread if target.experts > 1 else 1
        return cls(**{"eta": eta, "alpha": substitute(tuning["alpha"], sizes), **given})

    def tuning_source(self, budget: Budget, purpose: str) -> str:
        return f"Corollary {1 if budget.L0 is None else 3}, for {purpose}"

    @classmethod
    def herbster_warmuth(cls, eta: Parameter, share: Parameter, experts: int) -> Self:
        """Herbster and Warmuth's form, in which an expert gives `share` of its weight to the others."""
        return cls(eta, alpha_from_share(share, experts))


def alpha_from_share(share: Parameter, experts: int) -> sympy.Expr:
    share = UNIT.check("share", share)
    if experts == 1:
        return sympy.Integer(0)
    alpha = share * experts / (experts - 1)
    if sign(alpha - 1) == 1:
        raise InputError(
            f"with {experts} experts, share must be at most {experts - 1}/{experts}, not {share}"
        )
    return alpha
