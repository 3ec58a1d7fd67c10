"""The algorithm that an audit runs, with the parameters that were left out tuned."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.claims.evidence import Question
from regretlab.reference.errors import InputError
from regretlab.reference.exact import fraction
from regretlab.reference.paths import BestPaths
from regretlab.reference.problem import Problem
from regretlab.reference.tune import Family, Recipe
from regretlab.reference.wording import count

TUNING_GOALS = ("switches", "window", "discount", "small-loss")


@dataclass(frozen=True)
class Choice:
    """The algorithm, and what it was tuned for if parameters were left out."""

    algorithm: Algorithm
    question: Question
    tuned: tuple[str, ...] = ()
    tuning: str | None = None
    # The range that eta was tuned for, if it was.
    loss_range: Fraction = Fraction(0)


def choose(
    given: Algorithm | Family | Recipe,
    parameters: dict[str, Any],
    problem: Problem,
    question: Question,
    paths: BestPaths,
    goal: str,
) -> Choice:
    budget, purpose = _budget_for(goal, question, problem, paths)
    experts, rounds = problem.cells.experts, problem.rounds
    if isinstance(given, Algorithm) and not isinstance(given, GeneralizedShare):
        if parameters:
            raise InputError(
                f"{min(parameters)} is not an option of audit, and the algorithm has its parameters"
            )
        choice = Choice(given, question)
    else:
        recipe = given if isinstance(given, Recipe) else Recipe(given, parameters)
        left_out = recipe.left_out
        spread = problem.range_before_running() if left_out else Fraction(1)
        algorithm = recipe.build(Target(experts, budget, spread), rounds)
        tuning = algorithm.tuning_source(budget, purpose) if left_out else None
        choice = Choice(algorithm, question, left_out, tuning, spread if "eta" in left_out else Fraction(0))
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
    algorithm = choice.algorithm.among(problem.cells.names)
    return replace(choice, algorithm=algorithm, question=replace(question, budget=budget))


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
