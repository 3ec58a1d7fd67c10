"""A bound of any form against every expert on every interval, by branch and bound.

A box is an expert, a stretch of first rounds and a stretch of last rounds. Each statistic is a difference of running
sums, whose extremes over the two stretches give its range in the box. Interval arithmetic then bounds the slack.
"""

from __future__ import annotations

import heapq
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy
from flint import fmpq

from regretlab.reference.arithmetic.mixed import MIXED
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import current_bits
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, least
from regretlab.reference.claims.linear_coefficients import ONE, linear_form
from regretlab.reference.claims.shortlist import Shortlist
from regretlab.reference.claims.slack_formula import SlackFormula
from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.formulas.definedness import defined_value
from regretlab.reference.formulas.evaluation import is_infinite
from regretlab.reference.formulas.intervals import Interval, may_hold, value_range
from regretlab.reference.problems.shapes import Array
from regretlab.reference.support import progress
from regretlab.reference.symbols import U, letters_of, symbol

if TYPE_CHECKING:
    from regretlab.reference.claims.bound import Bound

# Boxes that are spent on finding the nearest interval once the verdict is known, and on the verdict itself.
_BOXES_FOR_WITNESS, _MOST_BOXES, _MOST_UNSETTLED = 400, 100_000, 200
_LINEAR_PART = "(linear part)"
_ON_INTERVALS = frozenset({"u1", "m", "k", "K", "U"})


class _Box(NamedTuple):
    """Its stretches are 2^level rounds long, and have these numbers, counted from 0."""

    level: int
    expert: int
    first: int
    last: int


class _RunningSums:
    """Of one statistic, rounded down and rounded up to integers. A cell that is exactly 0 adds 0 to both."""

    def __init__(self, cells: Array, unit: int, is_never_negative: bool) -> None:
        self.unit = unit
        down, up = (np.frompyfunc(_rounded_down, 1, 1)(cells * (side * unit)) * side for side in (1, -1))
        down = np.maximum(down, 0) if is_never_negative else down
        lows, highs = (np.cumsum(each, axis=1) for each in (down, up))
        self.extremes = [
            _pyramid(*each)
            for each in (
                (lows, np.minimum),
                (lows - down, np.maximum),
                (highs, np.maximum),
                (highs - up, np.minimum),
            )
        ]
        self.smallest = _pyramid(down, np.minimum) if is_never_negative else None

    def within(self, box: _Box) -> Interval:
        row = box.expert % len(self.extremes[0][0])
        places = (box.last, box.first) * 2
        ends = [each[box.level][row, place] for each, place in zip(self.extremes, places, strict=True)]
        low = ends[0] - ends[1]
        if self.smallest:
            low = max(low, self.smallest[box.level][row, box.last])
        return Interval(Fraction(low, self.unit), Fraction(ends[2] - ends[3], self.unit))


def _rounded_down(x: Any) -> int:
    return int(x.floor() if type(x) is fmpq else x.lower().floor().fmpz())


def _pyramid(sums: Array, extreme: np.ufunc) -> list[Array]:
    levels = [sums]
    while levels[-1].shape[1] > 1:
        levels.append(extreme.reduceat(levels[-1], np.arange(0, levels[-1].shape[1], 2), axis=1))
    return levels


class AgainstIntervals:
    def __init__(self, claim: Bound, evidence: Evidence) -> None:
        self.claim, self.evidence, self.rounds = claim, evidence, evidence.losses.rounds
        self.slack, self.shortlist = SlackFormula.of(claim, evidence), Shortlist(claim, evidence)
        prior = evidence.algorithm.first_weights(evidence.losses.experts)
        self.values = [
            {
                **self.slack.values,
                **sizes,
                "n": 1,
                "KL": defined_value(-sympy.log(symbol("pi")), {"pi": mass}),
            }
            for sizes, mass in zip(claim.sizes_by_expert(evidence), prior, strict=True)
        ]
        run, unit = evidence.statistics, evidence.losses.denominator << current_bits()
        tables = {name: run.table(node.args[0]) for name, node in self.slack.sums.items()}
        self.formula, tables[_LINEAR_PART] = self._with_linear_part(tables)
        self.sums = {}
        for name in letters_of(self.formula, *self.slack.limits) & tables.keys():
            run.require_finite(sympy.Tuple(*self.slack.sums.values()), *tables[name].flat)
            is_signed = name == _LINEAR_PART or not run.block(0).is_never_negative(
                self.slack.sums[name].args[0]
            )
            self.sums[name] = _RunningSums(tables[name], unit, not is_signed)

    def _with_linear_part(self, tables: dict[str, Array]) -> tuple[sympy.Expr, Array]:
        """The linear terms go into one statistic, so that they can cancel."""
        cells = {symbol(name): each for name, each in tables.items()} | {
            U: np.full((1, self.rounds), MIXED.one)
        }
        varying = _ON_INTERVALS | {"n", "KL", *(["d"] * self.claim.depends_on_prior(self.evidence))}
        rest, linear = [], np.full((1, self.rounds), MIXED.zero)
        for term in sympy.Add.make_args(self.slack.formula):
            form = linear_form(term, cells)
            slopes = {} if form is None else {letter: form[letter] for letter in cells if form[letter] != 0}
            if form is None or letters_of(*slopes.values()) & varying:
                rest.append(term)
                continue
            values = {letter: defined_value(slope, self.slack.values) for letter, slope in slopes.items()}
            if any(map(is_infinite, values.values())):
                rest.append(term)
                continue
            rest.append(form[ONE])
            linear = sum((cells[letter] * MIXED.number(value) for letter, value in values.items()), linear)
        return sympy.Add(*rest, symbol(_LINEAR_PART)), linear

    def decide(self) -> Finding:
        top = (self.rounds - 1).bit_length()
        heap = self._ranked([_Box(top, expert, 0, 0) for expert in range(len(self.values))])
        heapq.heapify(heap)
        findings: dict[_Box, Finding] = {}
        nearest, unsettled = least([]), 0
        for number in range(1, _MOST_BOXES):
            if not heap or unsettled > _MOST_UNSETTLED:
                break
            *_, box, lowest = heap[0]
            if box.level == 0 or number & (number - 1) == 0:
                leaf = self._descended(box)
                if leaf and leaf not in findings:
                    findings[leaf] = self._on(leaf)
                    nearest = least([nearest, findings[leaf]])
            is_known = (lowest >= 0 and nearest.sides is not None) or nearest.slack < 0
            if is_known and (number > _BOXES_FOR_WITNESS or (box.level == 0 and findings[box].sides)):
                break
            heapq.heappop(heap)
            unsettled += box.level == 0
            for entry in self._ranked(self._quarters(box)):
                heapq.heappush(heap, entry)
            progress.report(self.claim.id, number, _MOST_BOXES)
        if nearest.slack < 0:
            return nearest
        is_covered = all(entry[-1] >= 0 for entry in heap) and (nearest.sides is not None or not heap)
        gap = None if is_covered else "the limit on work was reached before every interval had been checked"
        return replace(nearest, incomplete=self.shortlist.gap or gap)

    def _on(self, leaf: _Box) -> Finding:
        interval = Stretch(leaf.expert, leaf.first + 1, leaf.last + 1)
        return least(self.shortlist.try_each([((interval, Fraction(1)),)]))

    def _descended(self, box: _Box) -> _Box | None:
        """The interval that the lowest quarters lead to."""
        while box.level:
            if not (quarters := self._ranked(self._quarters(box))):
                return None
            box = min(quarters)[-2]
        return box

    def _quarters(self, box: _Box) -> list[_Box]:
        level = box.level - 1
        return [
            _Box(level, box.expert, first, last)
            for first in (2 * box.first, 2 * box.first + 1)
            for last in (2 * box.last, 2 * box.last + 1)
            if level >= 0 and first <= last and last << level < self.rounds
        ]

    def _ranked(self, boxes: list[_Box]) -> list[tuple[bool, float, _Box, Any]]:
        """Those that may hold an interval with a finite bound, each with the least slack that it may have."""
        entries = []
        for box in boxes:
            ranges, values = self._ranges(box), self.values[box.expert]
            if all(may_hold(limit, values, ranges) for limit in self.slack.limits):
                lowest = value_range(self.formula, values, ranges).low
                rank = lowest if is_infinite(lowest) else float(BALLS.number(lowest))
                entries += (
                    [(bool(lowest >= 0), rank, box, lowest)] if not is_infinite(lowest) or lowest < 0 else []
                )
        return entries

    def _ranges(self, box: _Box) -> dict[str, Interval]:
        first, last = ((each << box.level, min(each + 1 << box.level, self.rounds) - 1) for each in box[2:])
        length = max(last[0] - first[1], 0) + 1, last[1] - first[0] + 1
        is_late, is_early = (
            (first[0] > 0, first[1] > 0),
            (last[1] < self.rounds - 1, last[0] < self.rounds - 1),
        )
        whole = {
            "U": length,
            "K": (length[0] - 1, length[1] - 1),
            "m": is_late,
            "u1": (1 - is_late[1], 1 - is_late[0]),
            "k": (is_late[0] + is_early[0], is_late[1] + is_early[1]),
        }
        ranges = {name: Interval(*map(Fraction, ends)) for name, ends in whole.items()}
        return ranges | {name: sums.within(box) for name, sums in self.sums.items()}
