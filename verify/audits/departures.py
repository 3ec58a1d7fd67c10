"""Where logged weights leave the named algorithm by more than printing and floats explain."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regretlab.reference.arithmetic.number_systems import BALLS, Numbers
from regretlab.reference.claims import Evidence
from regretlab.reference.formulas.evaluation import evaluate
from regretlab.reference.problems.loss_functions import LINEAR
from regretlab.reference.problems.problem import Problem
from regretlab.reference.problems.shapes import Array
from regretlab.reference.simulation.feedback import feed
from regretlab.reference.simulation.runs import run
from regretlab.reference.simulation.tracing import normalised
from regretlab.verify.audits.logs import WeightLog
from regretlab.verify.audits.results import Departure, LogCheck
from regretlab.verify.cases import sensitivity, tolerances

_FLOATS = Numbers(
    lambda top, bottom: np.float64(top / bottom),
    exp=np.exp,
    log=np.log,
    sqrt=np.sqrt,
    floor=np.floor,
    pi=lambda: np.pi,
)
# Once a weight may be off by this share of itself, agreement shows nothing.
_WIDEST_TELLING_ROOM = 0.25


def conformance(log: WeightLog, problem: Problem, evidence: Evidence, dtype: str) -> LogCheck:
    """Compare the log with the algorithm's weights on the losses that the log's own forecasts led to."""
    assert evidence.trace.weights is not None
    comparison = _Comparison(log, problem, evidence.algorithm.first_weights(problem.cells.experts), dtype)
    floats, doubts = comparison.drifts(evidence)
    if (absolute := comparison.measured_room(evidence)) is not None:
        comparison = replace(comparison, absolute=absolute)
    if departure := comparison.departure(evidence.trace.weights, floats + doubts):
        return LogCheck(False, dtype, departure)
    if absolute is not None:
        # Near a tie, floats could have gone far astray. A log that is close shows that they did not.
        close = replace(comparison, absolute=np.minimum(absolute, np.finfo(dtype).eps ** 0.5))
        comparison = comparison if close.departure(evidence.trace.weights, floats + doubts) else close
    blind = _room(floats + doubts) + comparison.absolute * problem.cells.experts > _WIDEST_TELLING_ROOM
    if blind.any() and doubts.any():
        # A coarse log hides what its system was fed, but it may still match the algorithm's own run.
        own = run(evidence.algorithm, feed(evidence.algorithm, problem).by_round, numbers="certified")
        if comparison.departure(own.weights, floats) is None:
            blind = _room(floats) > _WIDEST_TELLING_ROOM
    if not blind.any():
        return LogCheck(True, dtype)
    last = int(blind.argmax())
    reason = f"it agrees up to round {last}; from there, its printing and {dtype} could explain a real fault"
    return LogCheck(None, dtype, reason=reason, checked_to=last)


def _room(drift: Array) -> Array:
    return np.asarray(np.expm1(np.minimum(2 * drift, 50)))


@dataclass(frozen=True)
class _Comparison:
    log: WeightLog
    problem: Problem
    prior: Any
    dtype: str
    # By round, for an algorithm whose sensitivity has to be measured: how far a weight may be off.
    absolute: Any = 0

    def departure(self, weights: Array, drift: Array) -> Departure | None:
        problem, logged = self.problem, np.nan_to_num(self.log.weights.floats())
        rounds = np.append(problem.round_played, problem.rounds)[: len(logged)]
        awake = np.vstack([problem.cells.present, np.ones(logged.shape[1], bool)])[: len(logged)]
        # A system may log its weights before or after renormalising them on the awake experts.
        on_the_awake = np.vstack(
            [problem.on_the_awake(weights[problem.round_played], self.prior, BALLS), weights[-1]]
        )
        readings = [normalised(on_the_awake[: len(logged)]).astype(float), weights[rounds].astype(float)]
        floor = self.log.printing + float(np.finfo(self.dtype).tiny)
        if np.ndim(self.absolute):  # renormalising on a little awake weight magnifies an error
            held = (readings[1] * awake).sum(axis=1)
            floor = (
                floor
                + (self.absolute[rounds] * awake.sum(axis=1) / np.where(held > 0, held, 1e-300))[:, None]
            )
        allowed = [floor + expected * _room(drift)[rounds, None] for expected in readings]
        excesses = [abs(logged - expected) - limit for expected, limit in zip(readings, allowed, strict=True)]
        departed = (excesses[0] > 0).any(axis=1) & (excesses[1] > 0).any(axis=1)
        if not departed.any():
            return None
        row = int(departed.argmax())
        cell = row, int(excesses[0][row].argmax())
        numbers = (float(values[cell]) for values in (logged, readings[0], allowed[0]))
        in_round = np.append(problem.round_of_row, problem.rounds)[row]
        return Departure(int(in_round) + 1, problem.cells.names[cell[1]], *numbers)

    @property
    def _eps(self) -> float:
        return float(np.finfo(self.dtype).eps)

    def drifts(self, evidence: Evidence) -> tuple[Array, Array]:
        """How far a weight's logarithm can have moved by each round: through floats, and through printing."""
        problem, rounding = self.problem, tolerances.ROUNDINGS_A_STEP * self._eps
        sizes = np.nanmax(abs(problem.incurred.floats()), axis=1)
        doubts = np.zeros(len(sizes))
        if problem.loss != LINEAR or problem.feeds_back:
            cancelled, doubts = self._through_the_loss()
            sizes = sizes + cancelled
        sizes, doubts = (np.add.reduceat(values, problem.starts) for values in (sizes, doubts))
        if evidence.algorithm.constant_share == 0:  # the system may keep cumulative losses
            sizes = sizes + np.cumsum(sizes) / tolerances.ROUNDINGS_A_STEP
        rates = _steepness(evidence)
        rates = np.zeros(len(sizes)) if rates is None else rates
        return np.cumsum([rounding, *(rounding * (1 + rates * sizes))]), np.cumsum([0, *(rates * doubts)])

    def measured_room(self, evidence: Evidence) -> Array | None:
        """For an algorithm with no proved steepness."""
        if _steepness(evidence) is not None:
            return None
        problem, doubts, weights = self.problem, None, np.asarray(evidence.trace.weights, float)
        if problem.loss != LINEAR or problem.feeds_back:
            cancelled, doubts = self._through_the_loss()
            doubts = np.add.reduceat(
                doubts + tolerances.ROUNDINGS_A_STEP * self._eps * cancelled, problem.starts
            )
        return sensitivity.allowances(evidence.algorithm, evidence.losses, weights, self.dtype, doubts)

    def _through_the_loss(self) -> tuple[Array, Array]:
        """By row: the size of what floats round on the way to a loss, and the doubt about what was fed."""
        problem, x = self.problem, self.problem.cells.floats()
        y = np.zeros((len(x), 1)) if problem.outcomes is None else problem.outcomes.floats()

        def slope(forecasts: Array) -> Array:
            values = evaluate(problem.loss.slope, {"x": forecasts, "y": y}, _FLOATS)
            return np.broadcast_to(np.asarray(values, float), forecasts.shape)

        def by_row(reduce: Any, cells: Array) -> Array:
            return np.asarray(reduce(cells, axis=1, keepdims=True))

        weights = np.nan_to_num(self.log.played(problem).floats())
        total = by_row(np.sum, weights)
        forecast, lowest, highest = (
            by_row(np.nansum, weights * x) / total,
            by_row(np.nanmin, x),
            by_row(np.nanmax, x),
        )
        magnitude = by_row(np.nanmax, abs(x)) + abs(y)
        steepest = by_row(np.max, abs(slope(np.where(np.isnan(x), forecast, x))))
        # The log gives the system's own forecast only this closely.
        blur = by_row(np.nansum, self.log.printing[: self.log.rows] * abs(x - forecast)) / total
        blur += tolerances.ROUNDINGS_A_STEP * self._eps * magnitude
        turn = abs(slope(np.minimum(forecast + blur, highest)) - slope(np.maximum(forecast - blur, lowest)))
        doubts = problem.gradient * turn * (highest - lowest) + by_row(np.any, np.isnan(x)) * steepest * blur
        return (steepest * magnitude)[:, 0], doubts[:, 0]


def _steepness(evidence: Evidence) -> Array | None:
    return evidence.algorithm.steepness(evidence.losses.numerators, evidence.trace.sequences)
