"""New experts in a running state. Each joins as the average of those that are there."""

from typing import Any

import jax
import numpy as np

from regretlab.fast.loops import Position
from regretlab.fast.spaces import Array, Logarithm


def with_newcomers(position: Position, fresh: Position, wider: Position) -> Position:
    """`fresh` and `wider` are starts with the old and the new number of experts, and show which axes are theirs."""
    old, new = len(fresh.pending), len(wider.pending)

    def widened(part: Any, narrow: Any, wide: Any) -> Any:
        if isinstance(part, Logarithm):
            axis = _axis_of_experts(narrow.log, wide.log)
            return Logarithm(log_weights_with_newcomers(part.log, new, axis))
        axis = _axis_of_experts(narrow, wide)
        return part if axis is None else _with_means(part, new - old, axis) * (old / new)

    state = jax.tree.map(
        widened, position.state, fresh.state, wider.state, is_leaf=lambda part: isinstance(part, Logarithm)
    )
    return Position(state, _with_means(position.pending, new - old, 0), position.pending_rows)


def log_weights_with_newcomers(logs: Array, experts: int, axis: int | None) -> Array:
    assert axis is not None
    old = logs.shape[axis]
    mean = np.logaddexp.reduce(logs, axis, keepdims=True) - np.log(old)
    return np.concatenate([logs, mean.repeat(experts - old, axis)], axis) + np.log(old / experts)


def _with_means(values: Array, more: int, axis: int) -> Array:
    return np.concatenate([values, values.mean(axis, keepdims=True).repeat(more, axis)], axis)


def _axis_of_experts(narrow: Array, wide: Array) -> int | None:
    sizes = zip(np.shape(narrow), np.shape(wide), strict=True)
    return next((axis for axis, (before, after) in enumerate(sizes) if before != after), None)
