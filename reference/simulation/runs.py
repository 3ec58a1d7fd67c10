"""Running an algorithm in arbitrary precision."""

import random
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from regretlab.reference import limits
from regretlab.reference.arithmetic.number_systems import BALLS, RATIONALS, Floats, Numbers, as_fraction
from regretlab.reference.arithmetic.precision import (
    DEFAULT_DIGITS,
    bits_for,
    certify,
    rounds_states,
    working_precision,
)
from regretlab.reference.arithmetic.symbolic import Symbolic
from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.problems.loss_functions import LINEAR
from regretlab.reference.problems.problem import Problem
from regretlab.reference.problems.shapes import NumberArray
from regretlab.reference.problems.table import Table
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.simulation.feedback import feed
from regretlab.reference.simulation.tracing import learner_for, normalised, trace
from regretlab.reference.support.notebook import run_html
from regretlab.reference.tabular.frames import arranged
from regretlab.reference.tabular.row_labels import RowLabels, result_frame

NUMBER_SYSTEMS = ("auto", "rational", "certified", "mpmath", "symbolic")
_MPMATH_GUARD_DIGITS = 15
_DRAW_BITS = 64


@dataclass(frozen=True)
class Run:
    """Arrays of Fractions where the run is rational, else of Arb balls, unless another system was asked for.

    Row t of `weights` is played before loss t, on the awake experts; one more row follows the last loss.
    A row that has no prediction, or no loss, holds None there.
    """

    experts: tuple[str, ...]
    weights: NumberArray
    losses: NumberArray
    predictions: NumberArray
    total_loss: Any
    # Over the rows that have a loss, or None if none has.
    mean_loss: Any = None
    labels: RowLabels | None = field(default=None, repr=False)
    # Whether the algorithm's state was rounded now and then; see docs/certified.md.
    is_rounded: bool = False

    to_frame = result_frame
    _repr_html_ = run_html


@dataclass(frozen=True)
class Play:
    """The expert drawn in each round, as a column index, and the loss that the draws came to."""

    draws: tuple[int, ...]
    loss: Fraction


def run(
    algorithm: Algorithm,
    losses: Any,
    *,
    digits: int = DEFAULT_DIGITS,
    numbers: str = "auto",
    blocks: Any = None,
    delay: int = 1,
) -> Run:
    """Run on a table of losses. Every weight is certified to `digits` significant digits."""
    return solve(algorithm, Problem.of(losses, blocks=blocks, delay=delay, digits=digits), digits, numbers)


def combine(
    algorithm: Algorithm,
    forecasts: Any,
    outcomes: Any = None,
    *,
    loss: Any = "square",
    gradient: bool | None = None,
    blocks: Any = None,
    delay: int = 1,
    allow_wild: bool = False,
    digits: int = DEFAULT_DIGITS,
    numbers: str = "auto",
) -> Run:
    """Combine forecasts row by row. Under log-wealth they are price relatives, with no outcomes."""
    problem = Problem.of(
        forecasts,
        outcomes,
        loss=loss,
        gradient=gradient,
        blocks=blocks,
        delay=delay,
        allow_wild=allow_wild,
        digits=digits,
    )
    return solve(algorithm, problem, digits, numbers)


def play(algorithm: Algorithm, losses: Any, seed: int) -> Play:
    """Draw an expert each round from the run's weights. The same seed draws the same experts."""
    table, source = Table.of(arranged(losses, None, None).data), random.Random(seed)
    if not table.present.any(axis=1).all():
        raise InputError("every round needs an awake expert to draw")
    draws = []
    with working_precision(4 * _DRAW_BITS):
        for weights in run(algorithm, table, numbers="certified").weights[:-1]:
            # An odd numerator keeps the draw off the short fractions that sums of weights can equal.
            chance = BALLS.number(Fraction(2 * source.getrandbits(_DRAW_BITS) + 1, 2 ** (_DRAW_BITS + 1)))
            draws.append(next(j for j, mass in enumerate(accumulate(weights)) if chance < mass))
    return Play(tuple(draws), table.total(table.numerators[np.arange(table.rounds), draws]))


def solve(algorithm: Algorithm, problem: Problem, digits: int = DEFAULT_DIGITS, numbers: str = "auto") -> Run:
    if numbers not in NUMBER_SYSTEMS:
        raise InputError(f"numbers must be one of {', '.join(NUMBER_SYSTEMS)}, not {numbers!r}")
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"expected an algorithm with its parameters, such as Hedge(eta=1), not {algorithm!r}"
        )
    result, scored = (
        _solved(algorithm.among(problem.cells.names), problem, digits, numbers),
        int(problem.is_scored.sum()),
    )
    with working_precision(bits_for(digits) + 64):
        result = replace(result, mean_loss=result.total_loss / scored if scored else None)
    if (labels := problem.labels) is None:
        return result
    weights, losses, predictions = map(labels.restored, (result.weights, result.losses, result.predictions))
    return replace(result, weights=weights, losses=losses, predictions=predictions, labels=labels)


def _solved(algorithm: Algorithm, problem: Problem, digits: int, numbers: str) -> Run:
    fed = feed(algorithm, problem.scored).by_round if problem.is_scored.any() else None
    if numbers == "auto":
        size = algorithm.rational_bits(fed) if fed and problem.loss == LINEAR else None
        small = size is not None and size * problem.cells.rounds <= limits.RATIONAL_BITS
        numbers = "rational" if small else "certified"
    if numbers == "rational":
        exact = _run(algorithm, problem, fed, RATIONALS)
        convert = np.frompyfunc(lambda value: None if value is None else as_fraction(value), 1, 1)
        return Run(
            exact.experts, *map(convert, (exact.weights, exact.losses, exact.predictions, exact.total_loss))
        )
    if numbers != "certified":
        return _run(
            algorithm,
            problem,
            fed,
            Symbolic() if numbers == "symbolic" else Floats(digits + _MPMATH_GUARD_DIGITS),
        )
    needed = bits_for(digits) + 4

    def attempt() -> tuple[Run | None, bool]:
        result = _run(algorithm, problem, fed, BALLS, needed)
        amounts = (
            ball for ball in (*result.losses, *result.predictions, result.total_loss) if ball is not None
        )
        good = all(ball.is_finite() and ball.rel_one_accuracy_bits() >= needed for ball in amounts) and all(
            ball.rel_accuracy_bits() >= needed
            or (ball.contains(0) and ball.rel_one_accuracy_bits() >= needed)
            for ball in result.weights.ravel().tolist()
        )
        return (replace(result, is_rounded=rounds_states()) if good else None), good

    result = certify(attempt, needed, problem.cells.rounds, problem.cells.experts)
    if result is None:
        raise PrecisionError(f"{digits} digits could not be certified below the precision cap")
    return result


def _run(algorithm: Algorithm, problem: Problem, fed: Table | None, numbers: Numbers, needed: int = 0) -> Run:
    cells, scored = problem.cells, problem.is_scored
    predictions, losses = np.full(cells.rounds, None), np.full(cells.rounds, None)
    if fed is None:
        by_round = normalised(np.array([learner_for(algorithm, numbers, 1, cells.experts).weights.entries]))
    else:
        traced = trace(algorithm, fed, numbers, keep_weights=True, keep_statistics=False, needed_bits=needed)
        assert traced.weights is not None
        by_round = traced.weights
        if problem.is_plain and scored.all():
            losses = traced.excess_losses + cells.floors * numbers.number(cells.value(1))
            return Run(cells.names, by_round, losses, losses, numbers.sum(losses))
    weights, forecast = by_round[problem.round_played], cells.present.any(axis=1)
    if forecast.any():
        awake = problem.on_the_awake(
            weights[forecast], algorithm.first_weights(cells.experts), numbers, forecast
        )
        combined = problem.combined(awake, numbers, forecast)
        predictions[forecast], weights[forecast] = combined[:, 0], normalised(awake)
        if scored.any():
            losses[scored] = problem.loss_of(combined[scored[forecast]], numbers, scored)[:, 0]
    return Run(
        cells.names,
        np.vstack([weights, by_round[-1]]),
        losses,
        predictions,
        sum(losses[scored], numbers.zero),
    )
