"""Any algorithm that has no twin, run on floats from its own `init`, `weights` and `update`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, jaxprs_in_params
from jax.flatten_util import ravel_pytree

from regretlab.fast.engine.float_operations import FloatOperations
from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.soundness import Watch, watched
from regretlab.fast.engine.weight_spaces import PLAIN, Array, Mass, Plain, Space
from regretlab.reference.errors import InputError
from regretlab.reference.protocol import mistakes
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.support.source_lines import defining_line, failing_line

# What XLA can compile into one loop: elementwise operations, reductions, and loops of those.
_SIMPLE_PRIMITIVES = frozenset(
    """
    abs add add_any and bitcast_convert_type broadcast_in_dim convert_element_type custom_jvp_call custom_root div eq
    erf erfc exp expm1 floor ge gt integer_pow is_finite jit le log log1p lt max min mul ne neg not or pow
    reduce_and reduce_max reduce_min reduce_or reduce_sum scan select_n shift_right_arithmetic sign slice sqrt square
    squeeze stop_gradient sub while concatenate copy iota reshape
    """.split()  # noqa: SIM905
)
_TRIAL_EXPERTS = 3


class _Own(NamedTuple):
    state: Any
    watch: Watch


@dataclass(frozen=True)
class AnyAlgorithm(Rule):
    """Its weights are always plain floats, since the algorithm itself sees nothing else."""

    safe_space = PLAIN
    rates = frozenset()
    starts_alike = False
    plays_zeros = True

    algorithm: Any = field(default=None, compare=False)

    @classmethod
    def of(cls, algorithm: Algorithm) -> Rule:
        if algorithm.schedule_names() or algorithm.looks_back:
            raise InputError(
                f"{algorithm.label} has a schedule or a history, so only the reference can run it"
            )
        return cls(algorithm.form, algorithm)

    @property
    def is_simple(self) -> bool:  # type: ignore[override]
        return _inspected(self).is_simple

    @property
    def _hides_powers(self) -> bool:
        """`**` does not pass through `ops`, so its underflow cannot be seen where it happens."""
        return not _is_inspecting.get() and _inspected(self).hides_powers

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        xp = space.xp
        methods, ops = self._bound(xp, parameters, prior.dtype), FloatOperations(xp)
        own = self._state(ops, methods, "init", 1, prior.copy())
        start = State(xp.zeros((), prior.dtype), prior, (), prior, (), _Own(own, Watch.at_start(prior)))
        start = self._playing(ops, methods, start, 1.0)
        # A compiled loop needs the shapes that the state will have, as when a sum starts from the number 0.
        losses = xp.linspace(0, 1, len(prior), dtype=prior.dtype)
        with suppress(ValueError):  # the first real round reports it
            for _ in jax.tree.leaves(own):
                later = self._state(ops, methods, "update", 1, _lent(own), prior.copy(), losses)
                if _layout(later) == _layout(own) or len({*map(jax.tree.structure, (later, own))}) > 1:
                    break
                own = jax.tree.map(lambda now, then: now + xp.zeros_like(then), own, later)
        return start._replace(own=start.own._replace(state=own))

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        return losses - losses.min(axis=0) if self.algorithm.is_proved("ignores_shifts") else losses

    def step(self, space: Space, state: State, decay: Mass, parameters: Parameters) -> State:
        return self._step(FloatOperations(space.xp), state, decay, parameters)

    def _step(self, ops: FloatOperations, state: State, losses: Array, parameters: Parameters) -> State:
        xp, (own, watch), p, t = ops.xp, state.own, state.weights, _shown(state.t + 1)
        methods, ops.powers = self._bound(xp, parameters, p.dtype), []
        following = self._state(ops, methods, "update", t, _lent(own), p.copy(), losses.astype(p.dtype))
        if jax.tree.map(np.shape, following) != jax.tree.map(np.shape, own):
            raise mistakes.AlgorithmError(
                f"in round {t}, {self.algorithm.label}.update{defining_line(type(self.algorithm).update)} returns "
                f"a state of shapes {jax.tree.map(np.shape, following)} for one of {jax.tree.map(np.shape, own)}. "
                "Only the reference can run a state whose shapes or containers change"
            )
        following = jax.tree.map(lambda new, old: new.astype(old.dtype), following, own)
        least_power = _least(ops)
        if self._hides_powers:  # then an entry of the state that falls to 0 may have underflowed
            pairs = zip(jax.tree.leaves(following), jax.tree.leaves(own), strict=True)
            kept = (~((new == 0) & (old != 0)).any() for new, old in pairs if new.ndim and new.dtype != bool)
            least_power = reduce(xp.multiply, kept, least_power)
        deficit = xp.maximum(watch.deficit + losses - (p * losses).sum(), 0).astype(p.dtype)
        watch = watch._replace(deficit=Plain(xp).constant(deficit))
        return self._playing(
            ops, methods, state._replace(t=state.t + 1, own=_Own(following, watch)), least_power
        )

    def differentiable_step(self, space: Space, state: State, decay: Mass, parameters: Parameters) -> State:
        def step(inputs: Any) -> State:
            return self.step(space, *inputs)

        inputs = (state, decay, {name: jnp.asarray(each, decay.dtype) for name, each in parameters.items()})
        return (_past_unused_branches(step) if _inspected(self).uses_where else step)(inputs)

    def _playing(self, ops: FloatOperations, methods: Algorithm, state: State, least_power: Array) -> State:
        """With the weights that its own state gives."""
        xp, (own, watch), prior, ops.powers = ops.xp, state.own, state.prior, []
        t = _shown(state.t + 1)
        raw = self._call(ops, methods.weights, t, _lent(own))
        mistakes.require_vector(self.algorithm, raw, len(prior), t)
        raw = self._call(ops, lambda _: xp.asarray(raw, prior.dtype), t)
        own_least = xp.where(watch.had_weight, 0.0, 1.0) * _least(ops) if self._hides_powers else _least(ops)
        with np.errstate(all="ignore"):
            weights, watch = watched(xp, watch, raw, state.weights, state.t + 1, (least_power, own_least))
        return state._replace(weights=xp.where(weights.sum() == 0, prior, weights), own=_Own(own, watch))

    def joined(self, state: State, widened: Callable[[Any], Any], parameters: Parameters) -> State:
        """A newcomer has the average of each vector in the state, and the weight that follows from that."""
        wider: State = widened(state)
        return self._playing(FloatOperations(np), self._bound(np, parameters, float), wider, 1.0)

    def error(self, algorithm: Algorithm, state: State, t: int | None = None) -> InputError:
        watch: Watch = state.own.watch
        return watch.error(algorithm) or super().error(algorithm, state, t)

    def _bound(self, xp: Any, parameters: Parameters, dtype: Any) -> Algorithm:
        values = {name: xp.asarray(each, dtype)[()] for name, each in parameters.items()}
        bound: Algorithm = self.algorithm.with_values(values)
        return bound

    def _call(self, ops: FloatOperations, method: Callable[..., Any], t: int, *arguments: Any) -> Any:
        with in_floats(self.algorithm, t), np.errstate(all="ignore"):
            return method(ops, *arguments)

    def _state(self, ops: FloatOperations, methods: Algorithm, name: str, t: int, *arguments: Any) -> Any:
        dtype = arguments[-1].dtype

        def as_array(part: Any) -> Array:
            if not isinstance(part, int | float | Fraction | np.generic | np.ndarray | jax.Array):
                raise mistakes.no_state(self.algorithm, name, part, t)
            array = ops.xp.asarray(float(part) if isinstance(part, Fraction) else part)
            return array if array.dtype == bool else array.astype(dtype)

        state = self._call(ops, getattr(methods, name), t, *arguments)
        if state is None:
            raise mistakes.no_state(self.algorithm, name, state, t)
        return self._call(ops, lambda _: jax.tree.map(as_array, state), t)


@contextmanager
def in_floats(algorithm: Algorithm, t: object) -> Iterator[None]:
    """Around a call to a user's own code."""
    with mistakes.reporting(algorithm.label, f" in round {t}"):
        try:
            yield
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise mistakes.AlgorithmError(
                f"{algorithm.label} branches on a value, or hands one to Python or NumPy{failing_line(error)}. "
                "JAX cannot compile that, so only the reference can run it; use ops.where and the functions of ops"
            ) from error


def _shown(t: Array) -> int:
    """Compiled code is the same in every round, so what fails in it fails in the first."""
    return 1 if isinstance(t, jax.Array) else int(t)


def _lent(state: Any) -> Any:
    return jax.tree.map(lambda part: part.copy()[()] if isinstance(part, np.ndarray) else part, state)


def _least(ops: FloatOperations) -> Array:
    return reduce(ops.xp.minimum, map(ops.xp.min, ops.powers or ()), 1.0)


def _layout(state: Any) -> Any:
    return jax.tree.map(lambda part: (part.shape, part.dtype == bool), state)


class _Code(NamedTuple):
    is_simple: bool
    uses_where: bool
    hides_powers: bool


_is_inspecting: ContextVar[bool] = ContextVar("is_inspecting", default=False)


@cache
def _inspected(rule: AnyAlgorithm) -> _Code:
    """What the traced code of one round holds."""
    ops = FloatOperations(jnp)

    def first_round(prior: Array, parameters: Parameters) -> State:
        return rule._step(ops, rule.init(PLAIN, prior, 0, parameters), prior, parameters)

    def primitives(code: Jaxpr) -> Iterator[str]:
        for equation in code.eqns:
            yield equation.primitive.name
            for inner in jaxprs_in_params(equation.params):
                yield from primitives(inner)

    values = dict.fromkeys(rule.algorithm.parameter_names(), 0.5)
    token = _is_inspecting.set(True)
    try:
        code = jax.make_jaxpr(first_round)(np.ones(_TRIAL_EXPERTS, jnp.result_type(float)), values).jaxpr
    except InputError:  # the real run reports it, if it has nothing to do with the number of experts
        return _Code(False, True, True)
    finally:
        _is_inspecting.reset(token)
    used = set(primitives(code))
    return _Code(used <= _SIMPLE_PRIMITIVES, ops.has_branched, "pow" in used)


def _past_unused_branches(step: Callable[[Any], State]) -> Callable[[Any], State]:
    """Reverse mode turns a NaN on the unused side of a `where` into a gradient of NaN. Forward mode does not.

    So a round whose gradient is NaN is differentiated again, forwards.
    """

    def backward(inputs: Any, cotangent: State) -> tuple[Any]:
        flat, restored = ravel_pytree(_floats_of(inputs))
        weights = ravel_pytree(_floats_of(cotangent))[0]

        def weighted(values: Array) -> Array:
            outputs = ravel_pytree(_floats_of(step(_with_floats(inputs, restored(values)))))[0]
            return jnp.where(weights == 0, 0, outputs) @ weights

        gradient = jax.grad(weighted)(flat)
        gradient = jax.lax.cond(jnp.isnan(gradient).any(), jax.jacfwd(weighted), lambda _: gradient, flat)
        nothing = jax.tree.map(lambda part: np.zeros(part.shape, jax.dtypes.float0), inputs)
        return (_with_floats(inputs, restored(gradient), nothing),)

    wrapped = jax.custom_vjp(step)
    wrapped.defvjp(lambda inputs: (step(inputs), inputs), backward)
    return wrapped


def _floats_of(tree: Any) -> list[Array]:
    return [part for part in jax.tree.leaves(tree) if jnp.issubdtype(part.dtype, jnp.floating)]


def _with_floats(tree: Any, floats: list[Array], others: Any = None) -> Any:
    supply = iter(floats)
    return jax.tree.map(
        lambda part, other: next(supply) if jnp.issubdtype(part.dtype, jnp.floating) else other,
        tree,
        tree if others is None else others,
    )
