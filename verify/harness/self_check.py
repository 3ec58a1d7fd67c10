"""`verify.self_check`: sharing the work out, and gathering what it found."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regretlab.reference.algorithms import families
from regretlab.reference.claims import Claim, Status
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.family import Family
from regretlab.reference.support import progress
from regretlab.reference.support.parallel import spread
from regretlab.reference.theorems import catalogue
from regretlab.verify import plugins
from regretlab.verify.cases.case import Case, require_budget, saved_report, true_weights
from regretlab.verify.harness import properties
from regretlab.verify.harness.jobs import AGREEMENT, Examiner, Job, work
from regretlab.verify.harness.report import KIND, SelfCheck, Tally

DEFAULT_CASES = 30
# When many algorithms are checked at once, by default they share this many, down to the least for each.
_SHARED_CASES, _LEAST_CASES = 300, 8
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
    agreement, and as many each with drawn parameters, with tuned ones and on forecasts. The default is 30,
    and fewer for more than ten algorithms. Without `seconds`, the result depends on the seed alone, whatever the
    number of `jobs` (None is one a core).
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
    chosen_families = _families(algorithms, chosen)
    report = SelfCheck(seed, required=tuple(claim.id for claim in named or ()))
    if replay is not None:
        parts: Iterable[SelfCheck] = _replayed(replay, chosen_families, chosen)
    elif examples is not None:
        given = [each if isinstance(each, Case) else Case.of(each) for each in examples]
        parts = [
            _on_example(family, case, chosen, properties.CHECKS)
            for family in chosen_families
            for case in given
        ]
    else:
        relevant = [
            claim for claim in chosen if named or any(_speaks_of(claim, family) for family in chosen_families)
        ]
        report.claims = {claim.id: Tally() for claim in relevant}
        if algorithms is None:
            report.required = tuple(report.claims)
        parts = _searched(_plan(chosen_families, chosen, seed, cases, seconds, jobs), jobs, scheduler)
    for part in parts:
        report.add(part)
    return report


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _families(given: Any, claims: Sequence[Claim]) -> list[Family]:
    if given is None:
        built_in = [*map(Family.of, families())]
        return [each for each in built_in if any(_speaks_of(claim, each) for claim in claims)] or built_in
    chosen = [plugins.family(each) if isinstance(each, str) else Family.of(each) for each in _several(given)]
    for usual in (each.sample() for each in chosen):
        if usual.runs_users_code:  # one that cannot run at all is a mistake of usage
            true_weights(usual, np.eye(len(usual.prior) if usual.prior else 2))
    return chosen


def _speaks_of(claim: Claim, family: Family) -> bool:
    return any(claim.speaks_of(family.sample(**variant)) for variant in family.variants())


def _plan(
    chosen_families: Sequence[Family],
    claims: Sequence[Claim],
    seed: int,
    cases: int | None,
    seconds: float | None,
    jobs: int | None,
) -> list[Job]:
    plan, usual = [], min(max(_SHARED_CASES // max(len(chosen_families), 1), _LEAST_CASES), DEFAULT_CASES)
    for family in chosen_families:
        own = [claim for claim in claims if _speaks_of(claim, family)]
        purposes = [AGREEMENT, *(["drawn"] if own else [])]
        purposes += ["tuned"] if own and family.can_tune else []
        purposes += ["forecasts"] if any(claim.exp_concave for claim in own) else []
        plan += [Job(family, own, each, seed, cases or (None if seconds else usual)) for each in purposes]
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


def _on_example(family: Family, case: Case, claims: Sequence[Claim], routes: Iterable[str]) -> SelfCheck:
    examiner = Examiner(family, claims, 0)
    # A case with a question leaves parameters to the audit, or holds forecasts.
    for route in () if case.question else routes:
        if route != properties.TRAITS or examiner.has_traits(case):
            examiner.compare(case, route)
    if claims:
        examiner.judge(case)
    if examiner.report.skipped:
        raise InputError(f"a given case cannot be run: {min(examiner.report.skipped)}")
    return examiner.finish()


def _replayed(
    path: str | Path, chosen_families: Sequence[Family], claims: Sequence[Claim]
) -> Iterable[SelfCheck]:
    known_families = {each.label: each for each in (*map(Family.of, families()), *chosen_families)}
    known_claims = catalogue() | {claim.id: claim for claim in claims}
    for failure in saved_report(path, KIND).failures:
        check, name = failure.check, failure.algorithm
        if name not in known_families or not (check in known_claims or check in properties.CHECKS):
            raise InputError(
                f"{path} is about {check} on {name}; give your own rule or claim again, as FILE.py:NAME"
            )
        asked = ([], [check]) if check in properties.CHECKS else ([known_claims[check]], [])
        yield _on_example(known_families[name], Case.of(failure.case), *asked)
