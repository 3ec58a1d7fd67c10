"""The exact linear losses that an algorithm is fed when they depend on its own weights.

Through the gradient trick or a sleeper's charge, radii would grow without end. So the audited run is
defined as the one that rounds each combined forecast, and what is fed, to `Problem.bits` extra bits.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from regretlab.reference import progress
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import extended_value, is_infinite
from regretlab.reference.learner import learner_for
from regretlab.reference.losses import LINEAR
from regretlab.reference.numbers import BALLS
from regretlab.reference.precision import PrecisionLostError, certify, working_precision
from regretlab.reference.problem import Problem, nearest, rounded_up
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table


@dataclass(frozen=True)
class Feed:
    by_row: Table
    by_round: Table
    # In a round, regret in the convex loss exceeds regret in what was fed by less than this.
    discrepancy: Fraction = Fraction(0)


def feed(algorithm: Algorithm, problem: Problem, logged: Table | None = None) -> Feed:
    """For a problem of scored rows. With `logged` weights, a row each, those make the forecasts instead."""
    algorithm.require_size(problem.rounds, problem.cells.experts)
    longest_block = int(np.bincount(problem.blocks).max())
    if not problem.feeds_back:
        rows = problem.incurred
        return Feed(
            rows,
            problem.by_round(rows),
            Fraction(0) if problem.loss == LINEAR else _grid_error(problem) * longest_block,
        )
    cells = problem.cells
    needed = problem.unit.bit_length() + int(abs(cells.numerators).max()).bit_length()
    fed, issued = certify(
        lambda: (_play(algorithm, problem, logged), True), needed, cells.rounds, cells.experts
    )
    rows = Table(fed, problem.unit, cells.names)
    return Feed(rows, problem.by_round(rows), _discrepancy(problem, issued) * longest_block)


def _play(algorithm: Algorithm, problem: Problem, logged: Table | None) -> tuple[Array, Array]:
    """The fed numerators by row, and the rounded forecasts in units of the data's last place / 2^bits."""
    cells, starts = problem.cells, [*problem.starts.tolist(), problem.cells.rounds]
    learner = learner_for(algorithm, BALLS, problem.rounds, cells.experts)
    state, charges = learner.init(), _Charges(problem)
    fed, issued = np.empty(cells.numerators.shape, object), np.empty(cells.rounds, object)
    for t in range(1, problem.rounds + 1):
        rows = range(starts[t - 1], starts[t])
        for row in rows:
            weights = state.x if logged is None else BALLS.number(logged.numerators[row].astype(object))
            try:
                issued[row], fed[row] = charges.of(row, weights)
            except PrecisionLostError:
                raise PrecisionLostError(t / problem.rounds) from None
        if logged is None:
            losses = Table(fed[rows.start : rows.stop].sum(axis=0, keepdims=True), problem.unit, cells.names)
            state, _ = learner.step(state, learner.decays(losses, t)[0])
        progress.report("Forecasting", t, problem.rounds)
    return fed, issued


class _Charges:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.present, self.unit = problem, problem.cells.present, problem.unit
        self.forecast_unit = problem.cells.denominator << problem.bits
        self.forecasts = problem.cells.numerators.astype(object) << problem.bits
        if not problem.gradient:
            self.own = _rounded(
                problem.incurred.numerators.astype(object) * self.unit, problem.incurred.denominator
            )

    def of(self, row: int, weights: Array) -> tuple[int, Array]:
        awake = self.present[row]
        weights, forecasts = weights[awake], self.forecasts[row]
        if (total := weights.sum()) == 0:
            raise InputError(f"in scored row {row + 1}, every awake expert has weight 0")
        issued = nearest(weights.dot(forecasts[awake]) / total)
        if self.problem.gradient:  # a sleeper's linearised loss is then exactly 0
            offsets = np.where(awake, forecasts - issued, 0) * (self.unit // self.forecast_unit)
            return issued, _times(offsets, self._at(self.problem.loss.slope, issued, row))
        charge = _times(np.array([self.unit], object), self._at(self.problem.loss.formula, issued, row))
        return issued, np.where(awake, self.own[row], charge)

    def _at(self, formula: Any, issued: int, row: int) -> Any:
        values, outcomes = {"x": Fraction(issued, self.forecast_unit)}, self.problem.outcomes
        if outcomes is not None:
            values["y"] = outcomes.value(outcomes.numerators[row, 0])
        value = extended_value(formula, values, BALLS)
        if is_infinite(value):
            raise InputError(f"in scored row {row + 1}, the loss or its slope is not finite")
        return value


def _times(integers: Array, factor: Fraction | arb) -> Array:
    if isinstance(factor, Fraction):
        return _rounded(integers * factor.numerator, factor.denominator)
    return np.array([nearest(factor * integer) for integer in integers], dtype=object)


def _rounded(tops: Array, bottom: int) -> Array:
    return np.asarray((2 * tops + bottom) // (2 * bottom))


def _grid_error(problem: Problem) -> Fraction:
    return 4 * (Fraction(1, problem.unit) + problem.input_rounding)


def _discrepancy(problem: Problem, issued: Array) -> Fraction:
    """Twice what the loss and its tangent can move by within one step of a rounded forecast, and then some."""
    step = Fraction(1, problem.cells.denominator << problem.bits)
    with working_precision(2 * problem.unit.bit_length()):
        centres = issued[:, None] * BALLS.number(step)
        nearby = problem.loss_of(centres + arb(0, 1) * BALLS.number(step), BALLS)
        moved = abs(nearby - problem.loss_of(centres, BALLS))
        if problem.gradient:
            moved = moved + abs(problem.loss_of(centres, BALLS, formula=problem.loss.slope)) * BALLS.number(
                step
            )
        largest = max(ball.upper() for ball in moved.flat)
        return rounded_up(2 * largest + BALLS.number(_grid_error(problem)), digits=1)
