"""The compiled part: the algorithm against a batch of scripts, and the slope of regret in the losses."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretlab import fast, reference
from regretlab.fast.algorithms import rule_for
from regretlab.fast.engine.rule import Rule, State
from regretlab.fast.engine.weight_spaces import Array
from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.verify.search.adversary_scripts import Batch, Script, Shape
from regretlab.verify.search.statement import Statement

# The weight of a group with no members.
_NOTHING = 1e-100
_TRIAL_ROUNDS, _TRIAL_TOLERANCE = 12, 1e-6


class Games(NamedTuple):
    losses: Array
    # Each group's total weight.
    weights: Array
    # The sum of the shared weights w_t, and their largest fall, where the rule has them.
    shared: Array
    fall: Array


def play(statement: Statement, shape: Shape, batch: Batch, losses: Array | None = None) -> Games:
    """Against the batch's scripts, or on these losses."""
    scripted = np.full(shape.cases, losses is None)
    if losses is None:
        losses = np.zeros((shape.rounds, shape.groups, shape.cases))
    rule = rule_for(statement.sample)
    run = _playing(rule, shape.experts)(
        losses, scripted, batch.script, batch.sizes, _parameters(statement, batch)
    )
    return Games(*map(np.asarray, run))


def slope(statement: Statement, shape: Shape, batch: Batch, losses: Array, norms: Array) -> Array | None:
    """The gradient of sum_t norms_t p_t.l_t, or None for a rule that JAX cannot differentiate."""
    compiled = _differentiating(rule_for(statement.sample), shape.experts)
    try:
        return np.nan_to_num(
            compiled(losses, norms, batch.script, batch.sizes, _parameters(statement, batch))
        )
    except ValueError:  # a loop of unknown length has no reverse mode
        return None


def require_one_algorithm(sample: Algorithm) -> None:
    """A search of floats says nothing about a user's rule that plays otherwise in the reference."""
    if not sample.runs_users_code:
        return
    losses = np.random.default_rng(0).random((_TRIAL_ROUNDS, 3))
    try:
        exact, floats = (side.run(sample, losses).weights.astype(float) for side in (reference, fast))
    except (
        InputError,
        PrecisionError,
    ):  # these parameters may not be the rule's; the search reports the rest
        return
    if (differs := (abs(exact - floats) > _TRIAL_TOLERANCE).any(axis=1)).any():
        raise InputError(
            f"{sample.label} plays other weights in floats than in the reference, from round {differs.argmax() + 1}, "
            "so it cannot be searched; it must depend on its arguments alone, and not on how a tie is rounded"
            + "; step.past may end in rows of zeros"
            * sample.looks_back
        )


def _parameters(statement: Statement, batch: Batch) -> dict[str, Array]:
    return {name: batch.values[f"{name}[t]"] for name in (*statement.domains, *statement.derived)}


@cache
def _playing(rule: Rule, experts: int | None) -> Callable[..., Games]:
    return jax.jit(jax.vmap(partial(_run, rule, experts), in_axes=-1, out_axes=-1))


@cache
def _differentiating(rule: Rule, experts: int | None) -> Callable[..., Array]:
    def charged(losses: Array, norms: Array, *rest: Any) -> Array:
        run = _run(rule, experts, losses, False, *rest)
        return norms @ (run.weights * run.losses).sum(axis=1)

    return jax.jit(jax.vmap(jax.grad(charged), in_axes=-1, out_axes=-1))


def _run(
    rule: Rule,
    experts: int | None,
    table: Array,
    scripted: Array,
    script: Script,
    sizes: Array,
    parameters: dict[str, Array],
) -> Games:
    prior = _group_prior(sizes) if experts is None else jnp.full(experts, 1 / experts)
    advance = partial(_round, rule, experts, scripted, sizes)
    first = rule.init(
        rule.safe_space, prior, len(table), {name: each[0] for name, each in parameters.items()}
    )
    return jax.lax.scan(advance, first, (table, script, parameters))[1]


def _group_prior(sizes: Array) -> Array:
    return jnp.maximum(sizes / sizes.sum(), _NOTHING)


def _round(
    rule: Rule,
    experts: int | None,
    scripted: Array,
    sizes: Array,
    state: State,
    inputs: tuple[Array, Script, dict[str, Array]],
) -> tuple[State, Games]:
    given, line, values = inputs
    space = rule.safe_space
    weights = space.proportions(state.weights)
    if experts is not None:
        group_of = (jnp.arange(experts)[:, None] >= jnp.cumsum(sizes)).sum(axis=1)
        weights = (weights * (group_of == jnp.arange(len(sizes))[:, None])).sum(axis=1)
    losses = jnp.where(scripted, _answer(line, weights, sizes > 0), given)
    losses = jnp.where(sizes > 0, losses, jnp.where(sizes > 0, losses, 0).max())
    fed = losses if experts is None else losses[group_of]
    following = rule.step(space, state, rule.decay(space, fed, values), values)
    return following, Games(losses, weights, *map(jnp.asarray, rule.shared_weights(state, following, values)))


def _answer(line: Script, weights: Array, present: Array) -> Array:
    groups = jnp.arange(len(weights))
    is_favourite = groups == line.favourite
    others = weights * (present & ~is_favourite)
    others = others * (groups != jax.lax.argmax(others, 0, jnp.int32))
    spared = (groups == jax.lax.argmax(others, 0, jnp.int32)) & (others > 0) & line.selective
    above = jnp.where(is_favourite, weights, 0).sum() > line.threshold
    loses = jnp.where(above, is_favourite, ~is_favourite & ~spared)
    return jnp.where(loses, line.high, line.low)
