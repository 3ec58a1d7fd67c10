"""An inequality that a proof uses in every round, for every expert j, and so for every mixture."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from flint import arb

from regretlab.reference import formula
from regretlab.reference.claims.base import Claim, Finding, Sides, as_formula
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import at_rounds, evaluate, is_infinite, lift
from regretlab.reference.numbers import BALLS
from regretlab.reference.paths import Stretch
from regretlab.reference.shapes import Array
from regretlab.reference.symbols import (
    N,
    eta,
    etas,
    expert_loss,
    learner_loss,
    p,
    p_next,
    symbol,
    t,
    v,
    v_next,
)

# The trace holds each round less its least loss: the floor, and the excesses and normaliser above it.
floor, expert_excess, learner_excess, shifted_N = map(
    symbol, ("floor", "excess", "learner_excess", "shifted_N")
)


@dataclass(frozen=True, eq=False)
class RoundInequality(Claim):
    """`lower` <= `bound`, in the letters of one round (see `symbols`)."""

    lower: sympy.Expr = field(default=learner_loss - expert_loss, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "lower", as_formula(self.lower))

    @property
    def left(self) -> sympy.Expr:
        return self.lower

    @property
    def scope(self) -> str:
        return "every round t and expert j"

    @cached_property
    def reduced(self) -> Sides:
        """Both sides with the loss update written out, which most often cancels the expert from their gap."""
        varying = sympy.Tuple(self.lower, self.bound).has(etas)
        rate, tempered = (etas[t], p ** (etas[t] / etas[t - 1])) if varying else (eta, p)
        update = {
            v_next: tempered * sympy.exp(-rate * expert_excess) / shifted_N,
            N: shifted_N * sympy.exp(-rate * floor),
            expert_loss: floor + expert_excess,
            learner_loss: floor + learner_excess,
        }
        return Sides(*(sympy.expand(side.xreplace(update), force=True) for side in (self.lower, self.bound)))

    @cached_property
    def gap(self) -> sympy.Expr:
        return self.reduced.right - self.reduced.left

    @property
    def needs_weights(self) -> bool:
        return bool(self.gap.has(p, p_next, v))

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        if evidence.logged is not None:
            return "it is a step of the algorithm's own update, which a log of weights does not show"
        return {} if {"eta", "eta[]"} & evidence.values.keys() else "it needs the exponential loss update"

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        """The sum over the comparator's cells, as in step (6) of the paper."""
        rows, columns = np.nonzero(comparator.mass.numerators)
        if not rows.size:
            return Sides(Fraction(0), Fraction(0))
        mass = comparator.mass.numerators[rows, columns] * BALLS.number(comparator.mass.value(1))
        experts = np.array(comparator.experts)[columns]
        left, gap = (self._at(part, evidence, rows, experts) for part in (self.reduced.left, self.gap))
        return Sides(total := mass.dot(left), gap[0] if is_infinite(gap[0]) else total + mass.dot(gap))

    def decide(self, evidence: Evidence) -> Finding:
        losses = evidence.losses
        if is_infinite(extreme := self._amounts(self.gap, evidence, np.zeros(1, int), np.zeros(1, int))):
            return Finding(extreme)
        by_expert = self.needs_weights or self.gap.has(expert_excess)
        if by_expert:
            rows, experts = (index.ravel() for index in np.indices(losses.numerators.shape))
        else:
            rows, experts = np.arange(losses.rounds), losses.excess.argmin(axis=1)
        gaps = self._at(self.gap, evidence, rows, experts)
        self._settle_ties(evidence, gaps, rows)
        cell = int(np.array([gap.mid() for gap in gaps]).argmin())
        slack = BALLS.min(gaps)
        if (gaps >= 0).all():
            slack = slack.nonnegative_part()
        elif gaps[cell] < 0 and not slack < 0:
            slack = gaps[cell]
        (left,) = self._at(self.reduced.left, evidence, rows[[cell]], experts[[cell]])
        where = Stretch(int(experts[cell]), int(rows[cell]) + 1, int(rows[cell]) + 1)
        return Finding(slack, Sides(left, left + gaps[cell]), ((where, Fraction(1)),))

    def _at(self, part: sympy.Expr, evidence: Evidence, rows: Array, experts: Array) -> Array:
        """A finite reduced formula in each of these cells."""
        return np.full(len(rows), lift(self._amounts(part, evidence, rows, experts), BALLS), dtype=object)

    def _amounts(self, part: sympy.Expr, evidence: Evidence, rows: Array, experts: Array) -> Any:
        losses, trace = evidence.losses, evidence.trace
        unit = BALLS.number(losses.value(1) / evidence.loss_range)
        weights, pre_weights = trace.weights, trace.pre_weights
        letters: dict[sympy.Symbol, Any] = {
            floor: lambda: losses.floors[rows] * unit,
            expert_excess: lambda: losses.excess[rows, experts] * unit,
            learner_excess: lambda: (
                self.viewing(evidence).excess_losses[rows] / BALLS.number(evidence.loss_range)
            ),
            shifted_N: lambda: trace.normalisers[rows],
        }
        if weights is not None and pre_weights is not None:
            letters[p], letters[p_next] = lambda: weights[rows, experts], lambda: weights[rows + 1, experts]
            letters[v] = lambda: pre_weights[rows, experts]
        values = {letter.name: look_up() for letter, look_up in letters.items() if part.has(letter)}
        return evidence.amount(part, at_rounds(values, rows + 1, BALLS) if part.has(t) else values)

    @cached_property
    def _minorant(self) -> tuple[sympy.Expr, sympy.Expr] | None:
        """The coefficient c of ln N in the gap, and a g with gap >= sum_j p_j g(l_j) whenever c <= 0.

        It uses ln N <= N - 1, and that N and the learner's loss are both averages under p.
        """
        logarithm = sympy.Dummy()
        gap = self.gap.xreplace({sympy.log(shifted_N): logarithm})
        averages = (logarithm, shifted_N, learner_excess)
        if self.exp_concave or self.needs_weights or gap.has(expert_excess, t):
            return None
        if any(gap.diff(letter).has(*averages) for letter in averages):
            return None
        decay = sympy.exp(-eta * expert_excess)
        per_expert = gap.xreplace({logarithm: decay - 1, shifted_N: decay, learner_excess: expert_excess})
        return gap.diff(logarithm), per_expert

    def _settle_ties(self, evidence: Evidence, gaps: Array, rows: Array) -> None:
        """No enclosure decides a tie, or a gap of exp(-10000). Settle by the minorant where it can."""
        open_cells = [cell for cell in np.flatnonzero(~(gaps >= 0)) if not gaps[cell] < 0]
        if not open_cells or self._minorant is None:
            return
        coefficient, per_expert = self._minorant
        if not evidence.amount(coefficient, {floor.name: arb(0, "inf")}) <= 0:
            return
        losses = evidence.losses
        unit = losses.value(1) / evidence.loss_range
        known: dict[tuple[int, int], bool] = {}
        for cell in open_cells:
            row = rows[cell]
            pairs = {(int(losses.floors[row]), excess) for excess in losses.excess[row].tolist()}
            for pair in pairs - known.keys():
                known[pair] = _non_negative(per_expert, evidence, pair[0] * unit, pair[1] * unit)
            if all(known[pair] for pair in pairs):
                gaps[cell] = gaps[cell].nonnegative_part()


def _non_negative(per_expert: sympy.Expr, evidence: Evidence, least: Fraction, excess: Fraction) -> bool:
    losses = {floor.name: least, expert_excess.name: excess}
    value = evaluate(per_expert, {**evidence.values, **losses}, BALLS)
    if value >= 0 or value < 0:
        return bool(value >= 0)
    try:
        return bool(sympy.expand(formula.substitute(per_expert, losses)) == 0)
    except InputError:
        return False
