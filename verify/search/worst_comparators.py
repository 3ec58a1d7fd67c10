"""The comparators that gain most at given prices, by dynamic programming on a batch of floats."""

import jax
import jax.numpy as jnp

from regretlab.fast.engine.weight_spaces import Array

FORBIDDEN = 1e200


@jax.jit
def worst_on_off(gains: Array, enter: Array, stay: Array) -> Array:
    """One group, on in some rounds and at least one."""

    def forward(values: tuple[Array, Array], inputs: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (on, off), (gain, entering, staying) = values, inputs
        now = gain + jnp.maximum(on - staying, off - entering)
        return (now, jnp.maximum(on, off)), (now, on - staying >= off - entering, on > off)

    def backward(on: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
        t, stayed, left = inputs
        on |= t == last
        return jnp.where(on, stayed, left & (t < last)), on

    nothing = jnp.zeros(gains.shape[1:])
    _, (totals, stayed, left) = jax.lax.scan(forward, (nothing - FORBIDDEN, nothing), (gains, enter, stay))
    last, rounds = totals.argmax(axis=0), jnp.arange(len(gains))
    _, on = jax.lax.scan(backward, nothing > 0, (rounds, stayed, left), reverse=True)
    return on & (jnp.arange(gains.shape[1])[:, None] == totals.max(axis=0).argmax(axis=0))


@jax.jit
def best_path(gains: Array, switch: Array) -> Array:
    """One group in each round."""
    groups = jnp.arange(gains.shape[1])[:, None]

    def forward(totals: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        switched = totals.max(axis=0) - inputs[1]
        source = jnp.where(totals >= switched, groups, totals.argmax(axis=0))
        return inputs[0] + jnp.maximum(totals, switched), source

    def backward(group: Array, source: Array) -> tuple[Array, Array]:
        return jnp.where(groups == group, source, 0).sum(axis=0), groups == group

    totals, sources = jax.lax.scan(forward, jnp.zeros(gains.shape[1:]), (gains, switch))
    return jax.lax.scan(backward, totals.argmax(axis=0), sources, reverse=True)[1]
