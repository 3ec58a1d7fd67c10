"""Whole runs: in plain floats first, and again in logarithms wherever a weight came near underflow."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from regretlab.fast import inputs, pallas
from regretlab.fast.charging import Row
from regretlab.fast.combining import drive_series, round_numbers, start, with_parameters
from regretlab.fast.games import Game
from regretlab.fast.loops import Loop, Rows
from regretlab.fast.parallel_time import run_in_segments
from regretlab.fast.rules import rule_for
from regretlab.fast.spaces import LOGS, PLAIN, Array
from regretlab.fast.stretches import groups_of, in_lanes, side_by_side, suffices
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.notebook import run_html

# A group of series is as wide as this many cells, which keeps a long stretch of it in the cache.
_CELLS_A_ROW = 256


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


def run(
    algorithm: Algorithm,
    losses: Any,
    *,
    keep_weights: bool = True,
    blocks: Any = None,
    dtype: Any = np.float64,
    method: str = "scan",
) -> Run:
    """Run on a table of losses. Leading axes are a batch, and NaN is a sleeping expert.

    `method` may be "pallas" or "parallel-time", which are meant for a GPU; see docs/performance.md.
    """
    return _play(algorithm, Game.of(losses, None, None, None, blocks, dtype), keep_weights, method)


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
    return _play(algorithm, Game.of(forecasts, outcomes, loss, gradient, blocks, dtype), keep_weights, "scan")


def _play(algorithm: Algorithm, game: Game, keep_weights: bool, method: str) -> Run:
    rule, cells, prior = rule_for(algorithm), game.rows.cells, game.prior(algorithm)
    game.require_playable(algorithm, rule, method)
    (series, count, experts), rounds = cells.shape, round_numbers(game.rows)
    rows, constants = with_parameters(algorithm, game.rows, rounds)
    if method == "pallas":
        widened, prior = pallas.widened(cells, prior)
        rows = rows._replace(cells=widened)
    out = Row(
        None if game.is_table else np.empty((series, count), cells.dtype),
        np.empty((series, count), cells.dtype),
        np.empty((series, count + 1, len(prior)), cells.dtype) if keep_weights else None,
    )
    keep = frozenset(name for name, part in out._asdict().items() if part is not None)

    def play(group: slice) -> None:
        own: tuple[Rows, Row] = jax.tree.map(lambda part: part[group], (rows, out))
        for space in (PLAIN, LOGS):
            loop = Loop(rule, space, None if game.is_table else game.charging, keep, (), method == "pallas")
            position = in_lanes(start(rule, space, prior, count * rule.keeps_history), len(own[0].cells))
            if suffices(loop, drive_series(loop, position, own[0], constants, own[1])).all():
                return
            if game.is_table and not np.isfinite(own[0].cells).all():
                own[1].loss[:] = np.nan
                return

    if method == "parallel-time":
        run_in_segments(rule, prior, rows, constants, out)
    else:
        side_by_side(
            play, groups_of(series, series if method == "pallas" else max(_CELLS_A_ROW // experts, 1))
        )
    finite = np.isfinite(out.loss if game.is_table else out.loss[rows.scored]).all()
    if game.is_table and not finite and not np.isfinite(cells).all():
        return _play(algorithm, game.row_by_row(), keep_weights, method)
    if not finite or (keep_weights and np.isnan(out.weights[:, -1]).any()):
        raise inputs.overflow(algorithm)
    predictions, losses, weights = jax.tree.map(lambda part: part.reshape(*game.batch, *part.shape[1:]), out)
    return Run(
        game.names,
        weights[..., :experts] if keep_weights else None,
        losses,
        losses if game.is_table else predictions,
    )
