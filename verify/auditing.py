"""A certified audit: run in ball arithmetic, take every regret, and decide every claim that applies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.budget import Budget
from regretlab.reference.claims import Claim, Status
from regretlab.reference.claims.evidence import Question
from regretlab.reference.comparator import Comparator
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.feedback import feed
from regretlab.reference.paths import best_paths
from regretlab.reference.precision import DEFAULT_DIGITS, bits_for, certify
from regretlab.reference.problem import Problem
from regretlab.reference.theorems import catalogue
from regretlab.reference.theorems import claim as claim_named
from regretlab.reference.tune import Family, Recipe
from regretlab.verify import logs
from regretlab.verify.audit_job import AuditJob
from regretlab.verify.choosing import choose
from regretlab.verify.results import Audit

DEFAULT_SWITCHES = 5


def audit(
    algorithm: Algorithm | Family | Recipe,
    losses: Any,
    *,
    outcomes: Any = None,
    loss: Any = None,
    gradient: bool | None = None,
    blocks: Any = None,
    delay: int = 1,
    allow_wild: bool = False,
    switches: int | None = None,
    window: int | None = None,
    discount: Any = None,
    comparator: Any = None,
    budget: Budget | None = None,
    tune_for: str = "switches",
    claims: Iterable[str | Claim] | str | Claim | None = None,
    weights: Any = None,
    dtype: str = "float64",
    seed: int | None = None,
    digits: int = DEFAULT_DIGITS,
    **parameters: Any,
) -> Audit:
    """Audit an algorithm on a table of losses, or on forecasts with their `outcomes` and `loss`.

    Given a class or a name in place of an algorithm, `parameters` are its arguments, and those left out
    are tuned for `tune_for` or for `budget`. `claims` narrows the audit to some ids, or adds your own.
    With `weights`, those logged weights are audited in place of the algorithm's. docs/audit.md has the rest.
    """
    switches, window = _whole("switches", switches, 0), _whole("window", window, 1)
    digits, seed = _whole("digits", digits, 1) or DEFAULT_DIGITS, _whole("seed", seed, 0)
    read = {"outcomes": outcomes, "loss": loss, "gradient": gradient, "blocks": blocks, "delay": delay}
    beside = {"weights": weights, "discount": discount, "comparator": comparator}
    whole, matched = posed(losses, read | beside | {"allow_wild": allow_wild, "digits": digits})
    weights, discount, comparator = (matched[name] for name in beside)
    problem = whole.scored
    if dtype not in logs.DTYPES:
        raise InputError(f"dtype must be one of {', '.join(logs.DTYPES)}, not {dtype!r}")
    chosen = _claims(claims)
    by_round = problem.by_round(problem.incurred)
    own = None if comparator is None else Comparator.of(comparator, by_round)
    log = (
        weights
        if weights is None or isinstance(weights, logs.WeightLog)
        else logs.WeightLog.of(weights, whole)
    )
    question = Question(budget, window, None if discount is None else Discount.of(discount, problem.rounds))
    paths = best_paths(by_round, DEFAULT_SWITCHES if switches is None else switches)
    choice = choose(algorithm, parameters, problem, question, paths, tune_for)

    fed = feed(choice.algorithm, problem, log.played(problem) if log and problem.delay == 1 else None)
    job = AuditJob(whole, choice, fed, paths, chosen, claims is not None, own, log, dtype, digits)
    # Convexity is checked to the last place of the rounded losses.
    needed = bits_for(digits) if problem.loss.is_convex else problem.unit.bit_length()
    result = certify(job.attempt, needed, problem.rounds, by_round.experts)
    return result if seed is None else replace(result, draws=job.draws(seed))


def posed(losses: Any, arguments: Mapping[str, Any]) -> tuple[Problem, dict[str, Any]]:
    """What `audit(algorithm, losses, **arguments)` runs on, and its arguments matched to a frame's rows."""
    names = ("outcomes", "loss", "gradient", "blocks", "delay", "allow_wild", "digits")
    problem, matched = losses, dict(arguments)
    if not isinstance(problem, Problem):
        problem = Problem.of(losses, **{name: arguments[name] for name in names if name in arguments})
    for name in ("weights", "discount", "comparator"):
        if problem.labels is None or arguments.get(name) is None:
            continue
        rows = None if name == "weights" else problem.first_scored_rows
        matched[name] = problem.labels.aligned(arguments.get(name), f"the {name}", rows)
    return problem, matched


def _whole(name: str, value: Any, least: int) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value < least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return None if value is None else int(value)


def _claims(given: Iterable[str | Claim] | str | Claim | None) -> list[Claim]:
    if given is None:
        return [claim for claim in catalogue().values() if claim.status != Status.FALSE]
    return list(dict.fromkeys(map(claim_named, [given] if isinstance(given, str | Claim) else given)))
