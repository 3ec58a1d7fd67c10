"""One long run in parallel over time, for rules that are linear in the unnormalised weights.

A segment of rounds is then a d x d matrix. All are found side by side, a short scan over them gives each
segment's first weights, and the segments run as a batch: about 3 sqrt(T) steps, for d times the work.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast.engine.chunks import in_lanes
from regretlab.fast.engine.combining import drive_series, start
from regretlab.fast.engine.forecast_losses import RowResult
from regretlab.fast.engine.isolation import isolated
from regretlab.fast.engine.loops import Loop, Rows
from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import LOGS, Array, Logarithm


def run_in_segments(rule: Rule, prior: Array, rows: Rows, constants: Parameters, out: RowResult) -> None:
    _, count, experts = rows.cells.shape
    length = 1 << (count.bit_length() + 1) // 2
    segments = count // length + 1  # with room for the weights after the last round
    position = start(rule, LOGS, prior, constants)
    loop = Loop(rule, LOGS, None, frozenset(name for name, part in out._asdict().items() if part is not None))
    for index, series in enumerate(rows.cells):
        cells = np.pad(series, [(0, segments * length - count), (0, 0)]).reshape(segments, length, experts)
        with isolated():
            firsts = np.asarray(_first_weights(rule, position.state, cells, constants))
        lanes = in_lanes(position, segments)
        lanes = lanes._replace(state=lanes.state._replace(weights=Logarithm(firsts.T)))
        parts = jax.tree.map(lambda whole: np.empty((segments, length, *whole.shape[2:]), whole.dtype), out)
        drive_series(loop, lanes, Rows(cells, None, None, {}), constants, parts)
        for whole, part in zip(jax.tree.leaves(out), jax.tree.leaves(parts), strict=True):
            whole[index] = part.reshape(-1, *whole.shape[2:])[: whole.shape[1]]


@partial(jax.jit, static_argnums=0)
def _first_weights(rule: Rule, state: State, segments: Array, constants: Parameters) -> Array:
    """The logarithms of the weights that each segment starts from."""

    def transfer(losses: Array, first: Array) -> Array:
        def advance(before: State, row: Array) -> tuple[State, Array]:
            decay = rule.decay(LOGS, row, constants)
            return rule.step(LOGS, before, decay, constants), LOGS.sum(before.weights * decay).log

        last, normalisers = jax.lax.scan(advance, state._replace(weights=Logarithm(first)), losses)
        return last.weights.log + normalisers.sum()

    def across(weights: Array, matrix: Array) -> tuple[Array, Array]:
        following = LOGS.sum(Logarithm(weights[:, None] + matrix))
        return (following / LOGS.sum(following)).log, weights

    single_experts = jnp.log(jnp.eye(segments.shape[-1], dtype=segments.dtype))
    matrices = jax.vmap(lambda losses: jax.vmap(partial(transfer, losses))(single_experts))(segments)
    return jax.lax.scan(across, state.weights.log, matrices)[1]
