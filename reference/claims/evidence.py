"""A finished run, as claims see it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import sympy

from regretlab.reference import formula
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.budget import Budget
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import Values, extended_value, is_infinite
from regretlab.reference.learner import Trace
from regretlab.reference.ledger import Ledger
from regretlab.reference.numbers import BALLS
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table


@dataclass(frozen=True)
class Question:
    """What the corollaries are asked about."""

    budget: Budget | None = None
    window: int | None = None
    discount: Discount | None = None


@dataclass(frozen=True)
class Curvature:
    """The learner's own convex loss f_t(p_t), less each round's least, where l_jt = f_t(e_j)."""

    excess_losses: Array
    # exp(-eta f_t) is concave up to this eta.
    largest_eta: Fraction
    discrepancy: Fraction


@dataclass(frozen=True)
class Evidence:
    """Claims are stated for losses in [0, 1]. They are applied to l/S at rate eta S, and multiplied by S."""

    algorithm: Algorithm
    losses: Table
    trace: Trace
    loss_range: Fraction = Fraction(1)
    question: Question = field(default_factory=Question)
    curvature: Curvature | None = None
    # The excess losses of weights that another system logged, which then stand in for the run's own.
    logged: Array | None = None

    @property
    def excess_losses(self) -> Array:
        return self.trace.excess_losses if self.logged is None else self.logged

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.of(self.losses, self.excess_losses)

    @cached_property
    def curved(self) -> Evidence:
        """The same run, with the learner charged its convex loss."""
        assert self.curvature is not None
        return replace(self, logged=self.curvature.excess_losses)

    @cached_property
    def exact_values(self) -> dict[str, Any]:
        """Sizes and parameters in SymPy, for the losses l/S."""
        values = {"d": self.losses.experts, "T": self.losses.rounds, **self.algorithm.parameters()}
        if "eta" in values:
            values["eta"] *= sympy.Rational(self.loss_range)
        if self.curvature:
            values["delta"] = self.curvature.discrepancy / self.loss_range
        return values

    @cached_property
    def values(self) -> dict[str, Any]:
        """The same as fractions or balls, with the sequences and what the run measured."""
        values = {
            name: extended_value(formula.expression(value), {}, BALLS)
            for name, value in self.exact_values.items()
        }
        if self._rescales_epsilon:
            values["epsilon"] = 1 - (-BALLS.number(values["eta"])).exp()
        units = {"eta": self.loss_range, "scale": 1 / self.loss_range}
        for name, sequence in self.trace.sequences.items():
            values[f"{name}[]"] = sequence * BALLS.number(units[name]) if name in units else sequence
        return values | self.trace.measured

    @property
    def _rescales_epsilon(self) -> bool:
        return self.loss_range != 1 and self.algorithm.is_a("rwm")

    def amount(self, bound: sympy.Expr, more: Values | None = None) -> Any:
        """A formula's value in the units of the losses as given."""
        value = extended_value(bound, {**self.values, **(more or {})}, BALLS)
        if is_infinite(value):
            return value
        return value * (self.loss_range if isinstance(value, Fraction) else BALLS.number(self.loss_range))

    def decide(self, condition: sympy.Rel, more: Values) -> bool | None:
        """Whether a condition on the sizes, parameters and budgets holds, or None if that stays unknown."""
        gap = extended_value(condition.lhs - condition.rhs, {**self.values, **more}, BALLS)
        if gap > 0 or gap < 0 or gap == 0:
            return bool(sympy.Rel(int(gap > 0) - int(gap < 0), 0, condition.rel_op))
        known = {**self.exact_values, **more}
        if self._rescales_epsilon:
            del known["epsilon"]
        try:
            return formula.decide(condition, known)
        except InputError:
            return None
