"""New experts in a running state. Each joins as the average of those that are there."""

from typing import Any

import jax
import numpy as np

from regretlab.fast.engine.loops import Position
from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import Array, Logarithm


def with_newcomers(
    rule: Rule, position: Position, starts: tuple[State, State], parameters: Parameters
) -> Position:
    """`starts` have the old and the new number of experts, and so show which axes are the experts'."""
    old = len(position.pending)
    more = len(jax.tree.leaves(starts[1].prior)[0]) - old

    def widened(part: Any, narrow: Any, wide: Any) -> Any:
        if isinstance(part, Logarithm):
            (axis,) = _axes_of_experts(narrow.log, wide.log)
            return Logarithm(log_weights_with_newcomers(part.log, old + more, axis))
        values = np.asarray(part)
        for axis in _axes_of_experts(narrow, wide):
            values = _with_means(values, np.shape(wide)[axis] - np.shape(narrow)[axis], axis)
        return values

    def widen(state: State) -> Any:
        wider = jax.tree.map(widened, state, *starts, is_leaf=lambda part: isinstance(part, Logarithm))
        return wider._replace(prior=starts[1].prior)

    state = rule.joined(position.state, widen, parameters)
    return Position(state, _with_means(position.pending, more, 0), position.pending_rows)


def log_weights_with_newcomers(logs: Array, experts: int, axis: int) -> Array:
    old = logs.shape[axis]
    mean = np.logaddexp.reduce(logs, axis, keepdims=True) - np.log(old)
    return np.concatenate([logs, mean.repeat(experts - old, axis)], axis) + np.log(old / experts)


def _with_means(values: Array, more: int, axis: int) -> Array:
    return np.concatenate(
        [values, values.mean(axis, keepdims=True).repeat(more, axis).astype(values.dtype)], axis
    )


def _axes_of_experts(narrow: Array, wide: Array) -> list[int]:
    sizes = zip(np.shape(narrow), np.shape(wide), strict=True)
    return [axis for axis, (before, after) in enumerate(sizes) if before != after]
