"""Theorem 4: time-varying parameters. As printed it uses alpha_t for alpha_{t-1}, and a term can be negative."""

from dataclasses import dataclass
from typing import Any

from sympy import Sum, log

from regretlab.reference.algorithms.time_varying import TimeVarying
from regretlab.reference.claims import Bound, Evidence, Status
from regretlab.reference.symbols import D, T, alphas, d, etas, m, norm, t, u1


@dataclass(frozen=True, eq=False)
class ScheduleBound(Bound):
    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        shares = evidence.values["alpha[]"]
        if not self._has_falling_shares:
            return super().given(evidence) if (shares[1:-1] > 0).all() else "it needs every alpha_t > 0"
        if (shares[1:] > shares[:-1]).any():
            return "it needs a non-increasing alpha_t"
        inside = (shares[min(2, len(shares) - 1) :] < 1).all() and shares[-1] > 0
        return super().given(evidence) if inside else "it needs 0 < alpha_t < 1 after round 1"

    def doubt(self, evidence: Evidence) -> str | None:
        algorithm, experts = evidence.algorithm, evidence.losses.experts
        assert isinstance(algorithm, TimeVarying)
        for name in ("eta", "alpha") if self._has_falling_shares else ("eta",):
            if not algorithm.certainly_never_rises(name, evidence.trace.sequences[name], experts):
                return f"it needs a non-increasing {name}_t, which is too close to tell"
        return None

    def hypotheses(self) -> list[str]:
        shares = "non-increasing alpha_t in (0, 1)" if self._has_falling_shares else "0 < alpha_t <= 1"
        return [*super().hypotheses(), "non-increasing eta_t", shares]

    @property
    def _has_falling_shares(self) -> bool:
        return bool(self.bound.has(alphas[T]))


LEARNING = log(d) * (u1 / etas[1] + Sum(norm[t] * (1 / etas[t] - 1 / etas[t - 1]), (t, 2, T))) + Sum(
    norm[t] * etas[t - 1] / 8, (t, 1, T)
)

THEOREM_4 = ScheduleBound(
    "theorem-4",
    LEARNING
    + Sum(
        (D[t] * log(d / alphas[t - 1]) + (norm[t] - D[t]) * log(1 / (1 - alphas[t - 1] + alphas[t - 1] / d)))
        / etas[t - 1],
        (t, 2, T),
    ),
    source="Theorem 4",
    status=Status.CORRECTED,
    losses="any-range",
    algorithms=("time-varying",),
)

THEOREM_4_PRINTED = ScheduleBound(
    "theorem-4-printed",
    LEARNING
    + m / etas[T] * log(d * (1 - alphas[T]) / alphas[T])
    + Sum(norm[t] / etas[t - 1] * log(1 / (1 - alphas[t])), (t, 2, T)),
    source="Theorem 4",
    status=Status.FALSE,
    losses="any-range",
    algorithms=("time-varying",),
)
