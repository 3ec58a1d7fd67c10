"""`verify.falsify`: independent campaigns, until one finds a counterexample or the time is up."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, cycle, islice
from typing import Any

import joblib
import sympy

from regretlab.reference import theorems
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.family import FamilyLike
from regretlab.reference.support import progress
from regretlab.reference.support.parallel import spread
from regretlab.verify.search.adversary_scripts import MOST_CELLS, MOST_EXPERTS, Shape
from regretlab.verify.search.campaign import FOCUSES, Campaign, CampaignResult
from regretlab.verify.search.outcome import Approach, Coverage, Falsification
from regretlab.verify.search.playing import require_one_algorithm
from regretlab.verify.search.scoring import has_float_form
from regretlab.verify.search.slack_scale import halvings
from regretlab.verify.search.statement import Statement

DEFAULT_SECONDS = 30
# The rest of the time is for certifying and shrinking a late find.
_SEARCHING_SHARE, _SHRINKING_SHARE = 0.88, 0.95
# Rounds, and groups or experts. Each shape is compiled once a process, so there are few.
_MERGED = [(4, 5), (32, 5), (256, 5), (2048, 5), (256, 16), (16384, 5)]
_UNMERGED = [(4, 2), (32, 24), (256, 3), (128, 24), (8, 512), (2048, 2)]
_AUDITED = [(4, 5), (32, 5)] * 3
# A campaign's plan is its generations at some of those shapes, by their place in the list.
_MAIN = 2
_OPENING = [{0: 30}, {1: 40}, {2: 40}]
_PLANS = (
    [{2: 60, 3: 30}] * 3 + [{2: 50, 3: 25, 5: 10}, {1: 60, 4: 50}] + [{2: 60, 3: 60}] * 2 + [{0: 80, 1: 80}]
)
_WAVE_PER_WORKER = 3
_BATCH_CELLS = 120_000
_LONGEST_HISTORY = 128


def falsify(
    claim: Claim | str,
    algorithm: FamilyLike | None = None,
    *,
    comparators: str | None = None,
    where: str | Iterable[str | sympy.Rel] = (),
    seconds: float | None = None,
    cases: int | None = None,
    seed: int = 0,
    jobs: int | None = 1,
    scheduler: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    **named: Any,
) -> Falsification:
    """Search sizes, parameters, losses and comparators for a certified violation of a claim.

    `claim` is an id, or a claim such as `Bound("mine", "log(d)/eta")`. The algorithm's parameters are
    numbers or formulas, by name or in `parameters`; the statement is quantified over those left out.
    `where` adds conditions.

    The search takes `seconds` (30 by default), or about `cases` cases, whose result depends on the seed alone.
    """
    began = time.time()
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"seconds must be a positive number, not {seconds}")
    if (cases is not None and cases < 1) or seed < 0:
        raise InputError("cases must be at least 1, and the seed at least 0")
    seconds = seconds or (DEFAULT_SECONDS if cases is None else math.inf)
    conditions = [where] if isinstance(where, str | sympy.Rel) else where
    given = {**(parameters or {}), **named}
    statement = Statement.of(theorems.claim(claim), algorithm, given, comparators, conditions)
    require_one_algorithm(statement.sample)
    deadlines = began + seconds * _SEARCHING_SHARE, began + seconds * _SHRINKING_SHARE

    tried, found, unconfirmed, coverage = 0, None, None, Coverage()
    approaches: list[Approach] = []
    campaigns = _campaigns(statement, _shapes(statement), seed, cases or math.inf, deadlines)
    for report in _reports(campaigns, jobs, scheduler):
        tried, found = tried + report.cases, report.counterexample
        unconfirmed, coverage = unconfirmed or report.unconfirmed, coverage + report.coverage
        approaches += filter(None, [report.nearest])
        done = max(tried / (cases or math.inf), (time.time() - began) / seconds)
        progress.report("searching", int(100 * done), 100)
        if found:
            break
    nearest = None if found or unconfirmed else max(approaches, key=lambda each: each.margin, default=None)
    unconfirmed = None if found else unconfirmed
    return Falsification(statement.claim, str(statement), seed, tried, found, nearest, unconfirmed, coverage)


def _reports(
    campaigns: Iterator[Campaign], jobs: int | None, scheduler: str | None
) -> Iterator[CampaignResult]:
    """Most false bounds fall to the opening, sooner than another process could start."""
    yield from map(Campaign.run, islice(campaigns, None if jobs == 1 and not scheduler else len(_OPENING)))
    # In waves, so that a find ends the search soon.
    while wave := list(islice(campaigns, _WAVE_PER_WORKER * (jobs or joblib.cpu_count()))):
        yield from list(spread(Campaign.run, wave, jobs, scheduler))


def _campaigns(
    statement: Statement, shapes: list[Shape], seed: int, cases: float, deadlines: tuple[float, float]
) -> Iterator[Campaign]:
    """The same campaigns in the same order, however they are then run."""
    halved_claims = halvings(statement.claim)
    turns = ((tour, index) for tour in count() for index in range(len(halved_claims)))
    for number, plan in enumerate(chain(_OPENING, cycle(_PLANS))):
        if cases <= 0 or time.time() > deadlines[0]:
            return
        stages = []
        for index, wanted in plan.items():
            if cases > 0:
                stages.append((shapes[index], math.ceil(min(wanted, cases / shapes[index].cases))))
                cases -= stages[-1][1] * shapes[index].cases
        # The main shape tours the halved claims, each time with another focus.
        tour, index = next(turns) if _MAIN in plan else (0, 0)
        focus = FOCUSES[(tour + index) % len(FOCUSES) if tour else 0]
        climbs = number > len(_OPENING) + 2 and number % 3 == 0
        yield Campaign(
            statement, tuple(stages), climbs, halved_claims[index], focus, (seed, number), deadlines
        )


def _shapes(statement: Statement) -> list[Shape]:
    """Those that the conditions on d and T leave room for."""
    (least_d, most_d), (least_T, most_T) = statement.span("d"), statement.span("T")
    least_d, least_T = max(least_d, 2), max(least_T, 1)
    if least_d > min(most_d, MOST_EXPERTS) or least_T > most_T or least_d * least_T > MOST_CELLS:
        raise InputError(
            f"the conditions leave no size to search: 2 <= d <= {MOST_EXPERTS:,} and 1 <= T <= {MOST_CELLS:,}/d"
        )
    merged, in_floats = statement.sample.is_proved("merges_copies"), has_float_form(statement)
    longest = min(_LONGEST_HISTORY if statement.sample.looks_back else math.inf, MOST_CELLS // least_d)
    # One inside each end that a condition sets, since the condition may be strict.
    widths = (
        sorted((least_d + (least_d > 2), max(most_d - 1, least_d))) if most_d > least_d else [least_d] * 2
    )
    shapes = []
    for planned, width in (_MERGED if merged else _UNMERGED) if in_floats else _AUDITED:
        rounds = math.ceil(min(max(min(planned, longest), least_T + 1), most_T))
        experts = None if merged else int(min(max(width, widths[0]), widths[1]))
        cases = max(_BATCH_CELLS // (rounds * max(experts or width, 4)), 8 if rounds > 4096 else 24)
        shapes.append(Shape(rounds, width if merged else 5, min(cases, 256 if in_floats else 8), experts))
    return shapes
