"""Algorithm 1 with a user's own mixing function psi, or own weights w_t for update (11)."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import sympy

from regretlab.reference import limits
from regretlab.reference.algorithms import families
from regretlab.reference.algorithms.base import (
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    UNIT,
    Algorithm,
    Domain,
    Mixing,
    Parameter,
    Target,
    as_text,
    best_rate,
    failure_of,
    lent,
    require_weights,
    sharing_cost,
)
from regretlab.reference.algorithms.shared_weights import SharedWeights, share
from regretlab.reference.arithmetic import Arithmetic, Value
from regretlab.reference.caching import cached_property
from regretlab.reference.errors import InputError
from regretlab.reference.numbers import Numbers
from regretlab.reference.shapes import Array

# Measured beside Z and C, under names that no parameter can have.
BREACH, DOUBT = "(12) broken", "(12) in doubt"
_USUAL_DOMAINS = {"eta": POSITIVE, "alpha": UNIT, "gamma": NON_NEGATIVE}
# The constructor's own arguments, and the keys that stand beside the parameters in JSON.
_TAKEN_NAMES = {"self", "psi", "weights", "history", "prior", "name", "rule"}


class Step(NamedTuple):
    """What a rule sees when it chooses the weights of round t >= 2. All are values of the arithmetic."""

    v: Value
    t: Value
    d: Value
    prior: Value
    # What the rule last returned beside its weights (for a rule of weights: w_{t-1}). At first, the prior.
    memory: Value
    # With history=True: v_1, ..., v_{t-1} as rows, and their rounds as a column. Rows of zeros may follow.
    past: Value = None
    past_rounds: Value = None


Rule = Callable[..., Any]


class _Memory(NamedTuple):
    own: Any
    past: Array
    largest_fall: Value
    # The first round that certainly breaks v_t <= w_t <= 1, and the first that might.
    breach: int | None = None
    doubt: int | None = None


@dataclass(frozen=True, init=False)
class GeneralizedShare(Algorithm):
    """A user's rule, written once for both implementations.

    `psi(ops, step, **parameters)` returns the next weights at any scale, or those and a memory.
    `weights(ops, step, **parameters)` returns w_t instead, and alpha is the share of update (11).
    """

    name = "generalized-share"
    tuned_by = "Corollary 1, for {}, which is no guarantee for this rule"

    rule: Rule
    gives_weights: bool
    history: bool
    values: tuple[tuple[str, sympy.Expr], ...]

    def __init__(
        self,
        psi: Rule | None = None,
        eta: Parameter = None,
        *,
        weights: Rule | None = None,
        history: bool = False,
        prior: Any = None,
        **parameters: Parameter,
    ) -> None:
        rule = psi or weights
        if not callable(rule) or (psi and weights):
            raise InputError("GeneralizedShare takes one function: psi, or weights")
        self.__dict__.update(rule=rule, gives_weights=weights is not None, history=history, prior=prior)
        given = {
            name: value for name, value in self._declared.items() if value is not inspect.Parameter.empty
        }
        given |= parameters | ({} if eta is None else {"eta": eta})
        domains = self.rule_domains()
        if unknown := given.keys() - domains.keys():
            raise InputError(f"{self.label} has no parameter {min(unknown)}; it has {', '.join(domains)}")
        checked = tuple((name, domains[name].check(name, given[name])) for name in domains if name in given)
        self.__dict__["values"] = checked
        self.__post_init__()

    @property
    def label(self) -> str:
        return getattr(self.rule, "__name__", "the rule")

    @cached_property
    def _declared(self) -> dict[str, Any]:
        """The rule's named parameters, with their defaults."""
        arguments = list(inspect.signature(self.rule).parameters.values())
        if len(arguments) < 2:
            raise InputError(f"{self.label} must take (ops, step), and then its named parameters")
        declared = {argument.name: argument.default for argument in arguments[2:]}
        if taken := declared.keys() & _TAKEN_NAMES:
            raise InputError(f"{min(taken)} describes the rule itself; rename that parameter of {self.label}")
        return declared

    def rule_domains(self) -> dict[str, Domain]:
        names = ["eta", *(["alpha"] if self.gives_weights else []), *self._declared]
        return {name: _USUAL_DOMAINS.get(name, REAL) for name in names}

    def given(self, **parameters: Any) -> Self:
        """The same rule with these parameters added or changed."""
        rule = {"weights" if self.gives_weights else "psi": self.rule}
        return type(self)(
            **{**rule, "history": self.history, "prior": self.prior, **dict(self.values)} | parameters
        )

    # A rule is its own family, so what a built-in class knows only an instance knows here.
    def parameter_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.rule_domains())

    def argument_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.rule_domains(), "prior")

    def tuned(self, target: Target, **given: Any) -> Self:  # type: ignore[override]
        """Fill in a missing eta or alpha as for Fixed Share."""
        chosen = dict(self.given(**given).values)
        alpha = chosen.get("alpha", target.budget.m0 / target.budget.U0)
        usual = {"eta": best_rate(sharing_cost(target, alpha, target.experts), target), "alpha": alpha}
        return self.given(
            **{name: usual[name] for name in usual.keys() & self.rule_domains()} | chosen | given
        )

    def parameters(self) -> dict[str, sympy.Expr]:
        values = dict(self.values)
        if missing := [name for name in self.rule_domains() if name not in values]:
            raise InputError(f"{self.label} needs a value for {' and '.join(missing)}")
        return values

    def settings(self) -> dict[str, Any]:
        prior = {"prior": as_text(self.prior)} if self.prior else {}
        return {"rule": self.label, **{name: str(value) for name, value in self.values}, **prior}

    def kinds(self) -> set[str]:
        """Whatever the function is called, it is not the built-in algorithm of that name."""
        return {self.name, self.label, *["shared-weights"] * self.gives_weights} - families().keys()

    @property
    def runs_users_code(self) -> bool:
        return True

    @property
    def follows_scale(self) -> bool:  # type: ignore[override]
        return "eta" not in self._declared

    def require_size(self, rounds: int, experts: int) -> None:
        if self.history:
            limits.require_quadratic(rounds, experts, "a rule with history")

    def call(self, ops: Arithmetic, step: Step, parameters: Mapping[str, Value]) -> tuple[Value, Any]:
        """The rule's vector and its memory."""
        with failure_of(self.label):
            result = self.rule(
                ops, Step(*map(lent, step)), **{name: parameters[name] for name in self._declared}
            )
            vector, memory = result if isinstance(result, tuple) else (result, step.memory)
            if np.shape(vector) != np.shape(step.v):
                raise ValueError(f"it returned shape {np.shape(vector)} for {len(step.v)} experts")
        return vector, memory

    def mixing(self, numbers: Numbers, prior: Array, sequences: Mapping[str, Array]) -> Mixing:
        parameters = {name: self.constant(name, numbers) for name in self.parameters()}
        d = numbers.number(len(prior))

        def psi(y: Array, total: Value, memory: _Memory, t: int) -> tuple[Array, _Memory]:
            v = y / total
            step = Step(v, numbers.number(t), d, prior, memory.own.w if self.gives_weights else memory.own)
            if self.history:
                step = step._replace(past=memory.past, past_rounds=numbers.number(np.arange(1, t))[:, None])
                memory = memory._replace(past=np.vstack([memory.past, v]))
            vector, own = self.call(numbers, step, parameters)
            vector = np.asarray(vector, dtype=object) * numbers.one
            require_weights(numbers, vector, self.label, t)
            if not self.gives_weights:
                return vector, memory._replace(own=own)
            x, shared = share(numbers, parameters["alpha"], y, total, vector, memory.own)
            return x, _check_conditions(numbers, memory, v, shared, t)

        first = SharedWeights(prior, numbers.one) if self.gives_weights else prior
        return Mixing(psi, _Memory(first, prior[None], numbers.one))

    def measured(self, memory: _Memory, rounds: int, numbers: Numbers) -> dict[str, Any]:
        if not self.gives_weights:
            return {}
        conditions = {BREACH: memory.breach, DOUBT: memory.doubt}
        fall = {} if memory.breach else {"C": memory.largest_fall}  # only conditions (12) give it a meaning
        return {"Z": memory.own.largest_sum, **fall, **conditions}


def _check_conditions(numbers: Numbers, memory: _Memory, v: Array, shared: SharedWeights, t: int) -> _Memory:
    """Conditions (12), with the least C that this run allows."""
    w = shared.w
    ranks, lowest = (np.frompyfunc(numbers.rank, 1, 1)(each) for each in (w, v))
    zero, one = numbers.rank(numbers.zero), numbers.rank(numbers.one)
    if memory.breach or np.any(ranks < lowest) or np.any(ranks > one) or np.any(ranks == zero):
        return memory._replace(own=shared, breach=memory.breach or t)
    certain = all(
        mass is least or mass >= least for mass, least in zip(ranks, lowest, strict=True)
    ) and np.all(ranks <= one)
    fall = numbers.larger(memory.largest_fall, numbers.max(memory.own.w / w))
    return memory._replace(own=shared, largest_fall=fall, doubt=memory.doubt or (None if certain else t))
