"""One share of the self-check: one algorithm and one purpose. Its result depends on nothing but its seed."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from regretlab.reference.claims import Claim, Verdict
from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.protocol.family import Family
from regretlab.reference.support import progress
from regretlab.reference.theorems import catalogue
from regretlab.verify.cases.case import Case, Failure, Fault, pasted_test
from regretlab.verify.cases.shrinking import shrink
from regretlab.verify.harness import drawing, properties
from regretlab.verify.harness.properties import KERNELS, RUN, TRAITS
from regretlab.verify.harness.report import AGREES, DISAGREES, SelfCheck, Tally
from regretlab.verify.strategies.parameters import by_expert, in_source
from regretlab.verify.strategies.sampling import Enough, explore

AGREEMENT = "agreement"
# The kernels compile anew for each algorithm, so they get the first extremes and one in so many other cases.
_KERNEL_EXTREMES, _KERNEL_PERIOD = 2, 12
_MOST_CELLS_FOR_TRAITS = 100
_CASES_A_BATCH = 200
_SHRINKING_TRIES = 60


@dataclass(frozen=True)
class Job:
    family: Family
    claims: Sequence[Claim]
    purpose: str
    seed: int
    cases: int | None = None
    seconds: float = math.inf
    # When all jobs must be over, by the wall clock, which processes share.
    deadline: float = math.inf


class Examiner:
    def __init__(self, family: Family, claims: Sequence[Claim], seed: int) -> None:
        self.family, self.claims, self.name = family, claims, family.label
        self.report = SelfCheck(seed)
        self.found: dict[str, tuple[Case, Fault, Callable[[Case], Fault | None]]] = {}

    @contextmanager
    def _skipping_refusals(self) -> Iterator[None]:
        try:
            yield
        except (InputError, PrecisionError) as error:
            self.report.skipped[f"{self.name}: {re.sub(r'round [0-9]+', 'some round', str(error))}"] += 1

    def compare(self, case: Case, route: str) -> dict[str, float]:
        """Like `judge`, it returns how near each property came to failing."""
        tally = self.report.agreement.setdefault((self.name, route), Tally())
        with self._skipping_refusals():
            result = properties.compared(route, self.family, case)
            tally.add(Tally(Counter([DISAGREES if result.fault else AGREES]), result.used, self.name, case))
            if result.fault:
                self.found.setdefault(route, (case, result.fault, partial(self._disagreement, route)))
            return {} if result.used is None else {route: result.used}
        return {}

    def has_traits(self, case: Case) -> bool:
        return bool(properties.declared_traits(self.family.build(**case.parameters)))

    def judge(self, case: Case) -> dict[str, float]:
        scores = {}
        with self._skipping_refusals():
            for result in properties.audited(self.family, case, self.claims).claims:
                if result.verdict == Verdict.NOT_APPLICABLE:
                    continue
                near, fault = properties.nearness(result), properties.violation(result)
                verdict = str(Verdict.VIOLATED if fault else result.verdict)
                self.report.claims.setdefault(result.id, Tally()).add(
                    Tally(Counter([verdict]), near, self.name, case)
                )
                if fault:
                    self.found.setdefault(result.id, (case, fault, partial(self._violation, result.claim)))
                if near is not None:
                    scores[result.id] = near
        return scores

    def _disagreement(self, route: str, case: Case) -> Fault | None:
        return properties.compared(route, self.family, case).fault

    def _violation(self, claim: Claim, case: Case) -> Fault | None:
        return properties.violation(properties.audited(self.family, case, [claim]).claims[0])

    def shrink(self, seconds: float) -> None:
        for check, (case, fault, fault_in) in self.found.items():
            case = replace(case, by_expert=by_expert(self.family))
            self.found[check] = (
                *shrink(case, fault, fault_in, seconds=seconds, tries=_SHRINKING_TRIES),
                fault_in,
            )

    def finish(self) -> SelfCheck:
        family = in_source(self.family)
        for check, (case, fault, _) in self.found.items():
            claim = repr(check) if check in catalogue() else "my_claim"
            call = f"verify.self_check({family}, claims=[{'' if check in properties.CHECKS else claim}], "
            self.report.failures.append(
                Failure(check, self.name, case, fault, pasted_test(check, call, {}, case))
            )
        return self.report


def work(job: Job) -> SelfCheck:
    examiner, numbers = Examiner(job.family, job.claims, job.seed), count()
    deadline = min(time.time() + job.seconds, job.deadline)
    if job.purpose == AGREEMENT:
        fixed, strategy = drawing.extremes(job.family), drawing.for_agreement(job.family)
    else:
        fixed = drawing.openings(job.family, job.claims, job.purpose)
        strategy = drawing.for_claims(job.family, job.claims, job.purpose)

    def visit(case: Case) -> dict[str, float]:
        number = next(numbers)
        if job.purpose != AGREEMENT:
            scores = examiner.judge(case)
        else:
            scores = examiner.compare(case, RUN)
            if number < _KERNEL_EXTREMES or number % _KERNEL_PERIOD == 0:
                examiner.compare(case, KERNELS)
            if case.losses.size <= _MOST_CELLS_FOR_TRAITS and examiner.has_traits(case):
                examiner.compare(case, TRAITS)
        if time.time() > deadline:
            raise Enough
        return scores

    with progress.listening(None), suppress(Enough):
        for case in fixed:
            visit(case)
        for batch in range(1) if job.cases else count():
            explore(
                strategy,
                visit,
                job.cases or _CASES_A_BATCH,
                f"{job.seed}/{examiner.name}/{job.purpose}/{batch}",
            )
            if time.time() > deadline:
                break
    with progress.listening(None):
        examiner.shrink(job.seconds)
    return examiner.finish()
