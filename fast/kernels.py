"""Pure functions over explicit state, for use inside your own `jit`, `vmap`, `grad` and `scan`.

They follow the dtype of their input and raise nothing on its values. The built-in algorithms keep logarithms, so no
weight underflows. Your own gives weights of NaN from the round in which it fails.
Keyword arguments replace the algorithm's parameters, and may be traced.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast.algorithms import rule_for
from regretlab.fast.engine.isolation import lenient
from regretlab.fast.engine.rule import Parameters, State
from regretlab.fast.engine.weight_spaces import Array, space_of
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm


@lenient()
def init(
    algorithm: Algorithm, experts: int, dtype: Any = None, rounds: int | None = None, **parameters: Array
) -> State:
    """The state before round 1. A rule that keeps its whole history needs room for `rounds`."""
    return _init(algorithm, experts, dtype, rounds, parameters)


def _init(
    algorithm: Algorithm, experts: int, dtype: Any, rounds: int | None, parameters: Parameters
) -> State:
    rule = rule_for(algorithm)
    if rule.keeps_history and rounds is None:
        raise InputError(f"this {algorithm.name} keeps every round, so init needs rounds=")
    prior = jnp.asarray(np.array(algorithm.first_weights(experts), float), dtype or jnp.result_type(float))
    values = _parameters(algorithm, jnp.ones((), prior.dtype), experts, parameters)
    return rule.init(rule.safe_space, prior, rounds or 0, values)


def _parameters(algorithm: Algorithm, t: Array, experts: int, given: Parameters) -> Parameters:
    algorithm.require_known(given, algorithm.parameter_names())
    # One that is given here may have been left out of the algorithm.
    missing = given.keys() - algorithm.arguments.keys()
    algorithm = algorithm.given(**{name: algorithm.declarations[name].domain.typical() for name in missing})
    rule, traced = rule_for(algorithm), {name: jnp.asarray(value, t.dtype) for name, value in given.items()}
    return rule.replaced(rule.parameters(algorithm, t, experts), traced)


@lenient()
def weights(state: State) -> Array:
    """The weights to play next."""
    return space_of(state.weights).proportions(state.weights)


@lenient()
def step(algorithm: Algorithm, state: State, losses: Array, **parameters: Array) -> tuple[State, Array]:
    """The state after one round's losses, and the learner's loss in that round."""
    rule, losses = rule_for(algorithm), jnp.asarray(losses, state.t.dtype)
    space, values = rule.safe_space, _parameters(algorithm, state.t + 1, len(losses), parameters)
    following = rule.differentiable_step(space, state, rule.decay(space, losses, values), values)
    return following, (weights(state) * losses).sum()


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

    first = _init(
        algorithm, experts, losses.dtype, rounds, {name: each[0] for name, each in by_round.items()}
    )
    last, (played, suffered) = jax.lax.scan(advance, first, (losses, by_round))
    return jnp.vstack([played, weights(last)]), suffered, last
