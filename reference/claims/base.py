"""What every claim is: an id, a source, conditions and a SymPy formula."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

import sympy

from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.comparator import Comparator
from regretlab.reference.evaluation import is_infinite
from regretlab.reference.formula import expression
from regretlab.reference.numbers import BALLS
from regretlab.reference.paths import Stretch
from regretlab.reference.symbols import COMPARATOR_TOTALS, symbol


class Verdict(StrEnum):
    HOLDS = "holds"
    VIOLATED = "violated"
    UNDECIDED = "undecided"
    VACUOUS = "vacuous"
    NOT_APPLICABLE = "not-applicable"


class Status(StrEnum):
    PRINTED = "as printed"
    CORRECTED = "corrected"
    DERIVED = "derived"
    FALSE = "false as printed"
    CONJECTURE = "conjecture"


class Sides(NamedTuple):
    """A claim's two sides on one comparator: balls, fractions, or an infinite float on the right."""

    left: Any
    right: Any

    @property
    def slack(self) -> Any:
        if is_infinite(self.right) or all(isinstance(side, Fraction) for side in self):
            return self.right if is_infinite(self.right) else self.right - self.left
        return BALLS.number(self.right) - BALLS.number(self.left)


@dataclass(frozen=True)
class Finding:
    """The least of bound - regret, and the comparator that attains it."""

    slack: Any
    sides: Sides | None = None
    stretches: tuple[tuple[Stretch, Fraction], ...] = ()
    # No weights at all could have exceeded the bound on these losses.
    trivial: bool = False


def verdict_on(slack: Any) -> Verdict:
    """A comparison of balls is true only when it is certain."""
    if is_infinite(slack) and slack > 0:
        return Verdict.VACUOUS
    return Verdict.HOLDS if slack >= 0 else Verdict.VIOLATED if slack < 0 else Verdict.UNDECIDED


@dataclass(frozen=True, eq=False)
class Claim:
    """`bound` is stated for losses in [0, 1] and, unless `any_prior`, for the uniform prior."""

    id: str
    bound: sympy.Expr
    source: str = field(default="", kw_only=True)
    status: Status = field(default=Status.CONJECTURE, kw_only=True)
    # The kinds of algorithm that it speaks of; none means any.
    algorithms: tuple[str, ...] = field(default=(), kw_only=True)
    conditions: tuple[sympy.Rel, ...] = field(default=(), kw_only=True)
    # Parameters that must equal these formulas.
    tuning: Mapping[str, sympy.Expr] = field(default_factory=dict, kw_only=True)
    non_negative: bool = field(default=False, kw_only=True)
    # With a prior pi, it holds with 1/pi_j in place of d for expert j.
    any_prior: bool = field(default=False, kw_only=True)
    # The learner is charged an eta-exp-concave loss of its combined forecast.
    exp_concave: bool = field(default=False, kw_only=True)
    note: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "bound", as_formula(self.bound))

    @property
    def left(self) -> sympy.Expr:
        return symbol("R")

    @property
    def scope(self) -> str:
        """What the claim is quantified over, besides the losses."""
        raise NotImplementedError

    @property
    def needs_weights(self) -> bool:
        return False

    def decide(self, evidence: Evidence) -> Finding:
        """The claim on every comparator in its scope, given that it applies."""
        raise NotImplementedError

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        """The claim on one comparator, straight from the formula; None if that is outside its scope."""
        raise NotImplementedError

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        """The values of the claim's own letters, such as budgets, or what is missing to know them."""
        return {}

    def unmet(self, evidence: Evidence) -> str | None:
        """Why the claim says nothing about this run, if so."""
        algorithm = evidence.algorithm
        if self.algorithms and not any(map(algorithm.is_a, self.algorithms)):
            return f"it is stated for {' and '.join(self.algorithms)}"
        if algorithm.prior is not None and len(set(algorithm.prior)) > 1 and not self.any_prior:
            return "it is stated for the uniform prior"
        if self.non_negative and evidence.losses.least < 0:
            return "it needs non-negative losses"
        if self.exp_concave and evidence.curvature is None:
            return "it needs forecasts under an exp-concave loss, a row a round, without the gradient trick"
        given = self.given(evidence)
        if isinstance(given, str):
            return given
        if unknown := sorted(self._letters() - evidence.values.keys() - given.keys()):
            return f"it needs {'a constant eta' if unknown == ['eta'] else ', '.join(unknown)}"
        if self.exp_concave and (reason := _not_exp_concave(evidence)):
            return reason
        for condition in self.conditions:
            if not evidence.decide(condition, given):
                return f"it needs {condition}"
        # One round's weights are the same under any parameters.
        for name, value in self.tuning.items() if evidence.losses.rounds > 1 else ():
            if not evidence.decide(sympy.Eq(symbol(name), value, evaluate=False), given):
                return f"it needs the tuning {name} = {value}"
        return None

    def _letters(self) -> set[str]:
        """What the run must supply. The comparator and the round supply the rest."""
        formulas = sympy.Tuple(self.bound, self.left, *self.conditions, *map(symbol, self.tuning))
        sequences = {each: sympy.Dummy() for each in formulas.atoms(sympy.Indexed)}
        plain = {letter.name for letter in formulas.xreplace(sequences).free_symbols if not letter.is_Dummy}
        return (plain | {f"{each.base.name}[]" for each in sequences}) - _SUPPLIED

    def viewing(self, evidence: Evidence) -> Evidence:
        return evidence.curved if self.exp_concave else evidence

    def requirements(self) -> list[str]:
        """The conditions, in words."""
        return [
            " or ".join(self.algorithms) or "any algorithm",
            *map(str, self.conditions),
            *(f"{name} = {value}" for name, value in self.tuning.items()),
            *(["non-negative losses"] if self.non_negative else []),
            *(["an eta-exp-concave loss"] if self.exp_concave else []),
        ]

    def __str__(self) -> str:
        return f"{self.left} <= {self.bound}"

    def latex(self) -> str:
        names = {symbol(name): typeset for name, typeset in _TYPESET.items()}
        return rf"{sympy.latex(self.left, symbol_names=names)} \leq {sympy.latex(self.bound, symbol_names=names)}"


_COMPARATOR_LETTERS = tuple(letter.name for letter in COMPARATOR_TOTALS)
_ROUND_LETTERS = ("p_jt", "p_next", "v_jt", "v_next", "l_jt", "lhat_t", "N_t")
LETTERS = ("d", "T", "eta", "alpha", "epsilon", "gamma", *_COMPARATOR_LETTERS, "Z", "C", "m0", "U0", "L0")
_SUPPLIED = {"R", "t", "s", "norm[]", "D[]", "c[]", "beta[]", *_COMPARATOR_LETTERS, *_ROUND_LETTERS}
_TYPESET = {
    "u1": r"\|u_1\|",
    "lhat_t": r"\hat{\ell}_t",
    "l_jt": r"\ell_{j,t}",
    "p_jt": "p_{j,t}",
    "v_jt": "v_{j,t}",
    "p_next": "p_{j,t+1}",
    "v_next": "v_{j,t+1}",
}


def as_formula(given: Any) -> sympy.Expr:
    """Text may use the usual letters. SymPy's own expressions may use any, and are matched by name."""
    if not isinstance(given, sympy.Expr):
        return expression(given, (*LETTERS, *_ROUND_LETTERS))
    return (
        given if given.has(sympy.Indexed) else expression(given, [each.name for each in given.free_symbols])
    )


def _not_exp_concave(evidence: Evidence) -> str | None:
    assert evidence.curvature is not None
    largest = sympy.Rational(evidence.curvature.largest_eta * evidence.loss_range)
    if evidence.decide(symbol("eta") <= largest, {}):
        return None
    return f"the loss is exp-concave on this data only for eta <= {float(evidence.curvature.largest_eta):.6g}"
