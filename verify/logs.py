"""Weights that another system logged, and whether they are those of the named algorithm."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from regretlab.reference import shapes
from regretlab.reference.claims import Evidence
from regretlab.reference.comparator import columns_named
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import evaluate
from regretlab.reference.learner import normalised
from regretlab.reference.losses import LINEAR
from regretlab.reference.numbers import BALLS, Numbers
from regretlab.reference.problem import Problem
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table
from regretlab.verify.results import Conformance, Departure
from regretlab.verify.tolerances import ROUNDINGS_A_STEP

DTYPES = ("float64", "float32", "float16")
_FLOATS = Numbers(lambda top, bottom: np.float64(top / bottom), np.exp, np.log, np.sqrt)
# auto's fastest learner has rate 4/scale, and its master adds as much again.
_AUTO_RATE = 8


@dataclass(frozen=True)
class WeightLog:
    """A row for each scored row of the problem, and perhaps one for the weights after the last."""

    weights: Table
    # How far printing can have moved each cell.
    printing: Array
    rows: int

    @classmethod
    def of(cls, given: Any, problem: Problem, names: tuple[str, ...] | None = None) -> WeightLog:
        """Cells given as text are taken to be rounded where they end."""
        cells, own_names = shapes.cells_and_names(given)
        shapes.require_rounds_and_experts(cells.shape)
        rows = problem.cells.rounds
        if len(cells) not in (rows, rows + 1):
            raise InputError(
                f"the weight log has {len(cells)} rows; expected {rows}, or one more after the last"
            )
        columns = _weight_columns(
            names or own_names or shapes.default_names(cells.shape[1]), problem.cells.names
        )
        try:
            table = Table.of(cells[:, columns], problem.cells.names)
        except InputError as error:
            raise InputError(f"the weight log: {error}") from None
        used = np.append(problem.is_scored, True)[: len(cells)]
        awake = np.vstack([problem.cells.present, np.ones(table.experts, bool)])[: len(cells)]
        faults = {
            "a negative weight": (table.numerators < 0).any(axis=1),
            "no weight for an awake expert": (awake & ~table.present).any(axis=1),
            "only zeros for the awake experts": ~(awake & (table.numerators > 0)).any(axis=1),
        }
        for fault, faulty in faults.items():
            if (faulty & used).any():
                raise InputError(f"row {(faulty & used).argmax() + 1} of the weight log has {fault}")
        return cls(table.rows(used), _printing(cells[:, columns])[used], int(problem.is_scored.sum()))

    def played(self, problem: Problem) -> Table:
        """What was logged for a sleeper is not played."""
        cells = self.weights.numerators[: self.rows] * problem.cells.present
        return Table(cells, self.weights.denominator, self.weights.names)


def _weight_columns(logged: tuple[str, ...], experts: tuple[str, ...]) -> list[int]:
    """By the experts' names, else as w1, w2, ..., else by place."""
    if set(experts) <= set(logged):
        return [logged.index(name) for name in experts]
    numbered = {
        int(match[2]): j
        for j, name in enumerate(logged)
        if (match := re.fullmatch(r"(?i)(w|p|weight)_?(\d+)", name))
    }
    if len(numbered) == len(experts):
        return [numbered[number] for number in sorted(numbered)]
    order = columns_named(logged, experts, "the weight log")
    if len(order) < len(experts):
        raise InputError(
            f"the weight log has no column for {next(name for name in experts if name not in logged)!r}"
        )
    return order


def _printing(cells: Array) -> Array:
    """One unit in the last place of the log's format, since 0.25 may be 0.250000 with its zeros dropped."""
    printed = [
        Decimal(cell) if isinstance(cell, str) and "/" not in cell else None
        for cell in cells.ravel().tolist()
    ]
    numbers = [number for number in printed if number is not None]
    if not numbers:
        return np.zeros(cells.shape)
    digits = max(len(number.as_tuple().digits) for number in numbers)
    place = min(int(number.as_tuple().exponent) for number in numbers)
    units = [place if not number else max(place, number.adjusted() + 1 - digits) for number in printed]
    # A log of whole numbers holds counts or choices, not rounded weights.
    return np.reshape([10.0 ** min(unit, 0) * (place < 0) for unit in units], cells.shape)


def conformance(log: WeightLog, problem: Problem, evidence: Evidence, dtype: str) -> Conformance:
    """Compare the log with the algorithm's own weights on the losses that the log's forecasts led to."""
    assert evidence.trace.weights is not None
    logged = np.nan_to_num(log.weights.floats())
    rounds = np.append(problem.round_of_row, problem.rounds)[: len(logged)]
    awake = np.vstack([problem.cells.present, np.ones(logged.shape[1], bool)])[: len(logged)]
    own = evidence.trace.weights[rounds]
    drift = np.append(0, np.cumsum(_drift(log, problem, evidence, dtype)))[rounds, None]
    floats = np.finfo(dtype)
    room = np.expm1(np.minimum(2 * drift + ROUNDINGS_A_STEP * float(floats.eps), 50))
    # A system may log its weights before or after renormalising them on the awake experts.
    readings = [normalised(own * awake.astype(int)).astype(float), own.astype(float)]
    allowed = [log.printing + expected * room + float(floats.tiny) for expected in readings]
    excesses = [abs(logged - expected) - limit for expected, limit in zip(readings, allowed, strict=True)]
    departed = (excesses[0] > 0).any(axis=1) & (excesses[1] > 0).any(axis=1)
    if not departed.any():
        return Conformance(True, dtype)
    row = int(departed.argmax())
    cell = row, int(excesses[0][row].argmax())
    numbers = (float(values[cell]) for values in (logged, readings[0], allowed[0]))
    return Conformance(False, dtype, Departure(int(rounds[row]) + 1, problem.cells.names[cell[1]], *numbers))


def _drift(log: WeightLog, problem: Problem, evidence: Evidence, dtype: str) -> Array:
    """For each round, how far floats and printing can move the logarithm of a weight."""
    rounding = ROUNDINGS_A_STEP * float(np.finfo(dtype).eps)
    sizes = np.nanmax(abs(problem.incurred.floats()), axis=1)
    doubts = np.zeros(len(sizes))
    if problem.loss is not LINEAR or problem.feeds_back:
        x = problem.cells.floats()
        y = np.zeros((len(x), 1)) if problem.outcomes is None else problem.outcomes.floats()

        def slope(forecasts: Array) -> Array:
            values = evaluate(problem.loss.slope, {"x": forecasts, "y": y}, _FLOATS)
            return np.broadcast_to(np.asarray(values, float), forecasts.shape)

        weights = np.nan_to_num(log.played(problem).floats())
        total = weights.sum(axis=1, keepdims=True)
        forecast = np.nansum(weights * x, axis=1, keepdims=True) / total
        magnitude = np.nanmax(abs(x), axis=1, keepdims=True) + abs(y)
        steepest = abs(slope(np.where(np.isnan(x), forecast, x))).max(axis=1, keepdims=True)
        sizes = sizes + (steepest * magnitude)[:, 0]
        # The log gives the system's own forecast only this closely, and so what the system was fed.
        blur = (
            np.nansum(log.printing[: log.rows] * abs(x - forecast), axis=1, keepdims=True) / total
            + rounding * magnitude
        )
        lowest, highest = np.nanmin(x, axis=1, keepdims=True), np.nanmax(x, axis=1, keepdims=True)
        turn = abs(slope(np.minimum(forecast + blur, highest)) - slope(np.maximum(forecast - blur, lowest)))
        asleep = ~problem.cells.present.all(axis=1, keepdims=True)
        doubts = (problem.gradient * turn * (highest - lowest) + asleep * steepest * blur)[:, 0]
    sizes, doubts = (np.add.reduceat(values, problem.starts) for values in (sizes, doubts))
    if evidence.algorithm.parameters().get("alpha") == 0:  # the system may keep cumulative losses
        sizes = sizes + np.cumsum(sizes) / ROUNDINGS_A_STEP
    return np.asarray(rounding + _rates(evidence) * (rounding * sizes + doubts))


def _rates(evidence: Evidence) -> Any:
    sequences, parameters = evidence.trace.sequences, evidence.algorithm.parameters()
    if "eta" in parameters:
        return float(evidence.algorithm.constant("eta", BALLS))
    if "epsilon" in parameters:
        return math.expm1(-math.log1p(-float(parameters["epsilon"])))
    return (
        sequences["eta"][1:].astype(float)
        if "eta" in sequences
        else _AUTO_RATE / sequences["scale"][1:].astype(float)
    )
