"""One row of forecasts: the combined forecast, its loss, and the linear losses that the algorithm is fed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import sympy

from regretlab.fast.arithmetic import function_of
from regretlab.fast.isolation import isolated
from regretlab.fast.spaces import Array, Mass, Space
from regretlab.reference.errors import InputError
from regretlab.reference.losses import Loss, choose_loss, loss_function


@dataclass(frozen=True)
class Charging:
    """`loss` is a formula, or a function of (x, y) that only JAX can differentiate."""

    loss: Loss | Callable[[Array, Array], Array]
    gradient: bool

    @classmethod
    def of(cls, loss: Any, has_outcomes: bool, gradient: bool | None) -> "Charging":
        if callable(loss) and not isinstance(loss, sympy.Basic):
            try:
                loss = loss_function(loss)
            except InputError:
                return cls(loss, gradient is not False)
        return cls(*choose_loss(loss, has_outcomes, gradient))

    @property
    def is_formula(self) -> bool:
        return isinstance(self.loss, Loss)

    @property
    def name(self) -> str:
        return self.loss.name if isinstance(self.loss, Loss) else getattr(self.loss, "__name__", "custom")

    def functions(self, xp: Any) -> tuple[Callable[..., Array], Callable[..., Array]]:
        """The loss and its slope."""
        if isinstance(self.loss, Loss):
            return function_of(("x", "y"), self.loss.formula, xp), function_of(
                ("x", "y"), self.loss.slope, xp
            )
        value, slope = jnp.vectorize(self.loss), jax.grad(self.loss)
        return (value, slope) if xp is jnp else (_from_numpy(value), _from_numpy(slope))

    def require_domain(
        self, forecasts: Array, outcomes: Array, names: tuple[str, ...], rows: Any = None
    ) -> None:
        if isinstance(self.loss, Loss) and self.loss.faults:
            self.loss.require_domain(
                forecasts.reshape(-1, len(names)), np.reshape(outcomes, (-1, 1)), names, rows
            )


def _from_numpy(function: Callable[..., Array]) -> Callable[..., Array]:
    def call(x: Array, y: Array) -> Array:
        with isolated():
            return np.asarray(function(x, y))

    return call


class Row(NamedTuple):
    """NaN where a row has no forecast or no outcome. `weights` are those played, on the awake experts."""

    prediction: Array
    loss: Array
    weights: Array


def on_the_awake(space: Space, weights: Mass, forecasts: Array) -> tuple[Array, Array]:
    """The weights to play, and the forecasts with a sleeper's replaced by an awake one."""
    xp, awake = space.xp, forecasts == forecasts
    played = space.proportions(space.only(awake | ~awake.any(), weights))
    return played, xp.where(awake, forecasts, forecasts[awake.argmax()])


def combined(played: Array, forecasts: Array) -> Array:
    """The prediction. Where all forecasts agree, it is exactly theirs."""
    anchor = forecasts[played.argmax()]
    offsets = forecasts - anchor
    return anchor + (played.dot(offsets) if isinstance(played, np.ndarray) else (played * offsets).sum())


def charges(functions: Any, gradient: bool, prediction: Array, forecasts: Array, outcome: Array) -> Array:
    """A sleeper's forecast must be given as the prediction, which is what it is charged for."""
    value, slope = functions
    return slope(prediction, outcome) * (forecasts - prediction) if gradient else value(forecasts, outcome)
