"""Pure functions over explicit state, for use inside your own `jit`, `vmap`, `grad` and `scan`.

They follow the dtype of their input, check nothing, and keep logarithms, so no weight underflows.
Keyword arguments replace the algorithm's parameters, and may be traced.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast.isolation import lenient
from regretlab.fast.rules import rule_for
from regretlab.fast.rules.base import State
from regretlab.fast.spaces import LOGS, Array
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.errors import InputError


@lenient()
def init(algorithm: Algorithm, experts: int, dtype: Any = None, rounds: int | None = None) -> State:
    """The state before round 1. A rule that keeps its whole history needs room for `rounds`."""
    rule = rule_for(algorithm)
    if rule.keeps_history and rounds is None:
        raise InputError(f"this {algorithm.name} keeps every round, so init needs rounds=")
    prior = jnp.asarray(np.array(algorithm.first_weights(experts), float), dtype or jnp.result_type(float))
    return rule.init(LOGS, prior, rounds or 0)


@lenient()
def weights(state: State) -> Array:
    """The weights to play next."""
    return LOGS.proportions(state.weights)


@lenient()
def step(algorithm: Algorithm, state: State, losses: Array, **parameters: Array) -> tuple[State, Array]:
    """The state after one round's losses, and the learner's loss in that round."""
    rule, losses = rule_for(algorithm), jnp.asarray(losses, state.t.dtype)
    values = rule.parameters(algorithm, state.t + 1, len(losses))
    if unknown := parameters.keys() - set(algorithm.parameter_names()):
        raise InputError(f"{algorithm.name} has no parameter {min(unknown)}")
    values |= {name: jnp.asarray(value, losses.dtype) for name, value in parameters.items()}
    if "epsilon" in parameters and "epsilon" in algorithm.rate_names:
        values["eta"] = -jnp.log1p(-values["epsilon"])
    return rule.step(LOGS, state, rule.decay(LOGS, losses, values), values), (weights(state) * losses).sum()


@lenient()
def scan(algorithm: Algorithm, losses: Array, **parameters: Array) -> tuple[Array, Array, State]:
    """A whole run: T + 1 rows of weights, the learner's T losses, and the last state.

    A parameter may be one value, or one a round.
    """
    losses = jnp.asarray(losses)
    losses = losses.astype(jnp.result_type(losses.dtype, float))
    rounds, experts = losses.shape
    by_round = {name: jnp.broadcast_to(value, rounds) for name, value in parameters.items()}

    def advance(state: State, inputs: tuple[Array, dict[str, Array]]) -> tuple[State, tuple[Array, Array]]:
        following, loss = step(algorithm, state, inputs[0], **inputs[1])
        return following, (weights(state), loss)

    last, (played, suffered) = jax.lax.scan(
        advance, init(algorithm, experts, losses.dtype, rounds), (losses, by_round)
    )
    return jnp.vstack([played, weights(last)]), suffered, last
