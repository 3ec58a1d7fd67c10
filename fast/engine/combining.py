"""Runs that can be taken up again: forecasts, sleepers and blocks, from any position."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from regretlab.fast.algorithms import rule_for
from regretlab.fast.engine.chunks import drive
from regretlab.fast.engine.forecast_losses import Charging, RowResult
from regretlab.fast.engine.loops import SERIES, Loop, Position, Rows
from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import Array, Logs, Space
from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm


def start(rule: Rule, space: Space, prior: Array, parameters: Parameters, rounds: int = 0) -> Position:
    """In NumPy. A history gets room up to a power of two, so that few lengths are compiled."""
    with np.errstate(divide="ignore"):
        state = rule.init(type(space)(np), prior, rounds and 1 << rounds.bit_length(), parameters)
    return Position(state, np.zeros_like(prior), np.zeros((), prior.dtype))


def round_numbers(rows: Rows, learned: Array = 0, pending_rows: Array = 0) -> Array:
    """The round, from 1, that each row can close. A row that closes none repeats the last."""
    if rows.closes is None:
        return np.arange(1, rows.cells.shape[-2] + 1)
    seen = np.cumsum(rows.scored, axis=-1) + np.expand_dims(pending_rows, -1)
    at_close = np.maximum.accumulate(np.where(rows.closes, seen, 0), axis=-1)
    learns = np.diff(at_close, axis=-1, prepend=0) > 0
    return np.maximum(np.expand_dims(learned, -1).astype(int) + np.cumsum(learns, axis=-1), 1)


def with_parameters(algorithm: Algorithm, rows: Rows, rounds: Array) -> tuple[Rows, Parameters]:
    """The rows with the parameters that vary, and those that do not."""
    rule, (*shape, experts) = rule_for(algorithm), rows.cells.shape
    if rule.keeps_history:
        limits.require_quadratic(int(rounds.max()), experts, algorithm.name)
    parameters = rule.parameters(algorithm, rounds, experts)
    varying = {name: value for name, value in parameters.items() if np.ndim(value)}
    by_row = {name: np.broadcast_to(value.astype(rows.cells.dtype), shape) for name, value in varying.items()}
    return rows._replace(varying=by_row), {
        name: parameters[name] for name in parameters.keys() - varying.keys()
    }


def advance(
    algorithm: Algorithm, charging: Charging, position: Position, rows: Rows, shows_held: bool = False
) -> tuple[Position, RowResult]:
    """Take a batch of series, each from its own position in the rule's safe space, through these rows.

    The series are the first axis of `rows` and the last of `position`. How the rows are split among
    calls does not change a result.
    """
    rule, rounds = rule_for(algorithm), round_numbers(rows, position.state.t, position.pending_rows)
    rows, constants = with_parameters(algorithm, rows, rounds)
    if rule.keeps_history:
        position = position._replace(state=_with_room(rule, position.state, int(rounds.max())))
    result = RowResult(
        np.empty(rows.outcomes.shape), np.empty(rows.outcomes.shape), np.empty(rows.cells.shape)
    )
    position = drive_series(
        Loop(rule, rule.safe_space, charging, frozenset(RowResult._fields), shows_held=shows_held),
        position,
        rows,
        constants,
        result,
    ).position
    failed = ~np.isfinite(result.loss) & rows.scored
    if failed.any() or np.isnan(rule.safe_space.raw(position.state.weights)).any():
        raise rule.error(algorithm, position.state, first_failure(failed, rounds))
    return position, result


def first_failure(failed: Array, rounds: Array) -> int:
    """The earliest round among these rows, or else the one after the last."""
    return int(np.where(failed, rounds, rounds.max() + 1).min())


def drive_series(loop: Loop, position: Position, rows: Rows, constants: Parameters, out: RowResult) -> Any:
    """`drive` for a batch. XLA compiles one series to better code without the axis."""
    if len(rows.cells) > 1:
        return drive(replace(loop, lanes=SERIES), position, rows, constants, out)
    rows, out = jax.tree.map(lambda part: part[0], (rows, out))
    carry = drive(loop, jax.tree.map(lambda part: part[..., 0], position), rows, constants, out)
    return jax.tree.map(lambda part: part[..., None], carry)


def _with_room(rule: Rule, state: State, rounds: int) -> State:
    empty = start(rule, Logs(np), np.exp(state.prior.log[:, 0]), {}, rounds).state

    def lengthened(kept: Array, fresh: Array) -> Array:
        if kept.ndim < 3 or len(kept) >= len(fresh):
            return kept
        return np.concatenate([kept, fresh[len(kept) :, :, None].repeat(kept.shape[-1], axis=-1)])

    longer: State = jax.tree.map(lengthened, state, empty)
    return longer


def require_fed_losses(
    algorithm: Algorithm, charging: Charging, cells: Array, outcomes: Array, has_blocks: bool
) -> None:
    """An algorithm may limit what it is fed, and that must be known beforehand."""
    if algorithm.needs_unit_losses:
        fed = charging.functions(np)[0](cells, np.expand_dims(outcomes, -1))
        is_outside = np.fmin.reduce(fed, None, initial=0) < 0 or np.fmax.reduce(fed, None, initial=1) > 1
        if charging.gradient or has_blocks or is_outside:
            raise InputError(
                f"this {algorithm.label} needs losses in [0, 1], with no gradient trick and no blocks"
            )
