"""A whole run is the same whatever the host program has set in JAX, or is tracing."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def lenient() -> Iterator[None]:
    """Rules use -inf for the logarithm of 0, and combine arrays as NumPy does."""
    with jax.debug_infs(False), jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield


@contextmanager
def isolated() -> Iterator[None]:
    """Whole runs also use NaN for a missing cell, and take NumPy arrays as they come."""
    with (
        lenient(),
        jax.core.eval_context(),
        jax.enable_x64(True),
        jax.debug_nans(False),
        jax.disable_jit(False),
        jax.transfer_guard("allow"),
    ):
        yield
