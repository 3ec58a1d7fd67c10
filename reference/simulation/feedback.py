"""The exact linear losses that an algorithm is fed when they depend on its own weights.

Through the gradient trick or a sleeper's charge, radii would grow without end. So the audited run is
defined as the one that rounds each combined forecast, and what is fed, to `Problem.bits` extra bits.
That suits Algorithm 1, whose theorems then hold exactly for what was fed. For other algorithms see `true_feedback`.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import (
    PrecisionLostError,
    certify,
    rounds_states,
    working_precision,
)
from regretlab.reference.errors import InputError
from regretlab.reference.formulas.evaluation import extended_value, is_infinite
from regretlab.reference.problems.loss_functions import LINEAR
from regretlab.reference.problems.problem import Problem, nearest, rounded_up
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.pooled import takes_own_gradients
from regretlab.reference.protocol.regret_driven import takes_regrets
from regretlab.reference.simulation.learner import GuardedLearner, require_losses, require_size
from regretlab.reference.simulation.tracing import learner_for
from regretlab.reference.simulation.true_feedback import BLUR_UNITS, FedTable, rounded_feedback
from regretlab.reference.support import progress


@dataclass(frozen=True)
class Feed:
    by_row: Table
    by_round: Table
    # In a round, regret in the convex loss exceeds regret in what was fed by less than this.
    discrepancy: Fraction = Fraction(0)
    # Whether the weights that made the forecasts came from a rounded run.
    rounds_state: bool = False


def feed(algorithm: Algorithm, problem: Problem, logged: Table | None = None) -> Feed:
    """For a problem of scored rows. With `logged` weights, a row each, those make the forecasts instead."""
    require_size(algorithm, problem.rounds, problem.cells.experts)
    longest_block = int(np.bincount(problem.blocks).max())
    if not problem.feeds_back:
        rows = problem.incurred
        sums = problem.by_round(rows)
        if problem.loss == LINEAR:
            return Feed(rows, sums)
        if takes_regrets(algorithm, is_linear=False):  # the losses are known, but the regrets are not
            sums = _with_problem(sums, problem)
        return Feed(rows, sums, _grid_error(problem) * longest_block)
    cells = problem.cells
    needed = problem.unit.bit_length() + int(abs(cells.numerators).max()).bit_length()
    if logged is None and not (algorithm.is_branch_free or algorithm.updates_exponentially):
        return _unrounded(algorithm, problem, needed, longest_block)
    fed, issued, rounds_state = certify(
        lambda: ((*_play(algorithm, problem, logged), rounds_states()), True),
        needed,
        cells.rounds,
        cells.experts,
    )
    rows = Table(fed, problem.unit, cells.names)
    sums = problem.by_round(rows)
    if takes_own_gradients(algorithm, problem.gradient):
        sums = _with_problem(sums, problem, is_logged=True)
    elif not problem.gradient and problem.loss != LINEAR and takes_regrets(algorithm, is_linear=False):
        sums = _with_problem(sums, problem)  # as above: no table holds its regrets
    return Feed(rows, sums, _discrepancy(problem, issued) * longest_block, rounds_state)


def _with_problem(sums: Table, problem: Problem, is_logged: bool = False) -> FedTable:
    unrounded = np.zeros(problem.rounds, int)
    return FedTable(
        sums.numerators,
        sums.denominator,
        sums.names,
        problem=problem,
        rounded_rows=unrounded,
        is_logged=is_logged,
    )


def _unrounded(algorithm: Algorithm, problem: Problem, needed: int, longest_block: int) -> Feed:
    cells = problem.cells

    def attempt() -> tuple[tuple[Array, Array, bool], bool]:
        learner = learner_for(algorithm, BALLS, problem.rounds, cells.experts)
        assert isinstance(learner, GuardedLearner)
        return (*rounded_feedback(learner, problem, needed), rounds_states()), True

    fed, is_rounded, rounds_state = certify(attempt, needed, cells.rounds, cells.experts)
    rows = Table(fed, problem.unit, cells.names)
    sums, rounded_rows = problem.by_round(rows), np.add.reduceat(is_rounded.astype(int), problem.starts)
    require_losses(algorithm, sums.numerators, sums.denominator)
    by_round = FedTable(
        sums.numerators, sums.denominator, sums.names, problem=problem, rounded_rows=rounded_rows
    )
    return Feed(rows, by_round, BLUR_UNITS * _grid_error(problem) * longest_block, rounds_state)


def _play(algorithm: Algorithm, problem: Problem, logged: Table | None) -> tuple[Array, Array]:
    """The fed numerators by row, and the rounded forecasts in units of the data's last place / 2^bits."""
    cells, starts = problem.cells, [*problem.starts.tolist(), problem.cells.rounds]
    learner = learner_for(algorithm, BALLS, problem.rounds, cells.experts)
    charges = _Charges(problem, BALLS.number(np.array(algorithm.first_weights(cells.experts))))
    fed, issued = np.empty(cells.numerators.shape, object), np.empty(cells.rounds, object)
    for t in range(1, problem.rounds + 1):
        rows = range(starts[t - 1], starts[t])
        own = np.fromiter(learner.weights.entries, object)
        for row in rows:
            weights = own if logged is None else BALLS.number(logged.numerators[row].astype(object))
            try:
                issued[row], fed[row] = charges.of(row, weights)
            except PrecisionLostError:
                raise learner.lost() from None
        if logged is None:
            losses = fed[rows.start : rows.stop].sum(axis=0, keepdims=True)
            learner.learn(*learner.rows_of(losses, problem.unit))
        progress.report("Forecasting", t, problem.rounds)
    return fed, issued


class _Charges:
    def __init__(self, problem: Problem, prior: Array) -> None:
        self.prior = prior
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
            weights, total = self.prior[awake], self.prior[awake].sum()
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
    """A regret is a difference of two losses, each rounded at most twice."""
    return 4 * (Fraction(1, problem.unit) + problem.input_rounding)


def _discrepancy(problem: Problem, issued: Array) -> Fraction:
    """What rounding can add to a round's regret.

    Let f be the loss, x the true forecast and x' the issued one, at most one step away. The learner's f(x) exceeds
    f(x') by at most M, the most that f moves within a step. The fed losses are taken at x', where their mean under
    the weights is off by at most |f'(x')| times a step under the gradient trick, and by M for a sleeper's charge.
    So twice the sum of the two covers every case, and `_grid_error` covers the rounding of what is fed.
    """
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
