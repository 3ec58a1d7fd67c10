"""Asking XLA to compile a whole loop as one function.

On the CPU it otherwise dispatches each operation of each round, unless the loop's body is tiny.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp

try:
    from jax.experimental.xla_metadata import xla_metadata_call  # type: ignore[attr-defined, unused-ignore]
except ImportError:  # its place before JAX 0.11
    from jax.experimental.scheduling_groups import xla_metadata_call  # type: ignore[no-redef, unused-ignore]

_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# XLA cannot call its library kernels from inside such a function.
_WHOLE_LOOP = {**_WIDE_VECTORS, "xla_cpu_experimental_ynn_fusion_type": ""}
_TIGHTER_LOOP = {
    **_WHOLE_LOOP,
    # It would split a sum of more than 32 numbers into stages, which are not vectorised.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    # Without it, the state is copied in every round.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _as_one_function(loop: Callable[..., Any]) -> Callable[..., Any]:
    marked: Callable[..., Any] = xla_metadata_call(loop, xla_cpu_small_call="true", inlineable="false")
    return marked


@cache
def _loop_options() -> dict[str, Any] | None:
    """These switches are XLA's own. A release that drops one makes runs slower, and no less right."""
    if not on_cpu() or jax.device_count() > 1:
        return None
    for options in (_TIGHTER_LOOP, _WHOLE_LOOP):
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(_as_one_function(jnp.negative), compiler_options=options).lower(1.0).compile()
            return options
    return None


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_WIDE_VECTORS if _loop_options() else None)


def whole_loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of elementwise operations, reductions and loops only."""
    options = _loop_options()
    return jax.jit(_as_one_function(function), compiler_options=options) if options else jax.jit(function)
