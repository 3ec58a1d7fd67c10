"""A finished run, as claims see it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import sympy
from flint import arb

from regretlab.reference import algebra, formula
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.budget import Budget
from regretlab.reference.caching import cached_property
from regretlab.reference.comparator import Comparator
from regretlab.reference.definedness import defined_value
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError, UndefinedError
from regretlab.reference.evaluation import Values, extended_value, is_infinite
from regretlab.reference.learner import Trace
from regretlab.reference.ledger import Ledger
from regretlab.reference.numbers import BALLS
from regretlab.reference.paths import BestPaths
from regretlab.reference.shapes import Array
from regretlab.reference.table import Table


@dataclass(frozen=True)
class Question:
    """What the corollaries are asked about, and the comparators that the audit has in hand."""

    budget: Budget | None = None
    window: int | None = None
    discount: Discount | None = None
    comparator: Comparator | None = None
    paths: BestPaths | None = None


@dataclass(frozen=True)
class Curvature:
    """The learner's own convex loss f_t(p_t), less each round's least, where l_jt = f_t(e_j)."""

    excess_losses: Array
    # exp(-eta f_t) is concave up to this eta.
    largest_eta: Fraction
    discrepancy: Fraction
    # Whether any loss was in fact rounded.
    is_rounded: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    """Formulas are taken on the losses l/S at the rate eta S, and multiplied by S, which is `loss_range`."""

    algorithm: Algorithm
    losses: Table
    trace: Trace
    loss_range: Fraction = Fraction(1)
    question: Question = field(default_factory=Question)
    curvature: Curvature | None = None
    # The learner's excess losses, where they are not the run's own linear ones.
    charged: Array | None = None
    # Whether the learner is a log of another system's weights.
    is_logged: bool = False
    # The least that a log may be charged, where it hides the weights of sleepers.
    least_charged: Array | None = None
    # The first round in which regret in the forecasts' loss exceeds regret in the losses that were fed.
    nonconvex_round: int | None = None
    delay: int = 1
    # The same run before its losses were rescaled or shifted.
    original: Evidence | None = None
    is_shifted: bool = False
    is_curved: bool = False

    @property
    def excess_losses(self) -> Array:
        return self.trace.excess_losses if self.charged is None else self.charged

    @cached_property
    def ledger(self) -> Ledger:
        if self.original is None:
            return Ledger.of(self.losses, self.excess_losses)
        return replace(self.original.ledger, losses=self.losses) if self.is_shifted else self.original.ledger

    @cached_property
    def _views(self) -> dict[Any, Evidence]:
        return {(self.loss_range, None): self}

    def transformed(self, scale: Fraction, least: Fraction | None) -> Evidence:
        """The same run on the losses l/scale, with each round's least loss moved to `least` if that is given."""
        if (scale, least) not in self._views:
            losses = self.losses if least is None else self.losses.shifted_to(least * scale)
            # On another denominator, the ledger's grid is another too.
            shares_grid = losses.denominator == self.losses.denominator
            self._views[scale, least] = replace(
                self,
                losses=losses,
                loss_range=scale,
                original=self if shares_grid else None,
                is_shifted=least is not None,
            )
        return self._views[scale, least]

    def curved(self, *, allows_for_rounding: bool) -> Evidence:
        """The same run, with the learner charged its convex loss.

        A formula that has no term for the rounding of losses must hold, or fail, by more than that rounding.
        """
        curvature = self.curvature
        assert curvature is not None
        blur = curvature.discrepancy if curvature.is_rounded and not allows_for_rounding else 0
        if blur not in self._views:
            charged = curvature.excess_losses + arb(0, BALLS.number(blur).upper())
            self._views[blur] = replace(self, charged=charged, least_charged=None, is_curved=True)
        return self._views[blur]

    @cached_property
    def exact_values(self) -> dict[str, Any]:
        """Sizes and parameters in SymPy, for the losses l/S."""
        values = {**self.algorithm.parameters(), "d": self.losses.experts, "T": self.losses.rounds}
        if "eta" in values:
            values["eta"] *= sympy.Rational(self.loss_range)
        if self.curvature and (self.is_curved or "delta" not in values):
            values["delta"] = self.curvature.discrepancy / self.loss_range
        return values

    @cached_property
    def values(self) -> dict[str, Any]:
        """The same as fractions or balls, with the sequences and what the run measured."""
        values = {
            name: extended_value(
                value if isinstance(value, sympy.Expr) else formula.expression(value), {}, BALLS
            )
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
        return self.loss_range != 1 and "epsilon" in self.algorithm.rate_names

    def amount(self, bound: sympy.Expr, more: Values | None = None) -> Any:
        """A formula's value in the units of the losses as given. It is finite, or +infinity."""
        value = defined_value(bound, {**self.values, **(more or {})})
        if is_infinite(value):
            if not value > 0:
                raise UndefinedError(f"{bound} {'is -infinity' if value < 0 else 'has no value'}")
            return value
        return value * (self.loss_range if isinstance(value, Fraction) else BALLS.number(self.loss_range))

    def decide(self, condition: sympy.Rel, more: Values) -> bool | None:
        """Whether a condition on the sizes, parameters and budgets holds, or None if that stays unknown."""
        gap = defined_value(condition.lhs - condition.rhs, {**self.values, **more})
        if gap > 0 or gap < 0 or gap == 0:
            return bool(sympy.Rel(int(gap > 0) - int(gap < 0), 0, condition.rel_op))
        known = {**self.exact_values, **more}
        if self._rescales_epsilon:
            known["epsilon"] = 1 - algebra.applied(sympy.exp, -known["eta"])
        try:
            return algebra.decide(condition, known)
        except InputError:
            return None
