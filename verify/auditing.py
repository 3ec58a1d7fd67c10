"""A certified audit: run in ball arithmetic, take every regret, and decide every claim that applies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from regretlab.reference import runs
from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.claims import Claim, Evidence, Status, Verdict
from regretlab.reference.claims.evidence import Curvature, Question
from regretlab.reference.comparator import Comparator
from regretlab.reference.discount import Discount
from regretlab.reference.enclosure import Enclosure
from regretlab.reference.errors import InputError
from regretlab.reference.exact import fraction
from regretlab.reference.feedback import Feed, feed
from regretlab.reference.learner import trace
from regretlab.reference.losses import LINEAR
from regretlab.reference.numbers import BALLS, RATIONALS, as_fraction
from regretlab.reference.paths import BestPaths, best_paths
from regretlab.reference.precision import DEFAULT_DIGITS, bits_for, certify, current_bits
from regretlab.reference.problem import Problem, loss_range
from regretlab.reference.shapes import Array
from regretlab.reference.theorems import catalogue
from regretlab.reference.theorems import claim as claim_named
from regretlab.reference.tune import Family, Recipe
from regretlab.reference.wording import count
from regretlab.verify import logs
from regretlab.verify.departures import conformance
from regretlab.verify.regrets import Scorer, own_losses
from regretlab.verify.results import Audit, ClaimResult, Conformance, Draws, Setting
from regretlab.verify.verdicts import judge

DEFAULT_SWITCHES = 5
TUNING_GOALS = ("switches", "window", "discount", "small-loss")
# The exact total of a rational run has about rounds x bits of one weight, which grows as T^2.
_EXACT_TOTAL_BITS = 400_000


def audit(
    algorithm: Algorithm | Family | Recipe,
    losses: Any,
    *,
    outcomes: Any = None,
    loss: Any = None,
    gradient: bool | None = None,
    blocks: Any = None,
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
    whole = losses
    if not isinstance(whole, Problem):
        whole = Problem.of(losses, outcomes, loss=loss, gradient=gradient, blocks=blocks, digits=digits)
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
    choice = _choose(algorithm, parameters, problem, question, paths, tune_for)

    fed = feed(choice.algorithm, problem, log.played(problem) if log else None)
    job = _Job(whole, choice, fed, paths, chosen, claims is not None, own, log, dtype, digits)
    result = certify(job.attempt, bits_for(digits), problem.rounds, by_round.experts)
    return result if seed is None else replace(result, draws=job.draws(seed))


def _whole(name: str, value: Any, least: int) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value < least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return None if value is None else int(value)


def _is_open(result: ClaimResult) -> bool:
    return Verdict.UNDECIDED in (result.verdict, result.comparator and result.comparator.verdict)


def _claims(given: Iterable[str | Claim] | str | Claim | None) -> list[Claim]:
    if given is None:
        return [claim for claim in catalogue().values() if claim.status != Status.FALSE]
    return list(dict.fromkeys(map(claim_named, [given] if isinstance(given, str | Claim) else given)))


@dataclass(frozen=True)
class _Choice:
    """The algorithm, and what it was tuned for if parameters were left out."""

    algorithm: Algorithm
    question: Question
    tuned: tuple[str, ...] = ()
    tuning: str | None = None
    # The range that eta was tuned for, if it was.
    loss_range: Fraction = Fraction(0)


def _choose(
    given: Algorithm | Family | Recipe,
    parameters: dict[str, Any],
    problem: Problem,
    question: Question,
    paths: BestPaths,
    goal: str,
) -> _Choice:
    budget, purpose = _budget_for(goal, question, problem, paths)
    experts, rounds = problem.cells.experts, problem.rounds
    if isinstance(given, Algorithm) and not isinstance(given, GeneralizedShare):
        if parameters:
            raise InputError(
                f"{min(parameters)} is not an option of audit, and the algorithm has its parameters"
            )
        choice = _Choice(given, question)
    else:
        recipe = given if isinstance(given, Recipe) else Recipe(given, parameters)
        left_out = recipe.left_out
        spread = problem.range_before_running() if left_out else Fraction(1)
        algorithm = recipe.build(Target(experts, budget, spread), rounds)
        tuning = algorithm.tuning_source(budget, purpose) if left_out else None
        choice = _Choice(algorithm, question, left_out, tuning, spread if "eta" in left_out else Fraction(0))
    # Corollary 1's tuning depends on m0/U0 alone, so a given alpha says which budgets it can be for.
    alpha = choice.algorithm.parameters().get("alpha")
    if (
        question.budget is None
        and goal == "switches"
        and alpha is not None
        and alpha.is_Rational
        and alpha > 0
    ):
        budget = Budget(fraction(alpha) * rounds, rounds)
    return replace(choice, question=replace(question, budget=budget))


def _budget_for(goal: str, question: Question, problem: Problem, paths: BestPaths) -> tuple[Budget, str]:
    switches = len(paths.losses) - 1
    if goal not in TUNING_GOALS:
        raise InputError(f"parameters can be tuned for {', '.join(TUNING_GOALS)}, not {goal!r}")
    if question.budget:
        return question.budget, ", ".join(
            f"{name} = {value}" for name, value in question.budget.values().items()
        )
    if goal == "window" and question.window:
        return Budget.for_window(question.window), f"intervals of {question.window} rounds"
    if goal == "discount" and question.discount:
        return question.discount.budget, "the discount"
    if goal == "small-loss":
        if problem.feeds_back or (paths.losses[-1] or 0) <= 0:
            raise InputError(
                "the best path has no positive loss known before the run to tune for; give the budget L0"
            )
        return Budget.for_switches(
            switches, problem.rounds, paths.losses[-1]
        ), "the best path's loss, in hindsight"
    if goal != "switches":
        raise InputError(f"tuning for a {goal} needs the {goal}")
    return Budget.for_switches(switches, problem.rounds), count(switches, "switch", "es")


@dataclass(frozen=True)
class _Job:
    """Everything that is exact, and so the same at every precision."""

    whole: Problem
    choice: _Choice
    fed: Feed
    paths: BestPaths
    claims: Sequence[Claim]
    asked_by_name: bool
    comparator: Comparator | None
    log: logs.WeightLog | None
    dtype: str
    digits: int

    @property
    def problem(self) -> Problem:
        return self.whole.scored

    def attempt(self) -> tuple[Audit, bool]:
        problem, choice = self.problem, self.choice
        evidence, excess_losses = self._run()
        scorer = Scorer(
            problem, evidence, excess_losses, self._exact_total, self.fed.discrepancy, self.digits
        )
        regrets = {
            "static": scorer.static(),
            "shifting": scorer.shifting(self.paths),
            "adaptive": scorer.adaptive(),
            "discounted": scorer.discounted(),
            **({"generalized": scorer.generalized(self.comparator)} if self.comparator else {}),
        }
        results = tuple(judge(claim, evidence, self.comparator, self.digits) for claim in self.claims)
        result = Audit(
            choice.algorithm,
            problem.rounds,
            problem.cells.names,
            self._setting(scorer),
            scorer.enclose(evidence.loss_range),
            choice.tuned,
            choice.tuning,
            self.digits,
            current_bits(),
            scorer.enclose(scorer.total),
            scorer.mean(scorer.total),
            regrets,
            results,
            self._conformance(evidence),
            asked_by_name=self.asked_by_name,
        )
        return result, result.certified and not any(map(_is_open, results))

    def _run(self) -> tuple[Evidence, Array]:
        """The run as claims see it, and the learner's own loss by row."""
        problem, losses, own = self.problem, self.fed.by_round, []

        def score(rounds: slice, x: Array) -> None:
            rows = slice(*np.searchsorted(problem.round_of_row, [rounds.start, rounds.stop]))
            own.append(own_losses(problem, x[problem.round_of_row[rows] - rounds.start], rows))

        traced = trace(
            self.choice.algorithm,
            losses,
            BALLS,
            keep_weights=self.log is not None or any(claim.needs_weights for claim in self.claims),
            needed_bits=bits_for(self.digits),
            observe=None if problem.is_plain or self.log else score,
        )
        spread = self.choice.loss_range
        if not spread or spread < losses.widest_range:
            spread = loss_range(losses, problem.loss == LINEAR or self.choice.algorithm.needs_unit_losses)
        evidence = Evidence(self.choice.algorithm, losses, traced, spread, self.choice.question)
        if self.log:
            played = BALLS.number(self.log.played(problem).numerators.astype(object))
            evidence = replace(evidence, logged=self._linear_losses(played))
            own = [] if problem.is_plain else [own_losses(problem, played)]
        excess_losses = np.concatenate(own) if own else evidence.excess_losses
        if (largest_eta := problem.largest_exp_concave_eta) is not None:
            floors = (BALLS.number(table.value(1)) * table.floors for table in (problem.incurred, losses))
            curved = excess_losses + np.subtract(*floors)
            evidence = replace(evidence, curvature=Curvature(curved, largest_eta, self.fed.discrepancy))
        return evidence, excess_losses

    def _linear_losses(self, played: Array) -> Array:
        rows, rounds, starts = self.fed.by_row, self.fed.by_round, self.problem.starts
        by_row = (played * rows.excess).sum(axis=1) / played.sum(axis=1)
        floors = np.add.reduceat(rows.floors.astype(object), starts) - rounds.floors
        return np.asarray((np.add.reduceat(by_row, starts) + floors) / rows.denominator)

    @cached_property
    def _exact_total(self) -> Fraction | None:
        losses = self.fed.by_round
        size = (
            runs.rational_bits(self.choice.algorithm, losses)
            if self.problem.is_plain and not self.log
            else None
        )
        if size is None or size * losses.rounds > _EXACT_TOTAL_BITS:
            return None
        excess = trace(self.choice.algorithm, losses, RATIONALS).excess_losses.sum()
        return as_fraction(excess) + losses.total(losses.floors)

    def _setting(self, scorer: Scorer) -> Setting:
        problem, discrepancy = self.problem, self.fed.discrepancy
        return Setting(
            None if problem.loss == LINEAR else problem.loss.name,
            problem.gradient,
            problem.cells.rounds,
            self.whole.cells.rounds - problem.cells.rounds,
            int((~problem.cells.present).sum()),
            problem.bits if problem.feeds_back or problem.rounding else None,
            scorer.enclose(discrepancy) if discrepancy else None,
        )

    def _conformance(self, evidence: Evidence) -> Conformance | None:
        if self.log is None:
            return None
        if self.choice.tuned:
            return Conformance(
                None, self.dtype, reason=f"it needs the system's own {' and '.join(self.choice.tuned)}"
            )
        return conformance(self.log, self.problem, evidence, self.dtype)

    def draws(self, seed: int) -> Draws:
        if self.problem.loss != LINEAR or self.problem.has_blocks or self.log:
            raise InputError("experts are drawn only for the algorithm's own run on a table of losses")
        play = runs.play(self.choice.algorithm, self.problem.cells, seed)
        names = tuple(self.problem.cells.names[expert] for expert in play.draws)
        return Draws(seed, Enclosure.of(play.loss, self.digits), names)
