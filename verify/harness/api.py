"""`verify.self_check`: sharing the work out, and gathering what it found."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regretlab.reference import progress
from regretlab.reference.algorithms import families
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.claims import Claim, Status
from regretlab.reference.errors import InputError
from regretlab.reference.theorems import catalogue
from regretlab.verify import plugins
from regretlab.verify.cases import Case, require_budget, saved_report, true_weights
from regretlab.verify.harness import inputs, properties
from regretlab.verify.harness.jobs import AGREEMENT, Examiner, Job, work
from regretlab.verify.harness.report import KIND, SelfCheck, Tally
from regretlab.verify.parallel import spread
from regretlab.verify.strategies import parameters as described
from regretlab.verify.strategies.parameters import Kind

DEFAULT_CASES = 30
# Of a time budget, agreement gets this many times what another search gets, since it has to compile.
_AGREEMENT_SHARE = 4


def self_check(
    algorithms: Any = None,
    *,
    claims: Iterable[str | Claim] | str | Claim | None = None,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    jobs: int | None = 1,
    scheduler: str | None = None,
    examples: Iterable[Any] | None = None,
    replay: str | Path | None = None,
) -> SelfCheck:
    """Search for a disagreement between `fast` and `reference`, and for a run that exceeds a claim.

    `algorithms` are families, their names or your own rules; the default is all that the `claims` speak of,
    and the default claims are all that are not known to be false. Each algorithm gets `cases` draws for
    agreement, and as many each with drawn parameters, with tuned ones and on forecasts. Without `seconds`,
    the result depends on the seed alone, whatever the number of `jobs` (None is one a core).
    """
    require_budget(cases, seconds, seed)
    named = (
        None
        if claims is None
        else [plugins.claim(each) if isinstance(each, str) else each for each in _several(claims)]
    )
    chosen = (
        [each for each in catalogue().values() if each.status != Status.FALSE] if named is None else named
    )
    if not all(isinstance(each, Claim) for each in chosen):
        raise InputError("claims must be ids, or claims such as a Bound")
    kinds = _kinds(algorithms, chosen)
    report = SelfCheck(seed, required=tuple(claim.id for claim in named or ()))
    if replay is not None:
        parts: Iterable[SelfCheck] = _replayed(replay, kinds, chosen)
    elif examples is not None:
        given = [each if isinstance(each, Case) else Case.of(each) for each in examples]
        parts = [_on_example(kind, case, chosen, properties.ROUTES) for kind in kinds for case in given]
    else:
        relevant = [claim for claim in chosen if named or any(_speaks_of(claim, kind) for kind in kinds)]
        report.claims = {claim.id: Tally() for claim in relevant}
        if algorithms is None:
            report.required = tuple(report.claims)
        parts = _searched(_plan(kinds, chosen, seed, cases, seconds, jobs), jobs, scheduler)
    for part in parts:
        report.add(part)
    return report


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _kinds(given: Any, claims: Sequence[Claim]) -> list[Kind]:
    if given is None:
        built_in: list[Kind] = list(families().values())
        return [kind for kind in built_in if any(_speaks_of(claim, kind) for claim in claims)] or built_in
    kinds = [plugins.family(each) if isinstance(each, str) else each for each in _several(given)]
    for kind in kinds:
        if isinstance(kind, GeneralizedShare):  # a rule that cannot run at all is a mistake of usage
            usual = described.build(kind, dict.fromkeys(described.domains(kind), "1/4"))
            true_weights(usual, np.eye(len(kind.prior) if kind.prior else 2))
        elif not (isinstance(kind, type) and issubclass(kind, Algorithm)):
            raise InputError(
                f"expected a family such as FixedShare, its name, or a GeneralizedShare, not {kind!r}"
            )
    return kinds


def _speaks_of(claim: Claim, kind: Kind) -> bool:
    usual = dict.fromkeys(described.domains(kind), "1/4")
    samples = [described.build(kind, usual | variant) for variant in inputs.variants(kind)]
    return not claim.algorithms or any(each.is_a(name) for each in samples for name in claim.algorithms)


def _plan(
    kinds: Sequence[Kind],
    claims: Sequence[Claim],
    seed: int,
    cases: int | None,
    seconds: float | None,
    jobs: int | None,
) -> list[Job]:
    plan = []
    for kind in kinds:
        own = [claim for claim in claims if _speaks_of(claim, kind)]
        purposes = [AGREEMENT, *(["drawn", "tuned"] if own else [])]
        purposes += ["forecasts"] if any(claim.exp_concave for claim in own) else []
        plan += [
            Job(kind, own, each, seed, cases or (None if seconds else DEFAULT_CASES)) for each in purposes
        ]
    if seconds is None or not plan:
        return plan
    side_by_side = min(jobs or os.cpu_count() or 1, len(plan))
    shares = [_AGREEMENT_SHARE if job.purpose == AGREEMENT else 1 for job in plan]
    unit, deadline = seconds * side_by_side / sum(shares), time.time() + seconds
    return [
        replace(job, seconds=unit * share, deadline=deadline) for job, share in zip(plan, shares, strict=True)
    ]


def _searched(plan: Sequence[Job], jobs: int | None, scheduler: str | None) -> Iterable[SelfCheck]:
    progress.report("Verifying", 0, len(plan))
    for done, part in enumerate(spread(work, plan, jobs, scheduler), 1):
        progress.report("Verifying", done, len(plan))
        yield part


def _on_example(kind: Kind, case: Case, claims: Sequence[Claim], routes: Iterable[str]) -> SelfCheck:
    examiner = Examiner(kind, claims, 0)
    # A case with a question leaves parameters to the audit, or holds forecasts.
    for route in () if case.question else routes:
        examiner.compare(case, route)
    if claims:
        examiner.judge(case)
    if examiner.report.skipped:
        raise InputError(f"a given case cannot be run: {min(examiner.report.skipped)}")
    return examiner.finish()


def _replayed(path: str | Path, kinds: Sequence[Kind], claims: Sequence[Claim]) -> Iterable[SelfCheck]:
    known_kinds = families() | {described.label(kind): kind for kind in kinds}
    known_claims = catalogue() | {claim.id: claim for claim in claims}
    for failure in saved_report(path, KIND)["failures"]:
        check, name = failure["check"], failure["algorithm"]
        if name not in known_kinds or not (check in known_claims or check in properties.ROUTES):
            raise InputError(
                f"{path} is about {check} on {name}; give your own rule or claim again, as FILE.py:NAME"
            )
        asked = ([], [check]) if check in properties.ROUTES else ([known_claims[check]], [])
        yield _on_example(known_kinds[name], Case.of(failure["case"]), *asked)
