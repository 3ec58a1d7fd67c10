"""Theorem 3: update (11) with weights that meet conditions (12), and the uniform past."""

from dataclasses import dataclass, replace
from typing import Any

from sympy import log

from regretlab.reference.algorithms.generalized_share import BREACH, DOUBT
from regretlab.reference.claims import Bound, Evidence, Status
from regretlab.reference.symbols import C, K, T, U, Z, alpha, d, delta, eta, m, n


@dataclass(frozen=True, eq=False)
class SharedWeightsBound(Bound):
    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        if breach := evidence.trace.measured.get(BREACH):
            return f"conditions (12) need v_t <= w_t <= 1, which fails in round {breach}"
        return super().given(evidence)

    def doubt(self, evidence: Evidence) -> str | None:
        """w = max(v, ...) ties with v, so (12) may stay open. That the bound holds is a fact either way."""
        if round_in_doubt := evidence.trace.measured.get(DOUBT):
            return (
                f"conditions (12) need v_t <= w_t <= 1, which is too close to tell in round {round_in_doubt}"
            )
        return None

    def hypotheses(self) -> list[str]:
        return [*super().hypotheses(), "v_t <= w_t <= 1 for a rule of weights"]


BRACKET = n * log(d) + n * T * log(C) + m * log(Z / alpha) + K * log(1 / (1 - alpha))

THEOREM_3 = SharedWeightsBound(
    "theorem-3",
    BRACKET / eta + eta * U / 8,
    source="Theorem 3",
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("shared-weights", "uniform-past"),
    any_prior=True,
    note="shared-weights is sparse-share or a rule of weights. The uniform past has C = 1 and Z = T - 1 (derived).",
)

THEOREM_3_EXP_CONCAVE = replace(
    THEOREM_3,
    id="theorem-3-exp-concave",
    bound=BRACKET / eta + delta * U,
    source="Theorem 3, footnote 2",
    status=Status.DERIVED,
    losses=(None, None),
    exp_concave=True,
    note="",
)
