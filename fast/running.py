"""Whole runs: in plain floats first, and again in logarithms wherever a weight came near underflow."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from regretlab.fast.algorithms import rule_for
from regretlab.fast.engine.batches import RowBatch
from regretlab.fast.engine.chunks import groups_of, in_lanes, side_by_side, suffices
from regretlab.fast.engine.combining import (
    advance,
    drive_series,
    first_failure,
    round_numbers,
    start,
    with_parameters,
)
from regretlab.fast.engine.delays import lagged, played_late
from regretlab.fast.engine.forecast_losses import RowResult
from regretlab.fast.engine.loops import Loop, Rows
from regretlab.fast.engine.parallel_time import run_in_segments
from regretlab.fast.engine.rule import State
from regretlab.fast.engine.weight_spaces import PLAIN, Array, space_of
from regretlab.reference.problems.shapes import FloatArray
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.support.notebook import run_html
from regretlab.reference.tabular.row_labels import RowLabels, result_frame

# A group of series is as wide as this many cells, which keeps a long chunk of it in the cache.
_CELLS_A_ROW = 256


@dataclass(frozen=True)
class Run:
    """NumPy arrays, with any leading batch axes. NaN marks a row with no prediction, or no loss.

    RowResult t of `weights` is played before loss t, on the awake experts; one more row follows the last loss.
    """

    experts: tuple[str, ...]
    weights: FloatArray
    losses: FloatArray
    predictions: FloatArray
    labels: RowLabels | None = field(default=None, repr=False)

    @property
    def total_loss(self) -> Array:
        return np.nansum(self.losses, axis=-1)

    @property
    def mean_loss(self) -> Array:
        """Over the rows that have a loss."""
        with np.errstate(invalid="ignore"):
            return self.total_loss / (~np.isnan(self.losses)).sum(axis=-1)

    to_frame = result_frame
    _repr_html_ = run_html


def run(
    algorithm: Algorithm,
    losses: Any,
    *,
    keep_weights: bool = True,
    blocks: Any = None,
    delay: int = 1,
    dtype: Any = np.float64,
    method: str = "scan",
) -> Run:
    """Run on a table of losses. Leading axes are a batch, and NaN is a sleeping expert.

    `method` may be "parallel-time", which is meant for a GPU; see docs/performance.md.
    """
    game = RowBatch.of(losses, None, None, None, blocks, dtype, delay)
    return _finished(algorithm, game, delay, keep_weights, method)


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
    keep_weights: bool = True,
    dtype: Any = np.float64,
) -> Run:
    """Combine forecasts row by row. Under log-wealth they are price relatives, with no outcomes."""
    game = RowBatch.of(forecasts, outcomes, loss, gradient, blocks, dtype, delay, allow_wild)
    return _finished(algorithm, game, delay, keep_weights, "scan")


def _finished(algorithm: Algorithm, game: RowBatch, delay: int, keep_weights: bool, method: str) -> Run:
    game.require_playable(algorithm, rule_for(algorithm), method)
    out = _play(algorithm, game, keep_weights, method) if delay == 1 else _play_late(algorithm, game, delay)
    out = out._replace(weights=out.weights if keep_weights else None)
    predictions, losses, weights = jax.tree.map(lambda part: part.reshape(*game.batch, *part.shape[1:]), out)
    by_row = [weights, losses, losses if predictions is None else predictions]
    if game.labels:
        by_row = [game.labels.restored(each) for each in by_row]
    return Run(game.names, by_row[0], by_row[1], by_row[2], game.labels)


def _play_late(algorithm: Algorithm, game: RowBatch, delay: int) -> RowResult:
    rows, prior = game.rows, game.prior(algorithm)
    rule = rule_for(algorithm)
    first = start(rule, rule.safe_space, prior, rule.parameters(algorithm, np.array([1]), len(prior)))
    position = in_lanes(first, len(rows.cells))
    last, held = advance(algorithm, game.charging, position, rows, shows_held=True)
    opens, results = np.append(True, rows.closes[0, :-1]), []
    for index, (cells, outcomes) in enumerate(zip(rows.cells, rows.outcomes, strict=True)):
        late = lagged(np.empty((0, len(prior))), held.weights[index], opens, delay)[0]
        result = played_late(game.charging, late, prior, cells, outcomes)
        final = space_of(last.state.weights, np).proportions(last.state.weights[:, index])
        results.append(result._replace(weights=np.vstack([result.weights, final])))
    return RowResult(*(np.array(parts, prior.dtype) for parts in zip(*results, strict=True)))


def _play(algorithm: Algorithm, game: RowBatch, keep_weights: bool, method: str) -> RowResult:
    rule, cells, prior = rule_for(algorithm), game.rows.cells, game.prior(algorithm)
    (series, count, experts), rounds = cells.shape, round_numbers(game.rows)
    rows, constants = with_parameters(algorithm, game.rows, rounds)
    out = RowResult(
        None if game.is_table else np.empty((series, count), cells.dtype),
        np.empty((series, count), cells.dtype),
        np.empty((series, count + 1, len(prior)), cells.dtype) if keep_weights else None,
    )
    keep = frozenset(name for name, part in out._asdict().items() if part is not None)

    reached: dict[int, State] = {}

    def play(group: slice) -> None:
        own: tuple[Rows, RowResult] = jax.tree.map(lambda part: part[group], (rows, out))
        for space in (PLAIN, rule.safe_space):
            loop = Loop(rule, space, None if game.is_table else game.charging, keep)
            first = start(rule, space, prior, constants, count * rule.keeps_history)
            carry = drive_series(loop, in_lanes(first, len(own[0].cells)), own[0], constants, own[1])
            reached[group.start] = carry.position.state
            if suffices(loop, carry).all():
                return
            if game.is_table and not np.isfinite(own[0].cells).all():
                own[1].loss[:] = np.nan
                return

    if method == "parallel-time":
        run_in_segments(rule, prior, rows, constants, out)
    else:
        side_by_side(play, groups_of(series, max(_CELLS_A_ROW // experts, 1)))
    finite = np.isfinite(out.loss if game.is_table else out.loss[rows.scored]).all()
    if game.is_table and not finite and not np.isfinite(cells).all():
        (game := game.row_by_row()).require_playable(algorithm, rule, method)
        return _play(algorithm, game, keep_weights, method)
    if not finite or (keep_weights and np.isnan(out.weights[:, -1]).any()):
        failed = ~np.isfinite(out.loss) & (game.is_table or rows.scored)
        lane = int((failed.any(axis=1) if failed.any() else np.isnan(out.weights[:, -1, 0])).argmax())
        state = reached.get(max((first for first in reached if first <= lane), default=0))
        raise rule.error(algorithm, state, first_failure(failed, rounds))  # type: ignore[arg-type]
    return out
