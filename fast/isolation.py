"""A whole run is the same whatever the host program has set in JAX, or is tracing."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def isolated() -> Iterator[None]:
    """Runs use NaN for a missing cell and -inf for the logarithm of 0, and they take NumPy arrays as they come."""
    with (
        jax.core.eval_context(),
        jax.enable_x64(True),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.transfer_guard("allow"),
    ):
        yield
