"""What every algorithm is: exact parameters, validated once, and a mixing rule."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from fractions import Fraction
from inspect import getattr_static
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import sympy

from regretlab.reference import algebra, formula
from regretlab.reference.arithmetic import Value
from regretlab.reference.budget import Budget
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import evaluate
from regretlab.reference.exact import fraction
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array, default_names
from regretlab.reference.table import Table

# An int, Fraction, Decimal, str or SymPy expression when given; always SymPy's once validated.
Parameter = Any

_MIXING_AND_TRAITS = {
    *("mixing", "measured", "name", "label"),
    *("stays_rational", "follows_scale", "ignores_shifts", "updates_exponentially"),
}
_MAY_BE_OVERRIDDEN = _MIXING_AND_TRAITS | {
    "decay",
    "constant",
    "first_weights",
    "past_shares",
    "call",
    "require_size",
}
# By a field's type. Commands, states and certificates give every argument as text.
_READERS: dict[Any, Callable[[str], Any]] = {
    "bool": lambda text: {"true": True, "false": False}[text.lower()],
    "int": int,
    "float": float,
    "Fraction": fraction,
}


@dataclass(frozen=True)
class Domain:
    """The values that a parameter may take."""

    low: int | None = None
    high: int | None = None
    closed: bool = True

    def __str__(self) -> str:
        if self.high is not None:
            return f"{'' if self.closed else 'strictly '}between {self.low} and {self.high}"
        return "real" if self.low is None else f"{'at least' if self.closed else 'greater than'} {self.low}"

    def check(self, name: str, given: Any) -> sympy.Expr:
        try:
            value = formula.expression(given)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        margins = [] if self.low is None else [value - self.low]
        margins += [] if self.high is None else [self.high - value]
        if any(algebra.sign(margin) not in ((0, 1) if self.closed else (1,)) for margin in margins):
            raise InputError(f"{name} must be {self}, not {given}")
        return value


POSITIVE = Domain(0, closed=False)
NON_NEGATIVE = Domain(0)
UNIT = Domain(0, 1)
OPEN_UNIT = Domain(0, 1, closed=False)
REAL = Domain()


def parameter(domain: Domain, **default: Any) -> Any:
    return field(metadata={"domain": domain}, **default)


class NamedPrior(tuple[Fraction, ...]):
    """From a mapping or a pandas series. `Algorithm.among` matches it to the experts."""

    names: tuple[str, ...]

    def __new__(cls, masses: Sequence[Fraction], names: tuple[str, ...] = ()) -> Self:
        prior = super().__new__(cls, masses)
        prior.names = names
        return prior


def _names_and_masses(prior: Any) -> tuple[tuple[str, ...] | None, Any]:
    if not hasattr(prior, "items"):
        return getattr(prior, "names", None), prior
    names, masses = [name for name, _ in prior.items()], [mass for _, mass in prior.items()]
    return None if names == list(range(len(names))) else tuple(map(str, names)), masses


class Mixing(NamedTuple):
    """The shared update psi. It maps (y, sum(y), memory, t) to (x, memory).

    v_t = y / sum(y) and p_t = x / sum(x). Normalising balls every round would soon leave them no digits.
    """

    psi: Callable[[Array, Value, Any, int], tuple[Array, Any]]
    memory: Any = None
    # Whether sum(x) = sum(y), which saves summing x.
    keeps_total: bool = False


@dataclass(frozen=True)
class Target:
    """What left-out parameters are tuned for."""

    experts: int
    budget: Budget
    loss_range: Fraction = Fraction(1)


@dataclass(frozen=True)
class Algorithm:
    """An instance of Algorithm 1. `prior` replaces 1/d, both in p_1 and in what is shared."""

    name: ClassVar[str]
    tuned_by: ClassVar[str] = "its own bound, for {}"
    # Whether weights stay fractions of O(t) bits when exp(-eta) and the losses allow it.
    stays_rational: ClassVar[bool] = False
    # A subclass of `Learner`, for an algorithm that is more than a mixing rule.
    learner: ClassVar[Any] = None

    # Whether its loss update is v = p exp(-eta l), normalised, so that a step of a proof can be read off a run.
    updates_exponentially: ClassVar[bool] = True
    # Whether adding one number to all of a round's losses leaves its weights as they are.
    ignores_shifts: ClassVar[bool] = True
    # Whether it plays the same weights on the losses l/S, once its rate is multiplied by S.
    follows_scale: ClassVar[bool] = True
    # The parameters that stand for that rate.
    rate_names: ClassVar[frozenset[str]] = frozenset({"eta"})
    # The methods and traits in which a user's class differs from the built-in one that it extends.
    overridden: ClassVar[frozenset[str]] = frozenset()

    prior: Any = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        """A user's subclass that changes its parent is another algorithm, and inherits nothing proved of it."""
        if cls.is_built_in():
            return
        parent, *older = (each for each in cls.__mro__[1:] if issubclass(each, Algorithm))
        if not _differences(cls, parent):
            return
        cls.overridden = _differences(cls, next(each for each in (parent, *older) if each.is_built_in()))
        unproved: dict[str, Any] = {"stays_rational": False, "follows_scale": False}
        if not cls.changes_only_mixing():
            unproved |= {"updates_exponentially": False, "ignores_shifts": False}
        for name, value in (unproved | {"measured": Algorithm.measured, "name": cls.__name__}).items():
            if name not in vars(cls) or (name == "name" and cls.name == getattr(parent, "name", None)):
                setattr(cls, name, value)

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith(f"{__package__}.")

    @classmethod
    def changes_only_mixing(cls) -> bool:
        return cls.overridden <= _MIXING_AND_TRAITS

    @property
    def is_users_class(self) -> bool:
        """Whether it is a user's class with an update of its own."""
        return bool(self.overridden)

    def __post_init__(self) -> None:
        if fixed := self.overridden - (set() if self.learner else _MAY_BE_OVERRIDDEN):
            raise InputError(
                f"{self.name} overrides {min(fixed)}, which a run would not follow; "
                "a subclass may change the mixing and the decay of any algorithm but auto"
            )
        for name, domain in self.domains().items():
            object.__setattr__(self, name, domain.check(name, getattr(self, name)))
        for each in fields(self):
            read = _READERS.get(getattr(each.type, "__name__", each.type))
            if read and isinstance(text := getattr(self, each.name), str):
                try:
                    object.__setattr__(self, each.name, read(text))
                except (KeyError, ValueError):
                    raise InputError(f"{each.name} cannot be {text!r}") from None
        if self.prior is not None:
            names, given = _names_and_masses(self.prior)
            masses = [fraction(mass) for mass in given]
            if not masses or min(masses) <= 0:
                raise InputError("a prior must give every expert a positive weight")
            total = sum(masses)
            shares = tuple(mass / total for mass in masses)
            object.__setattr__(self, "prior", shares if names is None else NamedPrior(shares, names))

    @classmethod
    def domains(cls) -> dict[str, Domain]:
        return {each.name: each.metadata["domain"] for each in fields(cls) if "domain" in each.metadata}

    @classmethod
    def parameter_names(cls) -> tuple[str, ...]:
        """The arguments that are numbers."""
        return tuple(cls.domains())

    @classmethod
    def argument_names(cls) -> tuple[str, ...]:
        return (*(each.name for each in fields(cls) if each.name != "prior"), "prior")

    @classmethod
    def tuned(cls, target: Target, **given: Any) -> Self:
        """The algorithm with the parameters left out chosen to minimise its bound."""
        return cls(**given)

    def tuning_source(self, budget: Budget, purpose: str) -> str:
        """Where `tuned` took the left-out parameters from. `purpose` is the budget in words."""
        return self.tuned_by.format(purpose)

    def parameters(self) -> dict[str, sympy.Expr]:
        """The constant parameters, under the names that formulas use."""
        return {name: getattr(self, name) for name in self.domains()}

    def settings(self) -> dict[str, Any]:
        """The arguments that rebuild this algorithm, as JSON values that lose nothing."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: as_text(value) for name, value in given.items() if value is not None}

    def require_rebuildable(self) -> None:
        """Certificates, states and searches keep an algorithm as its class and its settings."""
        with failure_of(f"building {self.label} from its own settings"):
            if vars(type(self)(**self.settings())) != vars(self):
                raise ValueError("its constructor changes them, or keeps more than its fields")

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.settings()}

    def is_a(self, kind: str) -> bool:
        """Whether claims stated for this kind of algorithm speak of this one."""
        if not self.is_users_class:
            return kind in self.kinds()
        from regretlab.reference.algorithms import families

        return kind == self.name and kind not in families()

    def kinds(self) -> set[str]:
        return {self.name}

    @property
    def is_uniform(self) -> bool:
        return self.prior is None or len(set(self.prior)) == 1

    @property
    def needs_unit_losses(self) -> bool:
        """Whether it is defined only for losses in [0, 1], so that no other range can be scaled to."""
        return False

    def first_weights(self, experts: int) -> tuple[Fraction, ...]:
        if self.prior is None:
            return (Fraction(1, experts),) * experts
        if isinstance(self.prior, NamedPrior):
            raise InputError("the prior is by name, but these experts have no names; give it as a list")
        if len(self.prior) != experts:
            raise InputError(f"the prior has {len(self.prior)} weights, but there are {experts} experts")
        return tuple(self.prior)

    def among(self, experts: Sequence[str]) -> Self:
        """With a prior that was given by name put in the order of these experts, if they have names."""
        if not isinstance(self.prior, NamedPrior):
            return self
        masses = dict(zip(self.prior.names, self.prior, strict=True))
        if len(masses) == len(self.prior) and masses.keys() == set(experts):
            return self.with_prior([masses[name] for name in experts])
        if tuple(experts) != default_names(len(experts)):
            raise InputError(f"the prior must name exactly the experts: {', '.join(experts)}")
        return self.with_prior(self.prior)

    def with_prior(self, masses: Sequence[Fraction]) -> Self:
        changed, total = copy.copy(self), sum(masses)
        object.__setattr__(changed, "prior", tuple(mass / total for mass in masses))
        return changed

    def with_newcomers(self, count: int) -> Self:
        """For so many more experts, each with the average prior of the others."""
        return self.with_prior([*self.prior, *[Fraction(1, len(self.prior))] * count]) if self.prior else self

    def require_size(self, rounds: int, experts: int) -> None:
        """Refuse a run that this algorithm cannot finish."""

    def constant(self, name: str, numbers: Numbers) -> Value:
        return evaluate(self.parameters()[name], {}, numbers)

    def sequences(self, numbers: Numbers, rounds: int, experts: int) -> dict[str, Array]:
        """Parameters that vary, each for rounds 0 to T."""
        return {}

    def decay(self, numbers: Numbers, losses: Table, rate: Callable[[], Value]) -> Array:
        """What multiplies the weights: exp(-eta l), with l less its round's least."""
        if (base := self.rational_decay(losses)) is not None:
            return np.asarray(numbers.number(base) ** losses.excess.astype(object))
        return np.asarray(numbers.exp(losses.excess * (-rate() / losses.denominator)))

    def rational_decay(self, losses: Table) -> Fraction | None:
        """exp(-eta), if that is rational and the losses are whole."""
        eta = self.parameters().get("eta")
        if losses.denominator > 1 or eta is None:
            return None
        sign, logarithm = eta.as_coeff_Mul()
        if abs(sign) != 1 or not isinstance(logarithm, sympy.log) or not logarithm.args[0].is_Rational:
            return None
        return fraction(logarithm.args[0] ** -sign)

    @property
    def label(self) -> str:
        return self.name

    @property
    def runs_users_code(self) -> bool:
        return self.is_users_class

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        raise NotImplementedError

    def measured(self, memory: Any, rounds: int, numbers: Numbers) -> dict[str, Any]:
        """Quantities of the run that claims use, from the mixing rule's memory in the last round."""
        return {}


def _differences(child: type[Algorithm], parent: type[Algorithm]) -> frozenset[str]:
    """What can change how the child plays. Its defaults and its tuning only choose among the same algorithms."""
    harmless = {"tuned", "tuned_by", "tuning_source", "overridden", *(each.name for each in fields(parent))}
    return frozenset(
        name
        for name in set(dir(parent)) - harmless
        if not name.startswith("__") and getattr_static(child, name) is not getattr_static(parent, name)
    )


@contextmanager
def failure_of(who: str) -> Iterator[None]:
    """Around a call to a user's own code."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{who} failed: {type(error).__name__}: {error}") from error


def lent(value: Any) -> Any:
    """For a user's code, which may well write `x += y`."""
    return value.copy() if isinstance(value, np.ndarray) else value


def read_only(vector: Array) -> Array:
    """For what a user's code keeps from round to round, but must not change."""
    if isinstance(vector, np.ndarray):
        vector = vector.view()
        vector.flags.writeable = False
    return vector


def require_weights(numbers: Numbers, vector: Array, who: str, t: int) -> None:
    """Refuse what is certainly no weights."""
    ranks, zero = [*map(numbers.rank, vector)], numbers.rank(numbers.zero)
    if any(rank < zero for rank in ranks) or all(rank == zero for rank in ranks):
        raise InputError(f"{who} returned a negative weight, or only zeros, for round {t}")


def as_text(value: Any) -> Any:
    if isinstance(value, tuple):
        return [as_text(each) for each in value]
    return value if isinstance(value, bool) else str(value)


def best_rate(cost: sympy.Expr, target: Target) -> sympy.Expr:
    """The eta that minimises cost/eta + eta S^2 U0/8, or 1 where there is none."""
    if target.experts == 1 or algebra.sign(cost) != 1:
        return sympy.Integer(1)
    return sympy.sqrt(8 * cost / target.budget.U0) / target.loss_range


def sharing_cost(target: Target, alpha: Any, spread: Any, entries: Any = 0) -> sympy.Expr:
    """entries ln d + m0 ln(spread/alpha) + (U0 - m0) ln(1/(1 - alpha)), the bracket that eta divides.

    At alpha = 0 and 1 only comparators that never enter, or never stay, have a finite bound.
    """
    alpha, d = UNIT.check("alpha", alpha), sympy.Integer(target.experts)
    m0, U0 = sympy.Rational(target.budget.m0), sympy.Rational(target.budget.U0)
    if alpha == 0:
        return sympy.log(d)
    if alpha == 1:
        return entries * sympy.log(d) + U0 * sympy.log(spread)
    return entries * sympy.log(d) + m0 * sympy.log(spread / alpha) + (U0 - m0) * sympy.log(1 / (1 - alpha))
