"""Forecasts, sleepers and blocks: the scan in which what is fed depends on the weights."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast import inputs
from regretlab.fast.charging import Charging, Row, charges, combined
from regretlab.fast.rules import rule_for
from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.spaces import LOGS, Array, Logarithm, Logs
from regretlab.fast.stretches import padded, stretch_length
from regretlab.reference import limits, progress, timing
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.notebook import run_html


@dataclass(frozen=True)
class Run:
    """NumPy arrays, with any leading batch axes. NaN marks a row with no prediction, or no loss.

    Row t of `weights` is played before loss t, on the awake experts; one more row follows the last loss.
    """

    experts: tuple[str, ...]
    weights: Array
    losses: Array
    predictions: Array

    @property
    def total_loss(self) -> Array:
        return np.nansum(self.losses, axis=-1)

    _repr_html_ = run_html


class Position(NamedTuple):
    """A run between two rows: its state, and the sum and number of the rows fed so far in an open block."""

    state: State
    pending: Array
    pending_rows: Array


def start(algorithm: Algorithm, experts: int, rounds: int = 0, dtype: Any = np.float64) -> Position:
    prior = inputs.prior_of(algorithm, experts, dtype)
    state = rule_for(algorithm).init(Logs(np), prior, rounds)
    return Position(state, np.zeros(experts, dtype), np.zeros((), dtype))


def row_step(
    rule: Rule,
    charging: Charging,
    position: Position,
    forecasts: Array,
    outcome: Array,
    closes: Array,
    parameters: Parameters,
) -> tuple[Position, Row]:
    """Predict one row and, if it closes a block that has a scored row, learn from that block."""
    state, pending, pending_rows = position
    prediction, played = combined(LOGS, state.weights, forecasts)
    functions, scored = charging.functions(jnp), ~jnp.isnan(prediction + outcome)
    pending += jnp.where(
        scored, charges(jnp, functions, charging.gradient, prediction, forecasts, outcome), 0
    )
    pending_rows += scored
    learned = rule.step(LOGS, state, rule.decay(LOGS, pending, parameters), parameters)
    learns = closes & (pending_rows > 0)
    closed = Position(learned, jnp.zeros_like(pending), jnp.zeros_like(pending_rows))
    position = jax.tree.map(partial(jnp.where, learns), closed, Position(state, pending, pending_rows))
    return position, Row(prediction, jnp.where(scored, functions[0](prediction, outcome), jnp.nan), played)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _stretch(
    rule: Rule, charging: Charging, keep: bool, position: Position, rows: Any, constants: Parameters
) -> Any:
    def series(position: Position, rows: Any) -> Any:
        def advance(position: Position, row: Any) -> tuple[Position, Row]:
            forecasts, outcome, closes, varying = row
            position, result = row_step(
                rule, charging, position, forecasts, outcome, closes, {**constants, **varying}
            )
            return position, result if keep else result._replace(weights=None)

        return jax.lax.scan(advance, position, rows)

    if position.pending.shape[0] == 1:  # XLA compiles a loop with no batch axis to better code
        return jax.tree.map(
            lambda part: part[None], series(*jax.tree.map(lambda part: part[0], (position, rows)))
        )
    return jax.vmap(series)(position, rows)


def advance(
    algorithm: Algorithm,
    charging: Charging,
    position: Position,
    forecasts: Array,
    outcomes: Array,
    closes: Array,
    keep_weights: bool = True,
) -> tuple[Position, Row]:
    """Take a batch of series, each from its own position, through these rows. The first axis is the batch.

    `closes` marks each row that ends a block. How the rows are split among calls does not change a result.
    """
    rule, (series, rows, experts), dtype = rule_for(algorithm), forecasts.shape, position.pending.dtype
    scored = ~np.isnan(outcomes) & ~np.isnan(forecasts).all(axis=-1)
    rounds = _round_numbers(position, scored, closes)
    if rule.keeps_history:
        limits.require_quadratic(int(rounds.max()), experts, algorithm.name)
        position = position._replace(state=_with_room(rule, position.state, int(rounds.max())))
    parameters = rule.parameters(algorithm, rounds, experts)
    constants = {name: value for name, value in parameters.items() if not np.ndim(value)}
    varying = {name: value.astype(dtype) for name, value in parameters.items() if np.ndim(value)}
    length = stretch_length(rows, series * experts)
    predictions, losses = np.empty((2, series, rows), dtype)
    result = Row(predictions, losses, np.empty(forecasts.shape, dtype) if keep_weights else None)
    with jax.enable_x64(True):
        for first in range(0, rows, length):
            span = np.s_[:, first : first + length]
            stretch = (
                *(
                    padded(cells[span].astype(dtype, copy=False), length, np.nan, 1)
                    for cells in (forecasts, outcomes)
                ),
                padded(closes[span], length, False, 1),
                {name: padded(values[span], length, 1, 1) for name, values in varying.items()},
            )
            position, computed = _stretch(rule, charging, keep_weights, position, stretch, constants)
            for whole, part in zip(result, computed, strict=True):
                if whole is not None:
                    whole[span] = np.asarray(part)[:, : rows - first]
            progress.report("Running", min(first + length, rows), rows)
    position = jax.tree.map(np.asarray, position)
    if not np.isfinite(result.loss[scored]).all() or np.isnan(position.state.weights.log).any():
        raise inputs.overflow(algorithm)
    return position, result


def _round_numbers(position: Position, scored: Array, closes: Array) -> Array:
    """The round, from 1, that each row can close. A row that closes none repeats the last."""
    seen = np.cumsum(scored, axis=1) + position.pending_rows[:, None]
    at_close = np.maximum.accumulate(np.where(closes, seen, 0), axis=1)
    learns = np.diff(at_close, axis=1, prepend=0) > 0
    return np.maximum(position.state.t.astype(int)[:, None] + np.cumsum(learns, axis=1), 1)


def _with_room(rule: Rule, state: State, rounds: int) -> State:
    """Lengthen a history to the next power of two, so that few lengths are compiled."""
    prior = np.exp(state.prior.log[0])
    empty = rule.init(Logs(np), prior, 1 << rounds.bit_length())

    def lengthened(kept: Array, fresh: Array) -> Array:
        if kept.ndim < 3 or kept.shape[1] >= len(fresh):
            return kept
        return np.concatenate([kept, np.tile(fresh[kept.shape[1] :], (len(kept), 1, 1))], axis=1)

    longer: State = jax.tree.map(lengthened, state, empty)
    return longer


def closing_rows(blocks: Any, rows: int) -> Array:
    """Which rows end a block. The last one does."""
    return np.append(np.diff(timing.block_numbers(blocks, rows)) > 0, True)


def combine(
    algorithm: Algorithm,
    forecasts: Any,
    outcomes: Any = None,
    *,
    loss: Any = "square",
    gradient: bool | None = None,
    blocks: Any = None,
    keep_weights: bool = True,
    dtype: Any = np.float64,
) -> Run:
    """Combine forecasts row by row. Under log-wealth they are price relatives, with no outcomes."""
    cells, names = inputs.as_floats(forecasts)
    inputs.require_finite(cells, names)
    *batch, rows, experts = cells.shape
    charging = Charging.of(loss, outcomes is not None, gradient)
    observed = np.zeros((*batch, rows)) if outcomes is None else inputs.as_outcomes(outcomes, (*batch, rows))
    charging.require_domain(cells, observed, names)
    require_fed_losses(algorithm, charging, cells, observed, blocks is not None, dtype)
    series = int(np.prod(batch))
    position = jax.tree.map(
        lambda part: np.repeat(part[None], series, axis=0), start(algorithm, experts, 0, dtype)
    )
    closes = np.broadcast_to(closing_rows(blocks, rows), (series, rows))
    position, result = advance(
        algorithm,
        charging,
        position,
        cells.reshape(series, rows, experts),
        observed.reshape(series, rows),
        closes,
        keep_weights,
    )
    weights = None
    if keep_weights:
        last = Logs(np).proportions(Logarithm(position.state.weights.log.T)).T
        weights = np.concatenate([result.weights, last[:, None]], axis=1).reshape(*batch, rows + 1, experts)
    return Run(names, weights, result.loss.reshape(*batch, rows), result.prediction.reshape(*batch, rows))


def require_fed_losses(
    algorithm: Algorithm,
    charging: Charging,
    cells: Array,
    outcomes: Array,
    has_blocks: bool,
    dtype: Any = np.float64,
) -> None:
    """Only the linear form of rwm limits what it is fed, and that must be known beforehand."""
    limited = algorithm.is_a("rwm") and not algorithm.is_a("hedge")
    if limited and not charging.gradient and not has_blocks:
        cells = charging.functions(np)[0](cells, outcomes[..., None])
    elif limited:
        cells = np.array(np.inf)
    inputs.require_runnable(algorithm, cells, dtype)
