"""The statistics of an audited run, as fractions or balls."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from flint import arb, fmpq

from regretlab.reference.arithmetic.mixed import MIXED, non_negative, plain, shortened
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import PrecisionLostError, current_bits
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.errors import UndefinedError
from regretlab.reference.formulas.by_round import Block, Statistics
from regretlab.reference.problems.shapes import Array
from regretlab.reference.symbols import h

if TYPE_CHECKING:
    from regretlab.reference.claims.evidence import Evidence

# A sum of fractions is looked at this often, and becomes a ball if it has grown long.
_ROUNDS_A_LOOK = 32
_fractions, _shortened = np.frompyfunc(fmpq, 2, 1), np.frompyfunc(shortened, 2, 1)
non_negative_parts = np.frompyfunc(non_negative, 1, 1)


class CertifiedStatistics(Statistics):
    """On the losses l/S of one instance of a claim. Statistics then need no converting."""

    def __init__(self, evidence: Evidence, values: dict[str, Any]) -> None:
        self.evidence, losses = evidence, evidence.losses
        self.unit = MIXED.number(losses.value(1) / evidence.loss_range)
        self.prior = MIXED.number(np.array(evidence.algorithm.first_weights(losses.experts)))
        # The parts of formulas that had no value in some cell.
        self.undefined: set[sympy.Expr] = set()
        self._letters: dict[tuple[str, int, int], Array | None] = {}
        super().__init__(MIXED, values, self._remembered, losses.rounds, losses.experts)

    def block(self, index: int) -> Block:
        return _CertifiedBlock(self, index)

    def running_sums(self, start: Array, cells: Array) -> Array:
        parts = [np.broadcast_to(start, (len(cells), 1))]
        for first in range(0, cells.shape[1], _ROUNDS_A_LOOK):
            start = _shortened(parts[-1][:, -1:], 4 * current_bits())
            parts.append(super().running_sums(start, cells[:, first : first + _ROUNDS_A_LOOK])[:, 1:])
        return np.hstack(parts)

    def value(self, formula: sympy.Expr, found: Any) -> Any:
        """A sum or a peak of the formula, as a Fraction or a finite ball."""
        self.require_finite(formula, found)
        return plain(non_negative(found) if self.block(0).is_never_negative(formula) else found)

    def require_finite(self, formula: sympy.Basic, *values: Any) -> None:
        if all(type(each) is fmpq or each.is_finite() for each in values):
            return
        if causes := [str(each) for each in self.undefined if _written_out(formula).has(each)]:
            raise UndefinedError(f"{min(causes)} has no finite value in some round")
        raise PrecisionLostError

    def of_experts(self, node: sympy.Expr) -> list[Any]:
        """A `summed` on each single expert; one value if it is the same for all."""
        return [self.value(node.args[0], each) for each in self.totals(node.args[0])]

    def of_comparator(self, comparator: Comparator, node: sympy.Expr) -> Any:
        mass = comparator.mass
        return self.value(
            node.args[0], self.weighted(node.args[0], mass.numerators, comparator.experts) / mass.denominator
        )

    def of_whole_run(self, node: sympy.Expr) -> Any:
        return self.value(node.args[0], self.of_run(node))

    def _remembered(self, name: str, rows: slice) -> Array | None:
        if (key := (name, rows.start, rows.stop)) not in self._letters:
            by_row = self._letter(name, rows)
            self._letters[key] = None if by_row is None else by_row.T
        return self._letters[key]

    def _letter(self, name: str, rows: slice) -> Array | None:
        evidence, losses = self.evidence, self.evidence.losses
        if name == "prior":
            return np.asarray(self.prior[None])
        if name == "p":
            assert evidence.weights is not None
            return np.asarray(_shortened(evidence.weights[rows], current_bits() // 2))
        if evidence.trace.true_losses is not None and evidence.charged is None:
            return self._from_true_losses(name, rows)
        if name in ("l", "s"):
            cells = losses.numerators[rows] if name == "l" else losses.excess[rows].max(axis=1, keepdims=True)
            return self._scaled(cells)
        if evidence.charged is not None:
            above = evidence.charged[rows, None] / BALLS.number(evidence.loss_range)
            below = losses.floors[rows, None] if name == "lhat" else -losses.excess[rows]
            return np.asarray(above + self._scaled(below))
        return self._regrets(rows, self._remembered("l", rows).T) if name == "r" else None  # type: ignore[union-attr]

    def _scaled(self, numerators: Array) -> Array:
        return np.asarray(_fractions(numerators.astype(object) * int(self.unit.p), self.unit.q))

    def _from_true_losses(self, name: str, rows: slice) -> Array | None:
        evidence, scale = self.evidence, MIXED.number(1 / self.evidence.loss_range)
        assert evidence.trace.true_losses is not None
        if name == "r" and evidence.trace.true_regrets is not None:
            return np.asarray(evidence.trace.true_regrets[rows] * scale)
        if name not in ("l", "r"):
            return None
        losses = evidence.trace.true_losses[rows]
        if evidence.unshifted is not None:
            moved = MIXED.number(evidence.losses.least) - MIXED.min(losses.T)
            losses = losses + moved[:, None]
        return np.asarray(losses * scale) if name == "l" else self._regrets(rows, losses * scale)

    def _regrets(self, rows: slice, losses: Array) -> Array:
        """Taken from the heaviest expert, whose own regret then keeps its digits however small it is."""
        weights = self._remembered("p", rows).T  # type: ignore[union-attr]
        anchor = np.take_along_axis(losses, weights.astype(float).argmax(axis=1)[:, None], axis=1)
        offsets = losses - anchor
        offsets[np.arange(len(losses)), weights.astype(float).argmax(axis=1)] = MIXED.zero
        return np.asarray((weights * offsets).sum(axis=1, keepdims=True) - offsets)


class _CertifiedBlock(Block):
    run: CertifiedStatistics

    def operate(self, node: sympy.Expr, parts: list[Any]) -> Any:
        if node.is_Pow and not (isinstance(parts[1], Fraction) and parts[1].denominator == 1):
            if np.ndim(parts[0]) and self.is_never_negative(node.base):
                parts = [non_negative_parts(parts[0]), parts[1]]
            self._note(node, np.any(parts[0] < 0))
        if node.is_Pow and np.any(parts[1] < 0):
            self._note(node, np.any(parts[0] == 0))
        if node.func in (sympy.log, sympy.loggamma):
            self._note(node, np.any(parts[0] <= 0))
        if node.is_Pow and (np.ndim(parts[1]) or type(parts[0]) is arb or np.ndim(parts[0])):
            return self._elementwise_power(*parts)
        return super().operate(node, parts)

    def _elementwise_power(self, base: Any, exponent: Any) -> Any:
        if not isinstance(exponent, Fraction) or exponent.denominator > 2:
            return MIXED.power(self._lift(base), self._lift(exponent))
        base, whole = MIXED.sqrt(base) if exponent.denominator == 2 else base, abs(exponent.numerator)
        power = base if whole == 1 else MIXED.power(base, whole)
        return MIXED.reciprocal(power) if exponent < 0 else power

    def _note(self, node: sympy.Expr, is_outside: Any) -> None:
        if is_outside:
            self.run.undefined.add(node)


def _written_out(formula: sympy.Basic) -> sympy.Basic:
    return sympy.Tuple(formula, *(each.written_out() for each in formula.atoms(h)))
