"""Fixed Share with time-varying parameters."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from regretlab.fast.engine.float_operations import function_of
from regretlab.fast.engine.rule import Parameters, Rule, State, as_float, share
from regretlab.fast.engine.weight_spaces import Array, Mass, Space
from regretlab.reference.algorithms.time_varying import require_schedules
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.parameters import require_listed

# A formula that is constant on paper can wobble by a few rounding errors.
_WOBBLE = 1e-14


@dataclass(frozen=True)
class TimeVarying(Rule):
    """`own` is the last round's eta."""

    name = "time-varying"
    broadcasts = True

    def parameters(self, algorithm: Algorithm, rounds: Array, experts: int) -> dict[str, Array]:
        if isinstance(rounds, jax.Array):
            return {name: _schedule(algorithm, name, rounds, experts, jnp) for name in ("eta", "alpha")}
        span = np.arange(max(rounds.min() - 1, 1), rounds.max() + 1)
        with np.errstate(all="ignore"):
            eta, alpha = (_schedule(algorithm, name, span * 1.0, experts, np) for name in ("eta", "alpha"))
            steady = np.where(
                eta <= np.minimum.accumulate(eta) * (1 + _WOBBLE), np.minimum.accumulate(eta), eta
            )
        require_schedules(steady, alpha, np.isfinite(eta + alpha), int(span[0]))
        return {"eta": eta[rounds - span[0]], "alpha": alpha[rounds - span[0]]}

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        state = super().init(space, prior, rounds, parameters)
        return state._replace(own=state.t + 1)

    def step(self, space: Space, state: State, decay: Mass, parameters: Parameters) -> State:
        eta = parameters["eta"] + 0 * state.own
        tempering = space.xp.where(state.t == 0, 1, eta / state.own)
        return super().step(
            space, state._replace(weights=space.power(state.weights, tempering), own=eta), decay, parameters
        )

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        return state._replace(weights=share(space, parameters["alpha"], v, state.prior))


def _schedule(algorithm: Algorithm, name: str, rounds: Array, experts: int, xp: Array) -> Array:
    given = algorithm.arguments[name]
    if not isinstance(given, tuple):
        return function_of(("t", "d"), given, xp)(rounds, float(experts)) + 0 * rounds
    if xp is np:
        require_listed(name, given, int(rounds.max()))
        return np.array([as_float(name, given[int(t) - 1]) for t in rounds])
    listed = jnp.array([as_float(name, value) for value in given], rounds.dtype)
    return listed.at[rounds.astype(int) - 1].get(mode="fill", fill_value=jnp.nan)
