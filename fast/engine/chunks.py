"""Long runs go a chunk of rows at a time. That bounds memory, and few lengths are ever compiled."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from regretlab.fast.engine.compiling import on_cpu
from regretlab.fast.engine.forecast_losses import RowResult
from regretlab.fast.engine.isolation import isolated
from regretlab.fast.engine.loops import SERIES, Carry, Loop, Position, Rows
from regretlab.fast.engine.rule import Parameters
from regretlab.fast.engine.weight_spaces import Array, smallest_safe_weight
from regretlab.reference.support import progress

_CELLS_IN_CACHE = 2**18
_CELLS_ON_A_GPU = 2**26
_SHORTEST = 16


def chunk_length(rows: int, cells_a_row: int) -> int:
    """A power of two, and of four while short, unless that would no longer fit the cache."""
    length = _SHORTEST
    while length < rows and 2 * length * cells_a_row <= (_CELLS_IN_CACHE if on_cpu() else _CELLS_ON_A_GPU):
        length *= 4 if length < 1024 and 4 * length * cells_a_row <= _CELLS_IN_CACHE else 2
    return length


def drive(loop: Loop, position: Position, rows: Rows, constants: Parameters, out: RowResult) -> Carry:
    """Run the rows, and fill `out`. Its arrays may have a further row, for the weights after the last.

    Plain floats stop early once they have failed in every lane; see `suffices`.
    """
    axis = int(loop.lanes == SERIES)
    count, sizes = rows.cells.shape[axis], position.pending.shape[1:]
    decays = [
        size
        for size, lanes in zip(sizes, loop.lanes, strict=True)
        if lanes.rows or lanes.parameters & loop.rule.rates
    ]
    length = chunk_length(count, len(position.pending) * math.prod(decays))
    if axis and count < length and rows.cells.size > _CELLS_IN_CACHE // 4:
        length = count  # a large batch repays a compilation of its own
    carry: Carry = Carry(position, np.ones_like(position.pending), np.zeros_like(position.pending_rows))

    def at(first: int, size: int = length) -> tuple[slice, ...]:
        return (*[slice(None)] * axis, slice(first, first + size))

    def collect(first: int, kept: RowResult) -> None:
        for whole, part in zip(out, kept, strict=True):
            if whole is not None:
                whole[at(first)] = np.asarray(part)[at(0, min(length, whole.shape[axis] - first))]

    with isolated():
        if loop.lanes:
            carry = _sharded(carry, -1)
        earlier = None
        for first in range(0, count, length):
            chunk = _padded(loop, jax.tree.map(itemgetter(at(first)), rows), rows, length, axis)
            before, (carry, kept) = carry, loop(carry, _sharded(chunk, 0) if axis else chunk, constants)
            if earlier:  # JAX computes this chunk meanwhile
                collect(*earlier)
                progress.report("Running", first, count)
                if not suffices(loop, before).any():
                    break
            earlier = first, kept
        collect(first, kept)
        last: Carry = jax.tree.map(np.asarray, carry)
    if out.weights is not None and out.weights.shape[axis] > count and count % length == 0:
        with np.errstate(all="ignore"):  # otherwise a row past the end has played these
            out.weights[..., -1, :] = type(loop.space)(np).proportions(last.position.state.weights).T
    return last


def suffices(loop: Loop, carry: Carry) -> Array:
    """For each lane: whether no weight came so near underflow that plain floats may have lost one."""
    lowest = np.asarray(carry.lowest)
    if not loop.may_underflow:
        return np.ones(lowest.shape[1:], bool)
    lowest = np.minimum(lowest, np.asarray(carry.position.state.weights))
    return lowest.min(axis=0) >= smallest_safe_weight(lowest.dtype)


def _padded(loop: Loop, chunk: Rows, rows: Rows, length: int, axis: int) -> Rows:
    """Rows past the end lose nothing, or have no forecast."""
    missing = length - chunk.cells.shape[axis]
    if not missing:
        return chunk

    def extended(part: Array, filler: Any) -> Array:
        tail = np.broadcast_to(
            np.asarray(filler, part.dtype), (*part.shape[:axis], missing, *part.shape[axis + 1 :])
        )
        return np.concatenate([part, tail], axis)

    varying = {
        name: extended(part, rows.varying[name].take([-1], axis)) for name, part in chunk.varying.items()
    }
    if loop.charging is None:
        return Rows(extended(chunk.cells, 0), None, None, varying)
    return Rows(
        extended(chunk.cells, np.nan),
        extended(chunk.outcomes, np.nan),
        extended(chunk.closes, False),
        varying,
    )


def _sharded(tree: Any, axis: int) -> Any:
    """Lanes spread over the devices, where they divide evenly."""
    if jax.device_count() == 1:
        return tree
    lanes = jax.tree.leaves(tree)[0].shape[axis]
    mesh = Mesh(np.array(jax.devices()[: math.gcd(lanes, jax.device_count())]), ("lanes",))

    def place(part: Array) -> Array:
        return jax.device_put(part, NamedSharding(mesh, PartitionSpec(*[None] * (axis % part.ndim), "lanes")))

    return jax.tree.map(place, tree)


def in_lanes(position: Position, *sizes: int) -> Position:
    """The same start for every lane."""
    lanes = (1,) * len(sizes)
    return jax.tree.map(  # type: ignore[no-any-return]
        lambda part: np.broadcast_to(np.reshape(part, np.shape(part) + lanes), np.shape(part) + sizes),
        position,
    )


def side_by_side(work: Callable[[Any], None], groups: Sequence[Any]) -> None:
    """XLA runs a loop on one core, so groups of lanes go to threads."""
    if len(groups) == 1:
        work(groups[0])
        return
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, _ in enumerate(pool.map(work, groups), 1):
            progress.report("Running", done, len(groups))
    finally:
        pool.shutdown(cancel_futures=True)


def groups_of(lanes: int, most: int) -> list[slice]:
    """Equal groups, so that one shape is compiled. The last may overlap the one before."""
    if not on_cpu() or jax.device_count() > 1:
        most = lanes
    size = -(-lanes // -(-lanes // most))
    return [slice(first, first + size) for first in [*range(0, lanes - size, size), lanes - size]]
