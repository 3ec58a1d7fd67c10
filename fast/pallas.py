"""A scan whose time loop stays inside one GPU kernel. On the CPU, Pallas interprets it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast.compiling import on_cpu
from regretlab.fast.spaces import Array
from regretlab.reference.errors import InputError

_LANES_A_BLOCK = 32  # one warp, a thread a run


def widened(cells: Array, prior: Array) -> tuple[Array, Array]:
    """A kernel's arrays have a power of two of experts. Those added have no weight, and copy the last one."""
    added = (0, (1 << (len(prior) - 1).bit_length()) - len(prior))
    return np.pad(cells, [(0, 0)] * (cells.ndim - 1) + [added], "edge"), np.pad(prior, added)


def scan_in_one_kernel(
    step: Callable[[Any, Any, Any], tuple[Any, Any]],
    carry: Any,
    rows: Any,
    constants: Any,
    shared_rows: Any = (),
) -> tuple[Any, Any]:
    """`lax.scan` of step(carry, row, constants) over the first axis of `rows`.

    Lanes are the last axis of every array, except of scalars and of the `shared_rows` among `rows`.
    """
    from jax.experimental import pallas as pl

    interpret = on_cpu()
    lanes, length = jax.tree.leaves(carry)[0].shape[-1], len(jax.tree.leaves(rows)[0])
    width = -(-lanes // _LANES_A_BLOCK) * _LANES_A_BLOCK
    one_row = jax.tree.map(lambda part: part[0], rows)
    _, row_results = jax.eval_shape(step, carry, one_row, constants)
    dtype = jax.tree.leaves(carry)[0].dtype
    laned = jax.tree.map(
        lambda part: jnp.ndim(part) > 0 and not any(part is shared for shared in shared_rows),
        (carry, rows, constants),
    )

    def filled(part: Array, has_lanes: bool) -> Array:
        if not has_lanes:
            return jnp.atleast_1d(part).astype(dtype)
        return jnp.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, width - lanes)], "edge")

    def block(part: Any, has_lanes: bool = True) -> Any:
        shape = (*part.shape[:-1], _LANES_A_BLOCK) if has_lanes else part.shape
        return pl.BlockSpec(shape, lambda index: (*[0] * (len(shape) - 1), index * has_lanes))

    def kernel(first: Any, row_cells: Any, fixed: Any, last: Any, results: Any) -> None:
        own = jax.tree.map(lambda cell, has_lanes: cell[...] if has_lanes else cell[0], fixed, laned[2])

        def one_round(t: Array, state: Any) -> Any:
            state, result = step(state, jax.tree.map(lambda cells: cells[t], row_cells), own)
            for cells, value in zip(jax.tree.leaves(results), jax.tree.leaves(result), strict=True):
                cells[t] = value
            return state

        state = jax.lax.fori_loop(0, length, one_round, jax.tree.map(lambda cells: cells[...], first))
        for cells, value in zip(jax.tree.leaves(last), jax.tree.leaves(state), strict=True):
            cells[...] = value

    arguments = jax.tree.map(filled, (carry, rows, constants), laned)
    shapes = (
        jax.tree.map(lambda part: jax.ShapeDtypeStruct(part.shape, part.dtype), arguments[0]),
        jax.tree.map(
            lambda part: jax.ShapeDtypeStruct((length, *part.shape[:-1], width), part.dtype), row_results
        ),
    )
    outputs = pl.pallas_call(
        kernel,
        shapes,
        grid=(width // _LANES_A_BLOCK,),
        in_specs=jax.tree.map(block, arguments, laned),
        out_specs=jax.tree.map(block, shapes),
        interpret=interpret,
        compiler_params=None if interpret else _triton(),
    )(*arguments)
    last, results = jax.tree.map(lambda part: part[..., :lanes], outputs)
    return last, results


def _triton() -> Any:
    try:
        from jax.experimental.pallas import triton
    except ImportError:
        raise InputError(
            f"method 'pallas' needs Pallas' Triton backend, which JAX {jax.__version__} lacks"
        ) from None
    return triton.CompilerParams(num_warps=1)
