"""Fixed Share with time-varying parameters, updates (13)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sympy

from regretlab.reference import algebra, formula
from regretlab.reference.algorithms.base import POSITIVE, UNIT, Algorithm, Domain, Mixing, Parameter, Target
from regretlab.reference.arithmetic import Arithmetic, Value
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import at_rounds, evaluate
from regretlab.reference.numbers import BALLS, Numbers
from regretlab.reference.precision import working_precision
from regretlab.reference.shapes import Array
from regretlab.reference.symbols import letters_of

ANYTIME_ETA = "sqrt(log(d*max(t, 3))/max(t, 3))"
ANYTIME_ALPHA = "1/t"
_CHECKING_BITS = 256


@dataclass(frozen=True)
class TimeVarying(Algorithm):
    """eta and alpha are each a list, or a formula in t and d. eta must not increase."""

    name = "time-varying"
    tuned_by = "the anytime schedule"

    eta: Parameter = ANYTIME_ETA
    alpha: Parameter = ANYTIME_ALPHA

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "eta", _schedule("eta", self.eta, POSITIVE))
        object.__setattr__(self, "alpha", _schedule("alpha", self.alpha, UNIT))
        for t in range(1, len(self.eta) if isinstance(self.eta, tuple) else 0):
            if algebra.sign(self.eta[t - 1] - self.eta[t]) not in (0, 1):
                raise InputError(f"eta must not increase, but does in round {t + 1}")

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        def psi(y: Array, total: Value, memory: None, t: int) -> tuple[Array, None]:
            alpha = sequences["alpha"][t - 1]
            return y * (1 - alpha) + (prior if self.prior else prior[0]) * (alpha * total), memory

        return Mixing(psi, keeps_total=True)

    def parameters(self) -> dict[str, sympy.Expr]:
        schedules = {"eta": self.eta, "alpha": self.alpha}
        return {
            name: value
            for name, value in schedules.items()
            if isinstance(value, sympy.Expr) and not value.free_symbols
        }

    def sequences(self, numbers: Numbers, rounds: int, experts: int) -> dict[str, Array]:
        from_zero = np.maximum(np.arange(rounds + 1), 1)  # eta_0 = eta_1
        return {name: self.schedule(name, numbers, from_zero, experts) for name in ("eta", "alpha")}

    def schedule(self, name: str, ops: Arithmetic, rounds: Array, experts: int) -> Array:
        """One parameter in each of these rounds."""
        given = getattr(self, name)
        if isinstance(given, tuple):
            require_listed(name, given, int(rounds.max()))
            return np.array([evaluate(given[t - 1], {}, ops) for t in rounds])
        values = evaluate(given, at_rounds({"d": experts}, rounds, ops), ops)
        return np.asarray(values if np.ndim(values) else np.full(len(rounds), values))

    def certainly_never_rises(self, name: str, balls: Array, experts: int) -> bool:
        """Where the enclosures of two rounds overlap, their exact values are compared."""
        given = getattr(self, name)
        if not isinstance(given, tuple) and "t" not in letters_of(given):
            return True

        def exact(t: int) -> sympy.Expr:
            return (
                given[t - 1]
                if isinstance(given, tuple)
                else algebra.substitute(given, {"t": t, "d": experts})
            )

        close = np.flatnonzero(~(balls[2:] <= balls[1:-1])) + 1
        return all(algebra.sign(exact(t) - exact(t + 1)) in (0, 1) for t in close.tolist())

    def require_size(self, rounds: int, experts: int) -> None:
        with working_precision(_CHECKING_BITS):
            eta, alpha = self.sequences(BALLS, rounds, experts).values()
            finite = np.frompyfunc(lambda ball: ball.is_finite(), 1, 1)
            require_schedules(eta, alpha, (finite(eta) & finite(alpha)).astype(bool))

    @classmethod
    def parameter_names(cls) -> tuple[str, ...]:
        return ("eta", "alpha")

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        return cls(**{"eta": formula.parse(ANYTIME_ETA, ("t", "d")) / target.loss_range, **given})


def require_listed(name: str, values: tuple[Any, ...], rounds: int) -> None:
    if rounds > len(values):
        raise InputError(f"{name} lists {len(values)} values, but there are {rounds} rounds")


def require_schedules(eta: Array, alpha: Array, finite: Array, first_round: int = 0) -> None:
    """Refuse values that are certainly out of range. The first is that of `first_round`."""
    faults = {
        "eta and alpha must be finite": ~finite,
        "eta must be greater than 0": eta <= 0,
        "alpha must be between 0 and 1": (alpha < 0) | (alpha > 1),
        "eta must not increase": np.append(False, eta[1:] > eta[:-1]),
    }
    for rule, broken in faults.items():
        if broken.any():
            raise InputError(f"{rule}, which fails in round {max(first_round + int(broken.argmax()), 1)}")


def _schedule(name: str, given: Any, domain: Domain) -> Any:
    if isinstance(given, list | tuple | np.ndarray):
        return tuple(domain.check(f"{name} in round {t}", value) for t, value in enumerate(given, 1))
    try:
        schedule = formula.expression(given, ("t", "d"))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return schedule if schedule.free_symbols else domain.check(name, schedule)
