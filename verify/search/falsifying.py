"""`verify.falsify`: waves of independent campaigns, until one finds a counterexample or the time is up."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import sympy

from regretlab.fast.rules import rule_for
from regretlab.reference import progress, theorems
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.tune import Family
from regretlab.verify.parallel import spread
from regretlab.verify.search.campaign import Campaign, Report
from regretlab.verify.search.genes import MOST_CELLS, MOST_EXPERTS, Shape
from regretlab.verify.search.outcome import Approach, Falsification
from regretlab.verify.search.playing import merges_groups
from regretlab.verify.search.scoring import has_float_form
from regretlab.verify.search.statement import Statement

DEFAULT_SECONDS = 30
# The rest of the time is for certifying and shrinking a late find.
_SEARCHING_SHARE, _SHRINKING_SHARE = 0.88, 0.95
# Rounds, and groups or experts. Each shape is compiled once a process, so there are few. The first wave takes only the first three.
_FIRST_WAVE = 3
_MERGED = [(4, 5), (32, 5), (256, 5), (2048, 5), (32, 16), (16384, 5)]
_UNMERGED = [(4, 2), (32, 3), (256, 2), (8, 256), (128, 24), (2048, 2)]
_AUDITED = [(4, 5), (32, 5)]
_BATCH_CELLS = 120_000
_LONGEST_HISTORY = 128
_GENERATIONS = 40


def falsify(
    claim: Claim | str,
    algorithm: Algorithm | Family | None = None,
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
    `where` adds conditions. The search takes `seconds` (30 by default), or
    about `cases` cases, whose result depends on the seed alone.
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
    deadlines = began + seconds * _SEARCHING_SHARE, began + seconds * _SHRINKING_SHARE

    tried, found = 0, None
    approaches: list[Approach] = []
    for report in _reports(_waves(statement, seed, cases or math.inf, deadlines), jobs, scheduler):
        tried, found = tried + report.cases, report.counterexample
        approaches += filter(None, [report.nearest])
        done = max(tried / (cases or math.inf), (time.time() - began) / seconds)
        progress.report("searching", int(100 * done), 100)
        if found:
            break
    nearest = None if found else max(approaches, key=lambda each: each.margin, default=None)
    return Falsification(statement.claim, str(statement), seed, tried, found, nearest)


def _reports(waves: Iterator[list[Campaign]], jobs: int | None, scheduler: str | None) -> Iterator[Report]:
    """Most false bounds fall to the first wave, sooner than another process could start."""
    yield from map(Campaign.run, next(waves, []))
    workers = jobs or os.cpu_count() or 1
    for wave in waves:
        # Enough to keep every worker busy.
        while len(wave) < 2 * workers and (more := next(waves, None)):
            wave += more
        reports = spread(Campaign.run, wave, jobs, scheduler)
        yield from reports if jobs == 1 and scheduler is None else list(reports)


def _waves(
    statement: Statement, seed: int, cases: float, deadlines: tuple[float, float]
) -> Iterator[list[Campaign]]:
    """The same campaigns in the same order, however they are then run."""
    shapes, number = _shapes(statement), count()
    for wave in count():
        if cases <= 0 or time.time() > deadlines[0]:
            return
        campaigns = []
        for shape in shapes if wave else shapes[:_FIRST_WAVE]:
            wanted = _GENERATIONS * min(wave + 1, 3) // (1 if shape.rounds < 10_000 else 4)
            generations = math.ceil(min(wanted, cases / shape.cases))
            if generations > 0:
                campaigns.append(
                    Campaign(statement, shape, generations, wave > 1, (seed, next(number)), deadlines)
                )
            cases -= generations * shape.cases
        yield campaigns


def _shapes(statement: Statement) -> list[Shape]:
    """Those that the conditions on d and T leave room for."""
    (least_d, most_d), (least_T, most_T) = statement.span("d"), statement.span("T")
    least_d, least_T = max(least_d, 2), max(least_T, 1)
    if least_d > min(most_d, MOST_EXPERTS) or least_T > most_T or least_d * least_T > MOST_CELLS:
        raise InputError(
            f"the conditions leave no size to search: 2 <= d <= {MOST_EXPERTS:,} and 1 <= T <= {MOST_CELLS:,}/d"
        )
    merged, in_floats = merges_groups(statement), has_float_form(statement)
    longest = min(
        _LONGEST_HISTORY if rule_for(statement.sample).keeps_history else math.inf, MOST_CELLS // least_d
    )
    # One inside each end that a condition sets, since the condition may be strict.
    widths = (
        sorted((least_d + (least_d > 2), max(most_d - 1, least_d))) if most_d > least_d else [least_d] * 2
    )
    shapes = []
    for planned, width in (_MERGED if merged else _UNMERGED) if in_floats else _AUDITED:
        rounds = math.ceil(min(max(min(planned, longest), least_T + 1), most_T))
        experts = None if merged else int(np.clip(width, *widths))
        cases = max(_BATCH_CELLS // (rounds * max(experts or width, 4)), 8 if rounds > 4096 else 24)
        shapes.append(Shape(rounds, width if merged else 5, min(cases, 256 if in_floats else 8), experts))
    return list(dict.fromkeys(shapes))
