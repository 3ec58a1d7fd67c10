"""An inequality that a proof uses in every round, for every expert j, and so for every mixture."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import arb

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.claims.base import Claim
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Sides
from regretlab.reference.claims.linear_coefficients import linear_form
from regretlab.reference.claims.notation import ROUND_LETTERS
from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.formulas import algebra
from regretlab.reference.formulas.evaluation import at_rounds, evaluate, extended_value, is_infinite, lift
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.symbols import (
    N,
    eta,
    etas,
    expert_loss,
    learner_loss,
    letters_of,
    p,
    p_next,
    symbol,
    t,
    v,
    v_next,
)

# The trace holds each round less its least loss: the floor, and the excesses and normaliser above it.
# No parameter can have these names.
floor, expert_excess, learner_excess, shifted_N = map(
    symbol, ("(min l)", "(l - min l)", "(lhat - min l)", "N'")
)


_OF_THE_LOSS_UPDATE = {v.name, v_next.name, N.name}


class _Reduced(NamedTuple):
    left: sympy.Expr
    # The right side less the left.
    gap: sympy.Expr


@dataclass(frozen=True, eq=False)
class RoundInequality(Claim):
    """`lower` <= `bound`, in the letters of one round (see `symbols`)."""

    supplied = frozenset({*ROUND_LETTERS, "t"})

    lower: sympy.Expr = field(default=learner_loss - expert_loss, kw_only=True)

    def __post_init__(self) -> None:
        vars(self)["lower"] = self._as_formula(self.lower)
        super().__post_init__()

    @property
    def left(self) -> sympy.Expr:
        return self.lower

    @property
    def scope(self) -> str:
        return "every round t and expert j"

    def reduced(self, algorithm: Algorithm) -> _Reduced:
        """With the loss update written out, which most often cancels the expert from the gap."""
        varying = "eta[]" in self.letters or "eta" not in algorithm.parameters()
        return _reduced(self.lower, self.bound, varying)

    def needs_weights(self, algorithm: Algorithm) -> bool:
        if not self.speaks_of(algorithm) or not self.suits(algorithm):
            return False
        return super().needs_weights(algorithm) or bool(
            sympy.Tuple(*self.reduced(algorithm)).has(p, p_next, v)
        )

    def concerns(self, algorithm: Algorithm) -> bool:
        return self.speaks_of(algorithm) and self.suits(algorithm)

    def suits(self, algorithm: Algorithm) -> bool:
        """Pre-weights and normalisers exist only under the exponential loss update."""
        return algorithm.updates_exponentially or not (
            self.is_catalogued or self.letters & _OF_THE_LOSS_UPDATE
        )

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        if evidence.is_logged:
            return "it is a step of the algorithm's own update, which a log of weights does not show"
        return {} if self.suits(evidence.algorithm) else "it needs the exponential loss update"

    def sides(self, evidence: Evidence, comparator: Comparator) -> Sides | None:
        """The sum over the comparator's cells, as in step (6) of the paper."""
        rows, columns = np.nonzero(comparator.mass.numerators)
        if not rows.size:
            return Sides(Fraction(0), Fraction(0))
        mass = comparator.mass.numerators[rows, columns] * BALLS.number(comparator.mass.value(1))
        experts = np.array(comparator.experts)[columns]
        left, gap = (self._at(part, evidence, rows, experts) for part in self.reduced(evidence.algorithm))
        if is_infinite(gap[0]):
            return Sides(mass.dot(left), gap[0])
        self._settle_ties(evidence, gap, rows)
        spare = mass.dot(gap).nonnegative_part() if (gap >= 0).all() else mass.dot(gap)
        return Sides(total := mass.dot(left), total + spare)

    def decide(self, evidence: Evidence) -> Finding:
        losses, (lower, gap) = evidence.losses, self.reduced(evidence.algorithm)
        if gap.has(p, p_next, v, expert_excess):
            rows, experts = (index.ravel() for index in np.indices(losses.numerators.shape))
        else:
            rows, experts = np.arange(losses.rounds), losses.excess.argmin(axis=1)
        gaps = self._at(gap, evidence, rows, experts)
        if is_infinite(gaps[0]):
            return Finding(gaps[0])
        self._settle_ties(evidence, gaps, rows)
        broken = np.flatnonzero(gaps < 0)
        cells = broken if broken.size else np.arange(len(gaps))
        cell = int(cells[np.array([each.mid() for each in gaps[cells]]).argmin()])
        slack = BALLS.min(gaps)
        if (gaps >= 0).all():
            slack = slack.nonnegative_part()
        elif gaps[cell] < 0 and not slack < 0:
            slack = gaps[cell]
        (left,) = self._at(lower, evidence, rows[[cell]], experts[[cell]])
        where = Stretch(int(experts[cell]), int(rows[cell]) + 1, int(rows[cell]) + 1)
        return Finding(slack, Sides(left, left + gaps[cell]), ((where, Fraction(1)),))

    def _at(self, part: sympy.Expr, evidence: Evidence, rows: Array, experts: Array) -> Array:
        """A reduced formula in each of these cells."""
        return np.full(len(rows), lift(self._amounts(part, evidence, rows, experts), BALLS), dtype=object)

    def _amounts(self, part: sympy.Expr, evidence: Evidence, rows: Array, experts: Array) -> Any:
        losses, trace = evidence.losses, evidence.trace
        unit = BALLS.number(losses.value(1) / evidence.loss_range)
        weights, pre_weights = trace.weights, trace.pre_weights
        letters: dict[sympy.Symbol, Any] = {
            floor: lambda: losses.floors[rows] * unit,
            expert_excess: lambda: losses.excess[rows, experts] * unit,
            learner_excess: lambda: evidence.excess_losses[rows] / BALLS.number(evidence.loss_range),
            shifted_N: lambda: trace.normalisers[rows],
        }
        if weights is not None:
            letters[p], letters[p_next] = lambda: weights[rows, experts], lambda: weights[rows + 1, experts]
        if pre_weights is not None:
            letters[v] = lambda: pre_weights[rows, experts]
        values = {letter.name: look_up() for letter, look_up in letters.items() if part.has(letter)}
        return evidence.amount(
            part, at_rounds(values, rows + 1, BALLS) if "t" in letters_of(part) else values
        )

    def _minorant(self, algorithm: Algorithm) -> tuple[sympy.Expr, sympy.Expr] | None:
        """The coefficient c of ln N in the gap, and a g with gap >= sum_j p_j g(l_j) whenever c <= 0.

        It uses ln N <= N - 1, and that N and the learner's loss are both averages under p.
        """
        gap, logarithm = self.reduced(algorithm).gap, sympy.log(shifted_N)
        form = linear_form(gap, (logarithm, shifted_N, learner_excess))
        if self.exp_concave or form is None or gap.has(p, p_next, v, expert_excess, t):
            return None
        decay = sympy.exp(-eta * expert_excess)
        per_expert = {logarithm: decay - 1, shifted_N: decay, learner_excess: expert_excess}
        return form[logarithm], sympy.Add(
            *(factor * per_expert.get(part, 1) for part, factor in form.items())
        )

    def _settle_ties(self, evidence: Evidence, gaps: Array, rows: Array) -> None:
        """No enclosure decides a tie, or a gap of exp(-10000). Settle by the minorant where it can."""
        open_cells = [cell for cell in np.flatnonzero(~(gaps >= 0)) if not gaps[cell] < 0]
        minorant = self._minorant(evidence.algorithm) if open_cells else None
        if minorant is None or "eta" not in evidence.values:
            return
        coefficient, per_expert = minorant
        if not extended_value(coefficient, {**evidence.values, floor.name: arb(0, "inf")}, BALLS) <= 0:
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


@lru_cache(maxsize=256)
def _reduced(lower: sympy.Expr, bound: sympy.Expr, varying: bool) -> _Reduced:
    rate, tempered = (etas[t], p ** (etas[t] / etas[t - 1])) if varying else (eta, p)
    update = {
        v_next.name: tempered * sympy.exp(-rate * expert_excess) / shifted_N,
        N.name: shifted_N * sympy.exp(-rate * floor),
        expert_loss.name: floor + expert_excess,
        learner_loss.name: floor + learner_excess,
    }
    left, right = (_multiplied_out(algebra.substitute(side, update)) for side in (lower, bound))
    return _Reduced(left, right - left)


def _multiplied_out(node: sympy.Expr) -> sympy.Expr:
    """Through sums and products, and through logarithms of factors that cannot be negative."""
    if node.is_Add:
        return sympy.Add(*map(_multiplied_out, node.args))
    if node.is_Mul:
        return sympy.expand_mul(sympy.Mul(*map(_multiplied_out, node.args)), deep=False)
    if node.func is not sympy.log:
        return node
    logarithms, others = [], []
    for factor in sympy.Mul.make_args(node.args[0]):
        base, exponent = factor.as_base_exp()
        if base is sympy.E or base in (p, p_next, v, shifted_N):
            logarithms.append(exponent * sympy.log(base))
        else:
            others.append(factor)
    return sympy.Add(*map(sympy.expand_mul, logarithms), algebra.applied(sympy.log, sympy.Mul(*others)))


def _non_negative(per_expert: sympy.Expr, evidence: Evidence, least: Fraction, excess: Fraction) -> bool:
    losses = {floor.name: least, expert_excess.name: excess}
    value = evaluate(per_expert, {**evidence.values, **losses}, BALLS)
    if value >= 0 or value < 0:
        return bool(value >= 0)
    try:
        return bool(sympy.expand(algebra.substitute(per_expert, losses)) == 0)
    except InputError:
        return False
