"""What regretlab asks of itself on one case: fast agrees with the reference, and no claim is exceeded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.budget import Budget
from regretlab.reference.claims import Claim, Verdict
from regretlab.reference.shapes import Array
from regretlab.reference.tune import Recipe
from regretlab.verify import tolerances
from regretlab.verify.auditing import audit
from regretlab.verify.cases import Case, Fault, first_difference, true_weights
from regretlab.verify.results import Audit, ClaimResult, Comparison
from regretlab.verify.strategies.parameters import Kind, build

_AUDIT_DIGITS = 8


def _by_run(algorithm: Algorithm, losses: Array) -> tuple[Array, Array]:
    from regretlab import fast

    run = fast.run(algorithm, losses)
    return run.weights, run.losses


def _by_kernels(algorithm: Algorithm, losses: Array) -> tuple[Array, Array]:
    import jax

    from regretlab import fast
    from regretlab.fast.isolation import isolated

    with isolated():
        weights, suffered = jax.jit(lambda table: fast.scan(algorithm, table)[:2])(losses)
    return np.asarray(weights), np.asarray(suffered)


RUN, KERNELS = "fast.run", "fast.scan"
ROUTES: dict[str, Callable[[Algorithm, Array], tuple[Array, Array]]] = {RUN: _by_run, KERNELS: _by_kernels}


@dataclass(frozen=True)
class Agreement:
    # The largest error of a weight, as a share of its tolerance.
    used: float
    fault: Fault | None


def agreement(route: str, kind: Kind, case: Case) -> Agreement:
    """Weights are compared relatively. A loss, which is their mean of numbers in [0, 1], is as close."""
    algorithm, losses = build(kind, case.parameters), case.losses
    expected, rate = true_weights(algorithm, losses), tolerances.rates(algorithm, losses).max()
    size, absolute = abs(losses).max(), tolerances.absolute_tolerance(np.float64)
    least = tolerances.least_prior_of(algorithm, losses.shape[1])
    relative = np.array(
        [tolerances.tolerance(t, rate, np.float64, size, least) for t in range(len(expected))]
    )
    try:
        weights, suffered = ROUTES[route](algorithm, losses)
    except Exception as error:  # the reference has accepted this input
        return Agreement(0, Fault(f"it raised {type(error).__name__}: {error}"))
    if (weights.shape, suffered.shape) != (expected.shape, (len(losses),)):
        return Agreement(0, Fault(f"it returned weights of shape {weights.shape}, not {expected.shape}"))
    fault = first_difference(weights, expected, relative, absolute)
    wrong_losses = ~(abs(suffered - (expected[:-1] * losses).sum(axis=1)) <= relative[:-1] * size)
    if not fault and wrong_losses.any():
        t = int(wrong_losses.argmax())
        fault = Fault(f"in round {t + 1} the loss is {suffered[t]} for {expected[t] @ losses[t]}", t + 1)
    used = abs(weights - expected) / (relative[:, None] * expected + absolute)
    return Agreement(float(np.nan_to_num(used).max()), fault)


def audited(kind: Kind, case: Case, claims: Sequence[Claim]) -> Audit:
    """Parameters that the case leaves out are tuned for its question."""
    question: dict[str, Any] = dict(case.question)
    if "budget" in question:
        question["budget"] = Budget(**question["budget"])
    return audit(Recipe(kind, case.parameters), case.losses, claims=claims, digits=_AUDIT_DIGITS, **question)


def comparisons(result: ClaimResult) -> list[Comparison]:
    """On the comparator that comes closest, and on the drawn one."""
    return [each for each in (result.witness, result.comparator) if each and each.bound]


def nearness(result: ClaimResult) -> float | None:
    """Regret over bound, or the reverse if both are negative, so that 1 is always a tie."""
    ratios = []
    for each in comparisons(result):
        assert each.bound is not None
        if each.bound.lo > 0:
            ratios.append(each.regret.lo / each.bound.hi)
        elif each.bound.hi < 0 and each.regret.hi < 0:
            ratios.append(each.bound.hi / each.regret.lo)
    return max(float(max(ratios)), 0.0) if ratios else None


def violation(result: ClaimResult) -> Fault | None:
    for each in comparisons(result):
        if each.verdict == Verdict.VIOLATED:
            assert each.bound is not None
            parts = [f"{part.expert} in rounds {part.first} to {part.last}" for part in each.segments or ()]
            against = ", ".join(parts) or "the drawn comparator"
            fault = Fault(f"{each.regret} exceeds the bound {each.bound} against {against}")
            if result.verdict == Verdict.HOLDS:
                return replace(
                    fault, message=f"{fault.message}, though it was said to hold for all comparators"
                )
            return fault
    return Fault(f"the slack is {result.slack}") if result.verdict == Verdict.VIOLATED else None
