"""Forecasts made some blocks ahead: the algorithm learns as usual, and its weights are played that much later."""

import math

import numpy as np

from regretlab.fast.engine.forecast_losses import Charging, RowResult, among_the_awake
from regretlab.fast.engine.weight_spaces import UNKNOWN_LOG, Array, Logarithm, Logs, smallest_safe_weight
from regretlab.reference.protocol.mistakes import FloatRangeError

_LOGS = Logs(np)


def played_late(
    charging: Charging, log_weights: Array, prior: Array, cells: Array, outcomes: Array
) -> RowResult:
    """One series' rows under these weights, which have a row for each."""
    awake = ~np.isnan(cells)
    logs = np.where(awake, log_weights, -np.inf)
    is_open = (logs == UNKNOWN_LOG).any(axis=1) & (awake.sum(axis=1) > 1)
    if (is_open & (logs.max(axis=1) < math.log(smallest_safe_weight(prior.dtype)))).any():
        raise FloatRangeError("in floats, the delayed weights of a row's awake experts have all underflowed")
    with np.errstate(all="ignore"):
        weights = among_the_awake(_LOGS, Logarithm(log_weights.T), awake.T, _LOGS.of(prior[:, None])).T
        anchors = np.take_along_axis(cells, weights.argmax(axis=1)[:, None], axis=1)
        predictions = anchors[:, 0] + (weights * np.where(awake, cells - anchors, 0)).sum(axis=1)
        losses = charging.functions(np)[0](predictions, outcomes)
    return RowResult(predictions, np.where(np.isnan(predictions + outcomes), np.nan, losses), weights)


def lagged(earlier: Array, held: Array, opens: Array, delay: int) -> tuple[Array, Array]:
    """For each row, the weights held `delay` - 1 blocks before its own; and what the next call needs as `earlier`."""
    by_block = np.vstack([earlier, held[opens]])
    blocks = len(earlier) - 1 + np.cumsum(opens)
    return by_block[np.maximum(blocks - (delay - 1), 0)], by_block[-delay:]
