"""A linear bound's prices on a regret grid, ready for the on/off programme."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Sides
from regretlab.reference.claims.linear_coefficients import Prices, linear_form
from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.exact_switches import most_rewarding_path
from regretlab.reference.comparators.regret_grid import RegretGrid, to_grid
from regretlab.reference.comparators.worst_on_off import Intervals, worst_on_off
from regretlab.reference.errors import UndefinedError
from regretlab.reference.formulas.definedness import defined_value
from regretlab.reference.formulas.evaluation import Values, at_rounds, is_infinite
from regretlab.reference.formulas.statistics import summed
from regretlab.reference.problems.shapes import Array
from regretlab.reference.symbols import letters_of

# Sums of integers of this length stay within the range of floats.
_FLOAT_BITS = 900


def on_off_finding(grid: RegretGrid, expert: int, intervals: Intervals, slack: Any) -> Finding:
    regret = grid.ball(sum(grid.gain(expert, *interval) for interval in intervals))
    stretches = tuple((Stretch(expert, *interval), Fraction(1)) for interval in intervals)
    return Finding(slack, Sides(regret, regret + slack), stretches)


class Rewards:
    """The learner's loss less each price, round by round, on the regret grid."""

    def __init__(self, prices: Prices, evidence: Evidence, grid: RegretGrid, sizes: Values) -> None:
        self.grid, self.error = grid, grid.error
        # Prices are rounded down and the learner's losses up, which settles ties between exact zeros.
        self.understates_slack = prices.per_loss == 0 or grid.losses.least >= 0
        losses, rounds = grid.losses, np.arange(1, grid.losses.rounds + 1)

        def price(formula: sympy.Expr, when: Array) -> Array | None:
            if not when.size:
                return np.zeros(0, object)
            varying = "t" in letters_of(formula)
            return self._on_grid(
                evidence.amount(formula, at_rounds(sizes, when, BALLS) if varying else sizes), when
            )

        finite = [
            price(prices.first, rounds[:1]),
            price(prices.enter, rounds[1:]),
            price(prices.stay, rounds[1:]),
        ]
        once = price(prices.once, rounds[:1])

        # A price on L multiplies the expert's loss, whose round's least is then no longer free.
        self.weight, reward = 1 << grid.bits, grid.learner
        if prices.per_loss != 0:
            per_loss = defined_value(prices.per_loss, {**evidence.values, **sizes})
            if is_infinite(per_loss):
                raise UndefinedError("its coefficient of L is infinite")
            (extra,), error = to_grid(per_loss, self.weight)
            self.weight, reward = self.weight + extra, reward - losses.floors.astype(object) * extra
            self.error += error * int(abs(losses.numerators).max()) * losses.rounds

        # What the statistics charge, by round and expert. One column stands for all experts.
        self.surcharges = np.zeros((losses.rounds, 1), object)
        for node, coefficient in (
            linear_form(prices.statistics, prices.statistics.atoms(summed)) or {}
        ).items():
            if coefficient != 0:
                self._add_surcharge(evidence, node.args[0], evidence.amount(coefficient, sizes))
        if self.surcharges.shape[1] == 1:
            reward, self.surcharges = reward - self.surcharges[:, 0], np.zeros((1, 1), object)

        # An infinite price is one that no finite reward can make up for.
        largest = max(int(abs(part).max()) for part in (reward, *finite) if part is not None and part.size)
        largest += int(abs(self.surcharges).max())
        self.forbidden = 8 * losses.rounds * (largest + abs(self.weight) * int(losses.excess.max()) + 1)
        first, enter, stay = (self.forbidden if part is None else part for part in finite)
        self.entering = [*(reward[:1] - first), *(reward[1:] - enter)]
        self.staying = [0, *(reward[1:] - stay)]
        self.once = None if once is None else once[0]

    def _add_surcharge(self, evidence: Evidence, formula: sympy.Expr, coefficient: Any) -> None:
        if is_infinite(coefficient):
            raise UndefinedError(f"its coefficient of sum({formula}) is infinite")
        cells = evidence.statistics.table(formula)
        evidence.statistics.require_finite(formula, cells.sum())
        columns, errors = zip(
            *(to_grid(row * BALLS.number(coefficient), self.grid.unit) for row in cells), strict=True
        )
        self.surcharges, self.error = self.surcharges + np.stack(columns, axis=1), self.error + sum(errors)

    def _costs(self, experts: slice) -> Array:
        costs = self.grid.losses.excess[:, experts].astype(object) * self.weight
        return np.asarray(costs + self.surcharges[:, experts] if self.surcharges.size > 1 else costs)

    def _on_grid(self, price: Any, when: Array) -> Array | None:
        if is_infinite(price):
            return None
        near, error = to_grid(price, self.grid.unit)
        self.error += error * (len(when) // len(near))
        return near

    def contenders(self) -> list[int]:
        """The experts that may have the worst comparator. Floats rule out the rest, with room for their rounding.

        If no interval gains against an expert, then no set of rounds gains more than the best interval does.
        """
        excess, scale = self.grid.losses.excess, self.forbidden
        if (
            excess.dtype == object
            or self.surcharges.size > 1
            or max(scale, abs(self.weight)).bit_length() > _FLOAT_BITS
        ):
            return list(range(excess.shape[1]))
        entering, staying = (np.array(part, float)[:, None] for part in (self.entering, self.staying))
        costs = excess * float(self.weight)
        through = np.cumsum(staying - costs, axis=0)
        best = (through + np.maximum.accumulate(entering - costs - through)).max(axis=0)
        # A sum of T floats is off by less than T roundings of the sum of their sizes.
        sizes = abs(entering).max() + abs(staying).sum() + len(excess) * abs(costs).max()
        error = 8 * (len(excess) + 2) * np.finfo(float).eps * sizes
        return [*np.flatnonzero(~(best < min(best.max(), 0) - 2 * error)).tolist()]

    def worst(self, expert: int) -> Finding:
        costs = self._costs(slice(expert, expert + 1))[:, 0]
        gain, intervals = worst_on_off(costs.tolist(), self.entering, self.staying)
        slack = self._slack(gain)
        return Finding(slack) if is_infinite(slack) else on_off_finding(self.grid, expert, intervals, slack)

    def worst_path(self) -> tuple[Any, tuple[Stretch, ...]]:
        """The least slack of a path, for a bound that charges nothing for n; and that path."""
        gain, path = most_rewarding_path(self._costs(slice(None)).tolist(), self.entering, self.staying)
        return self._slack(gain), path

    def _slack(self, gain: int) -> Any:
        if self.once is None or 2 * gain < -self.forbidden:
            return math.inf
        slack = self.grid.ball(self.once - gain, self.error)
        return slack.nonnegative_part() if self.understates_slack and self.once >= gain else slack
