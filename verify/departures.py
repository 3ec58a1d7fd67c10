"""Where logged weights leave the named algorithm by more than printing and floats explain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.reference.claims import Evidence
from regretlab.reference.evaluation import evaluate
from regretlab.reference.feedback import feed
from regretlab.reference.learner import normalised
from regretlab.reference.losses import LINEAR
from regretlab.reference.numbers import Numbers
from regretlab.reference.problem import Problem
from regretlab.reference.runs import run
from regretlab.reference.shapes import Array
from regretlab.verify import tolerances
from regretlab.verify.logs import WeightLog
from regretlab.verify.results import Conformance, Departure

_FLOATS = Numbers(lambda top, bottom: np.float64(top / bottom), np.exp, np.log, np.sqrt)
# auto's fastest learner has rate 4/scale, and its master adds as much again.
_AUTO_RATE = 8
# Once a weight may be off by this share of itself, agreement shows nothing.
_WIDEST_TELLING_ROOM = 0.25


def conformance(log: WeightLog, problem: Problem, evidence: Evidence, dtype: str) -> Conformance:
    """Compare the log with the algorithm's weights on the losses that the log's own forecasts led to."""
    assert evidence.trace.weights is not None
    comparison = _Comparison(log, problem, dtype)
    floats, doubts = comparison.drifts(evidence)
    if departure := comparison.departure(evidence.trace.weights, floats + doubts):
        return Conformance(False, dtype, departure)
    blind = _room(floats + doubts) > _WIDEST_TELLING_ROOM
    if blind.any() and doubts.any():
        # A coarse log hides what its system was fed, but it may still match the algorithm's own run.
        own = run(evidence.algorithm, feed(evidence.algorithm, problem).by_round, numbers="certified")
        if comparison.departure(own.weights, floats) is None:
            blind = _room(floats) > _WIDEST_TELLING_ROOM
    if not blind.any():
        return Conformance(True, dtype)
    last = int(blind.argmax())
    reason = f"it agrees up to round {last}; from there, its printing and {dtype} could explain a real fault"
    return Conformance(None, dtype, reason=reason, checked_to=last)


def _room(drift: Array) -> Array:
    return np.asarray(np.expm1(np.minimum(2 * drift, 50)))


@dataclass(frozen=True)
class _Comparison:
    log: WeightLog
    problem: Problem
    dtype: str

    def departure(self, weights: Array, drift: Array) -> Departure | None:
        problem, logged = self.problem, np.nan_to_num(self.log.weights.floats())
        rounds = np.append(problem.round_played, problem.rounds)[: len(logged)]
        awake = np.vstack([problem.cells.present, np.ones(logged.shape[1], bool)])[: len(logged)]
        # A system may log its weights before or after renormalising them on the awake experts.
        readings = [
            normalised(weights[rounds] * awake.astype(int)).astype(float),
            weights[rounds].astype(float),
        ]
        floor = self.log.printing + float(np.finfo(self.dtype).tiny)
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
        if evidence.algorithm.parameters().get("alpha") == 0:  # the system may keep cumulative losses
            sizes = sizes + np.cumsum(sizes) / tolerances.ROUNDINGS_A_STEP
        rates = _rates(evidence)
        return np.cumsum([rounding, *(rounding * (1 + rates * sizes))]), np.cumsum([0, *(rates * doubts)])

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


def _rates(evidence: Evidence) -> Any:
    if "scale" in evidence.trace.sequences:
        return _AUTO_RATE / evidence.trace.sequences["scale"][1:].astype(float)
    return tolerances.rates(evidence.algorithm, evidence.losses.numerators)
