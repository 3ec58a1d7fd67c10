"""A forecaster that takes one row at a time. It runs the same rules on NumPy, since a call to JAX costs more."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from regretlab.fast import combining, inputs, saving
from regretlab.fast.charging import Charging, Row, charges, combined
from regretlab.fast.loops import Position, Rows
from regretlab.fast.rules import rule_for
from regretlab.fast.spaces import Array, Logs
from regretlab.reference import shapes
from regretlab.reference.algorithms.auto import Auto
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.errors import InputError
from regretlab.reference.files import replacing

_LOGS = Logs(np)


class Forecaster:
    """Combines the forecasts of `experts`, a number or their names. With `loss=None` it is fed losses.

    Forecasts are a sequence in the experts' order, or a mapping by name. A missing one is a sleeper.
    """

    def __init__(
        self,
        algorithm: Algorithm | None = None,
        experts: int | Sequence[str] = (),
        *,
        loss: Any = "square",
        gradient: bool | None = None,
    ) -> None:
        self.algorithm = Auto() if algorithm is None else algorithm
        self.experts = shapes.default_names(experts) if isinstance(experts, int) else tuple(map(str, experts))
        if not self.experts:
            raise InputError("a forecaster needs its experts: their number or their names")
        shapes.require_distinct(self.experts)
        self._needs_outcome = loss not in (None, "log-wealth")
        self.charging = Charging.of(loss, self._needs_outcome, gradient)
        self._rule = rule_for(self.algorithm)
        self._functions = self.charging.functions(np)
        self._parameters = self._rule.parameters(self.algorithm, np.array([1]), len(self.experts))
        self._varies = any(map(np.ndim, self._parameters.values()))
        self.position = combining.start(
            self._rule, _LOGS, inputs.prior_of(self.algorithm, len(self.experts), float)
        )

    @property
    def rounds(self) -> int:
        """How many rounds it has learned from."""
        return int(self.position.state.t)

    @property
    def weights(self) -> Array:
        return _LOGS.proportions(self.position.state.weights)

    def predict(self, forecasts: Any) -> float:
        """The combined forecast, or NaN if no expert made one."""
        return float(combined(_LOGS, self.position.state.weights, self._row(forecasts))[0])

    def update(self, forecasts: Any, outcome: Any = None, *, end_block: bool = True) -> None:
        """Learn from one row. With `end_block=False` the weights wait for the row that ends the block."""
        row = self._row(forecasts)
        if outcome is None and self._needs_outcome:
            outcome = math.nan
        observed = inputs.as_outcomes([0 if outcome is None else outcome], (1,))
        self.charging.require_domain(row, observed, self.experts)
        state, pending, pending_rows = self.position
        combining.require_fed_losses(
            self.algorithm, self.charging, row[None], observed, not end_block or pending_rows > 0
        )
        with np.errstate(all="ignore"):
            prediction = combined(_LOGS, state.weights, row)[0]
            if not math.isnan(prediction + observed[0]):
                pending = pending + charges(
                    np, self._functions, self.charging.gradient, prediction, row, observed[0]
                )
                pending_rows = pending_rows + 1
            if end_block and pending_rows:
                parameters = self._parameters
                if self._varies:
                    by_round = self._rule.parameters(self.algorithm, np.array([self.rounds + 1]), len(row))
                    parameters = {name: value[0] for name, value in by_round.items()}
                state = self._rule.step(
                    _LOGS, state, self._rule.decay(_LOGS, pending, parameters), parameters
                )
                pending, pending_rows = pending * 0, pending_rows * 0
        if not np.isfinite(pending).all() or np.isnan(state.weights.log).any():
            raise inputs.overflow(self.algorithm)
        self.position = Position(state, pending, pending_rows)

    def _row(self, forecasts: Any) -> Array:
        if isinstance(forecasts, Mapping) or hasattr(forecasts, "to_dict"):
            named = {str(name): value for name, value in forecasts.items()}
            if unknown := named.keys() - set(self.experts):
                raise InputError(f"{min(unknown)!r} is not among the experts: {', '.join(self.experts)}")
            forecasts = [named.get(name) for name in self.experts]
        row = inputs.as_floats(
            [forecasts] if isinstance(forecasts, list | tuple) else np.asarray(forecasts)[None]
        )[0]
        if row.shape != (1, len(self.experts)):
            raise InputError(
                f"expected one forecast for each of {len(self.experts)} experts, not {row.shape[1:]}"
            )
        inputs.require_finite(row, self.experts)
        return row[0]

    def to_json(self) -> dict[str, Any]:
        return saving.to_json(self.algorithm, self.experts, self.charging, self.position)

    @classmethod
    def from_json(cls, saved: Any, algorithm: Algorithm | None = None, loss: Any = None) -> Forecaster:
        """A state names a user's own rule or loss function, but never holds its code: pass it again."""
        stored = saving.Stored.of(saved)
        forecaster = cls(
            stored.algorithm(algorithm), stored.experts, loss=stored.loss(loss), gradient=stored.gradient
        )
        forecaster.position = stored.position(forecaster.position, forecaster._rule.keeps_history)
        return forecaster

    def save(self, path: str | Path) -> None:
        with replacing(path) as stream:
            stream.write(json.dumps(self.to_json(), allow_nan=False).encode())

    @classmethod
    def load(cls, path: str | Path, algorithm: Algorithm | None = None, loss: Any = None) -> Forecaster:
        try:
            saved = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged: it is not JSON ({error})") from None
        return cls.from_json(saved, algorithm, loss)


def extend(forecasters: Sequence[Forecaster], forecasts: Array, outcomes: Array, closes: Array) -> Row:
    """Take forecasters of one algorithm and loss through many rows in JAX; see `combining.advance`.

    The rows must have been checked. Rows of NaN that close nothing pad a shorter series.
    """
    first = forecasters[0]
    if first._rule.keeps_history and len(forecasters) > 1:  # their histories differ in length
        rows = [
            extend([each], *(part[[i]] for part in (forecasts, outcomes, closes)))
            for i, each in enumerate(forecasters)
        ]
        return Row(*(np.concatenate(parts) for parts in zip(*rows, strict=True)))
    together = jax.tree.map(lambda *parts: np.stack(parts, axis=-1), *(each.position for each in forecasters))
    together, result = combining.advance(
        first.algorithm, first.charging, together, Rows(forecasts, outcomes, closes, {})
    )
    for index, forecaster in enumerate(forecasters):
        filled = int(together.state.t[index]) + 1 if first._rule.keeps_history else None
        forecaster.position = jax.tree.map(
            lambda part, i=index, n=filled: part[:n, :, i] if part.ndim == 3 else part[..., i], together
        )
    return result
