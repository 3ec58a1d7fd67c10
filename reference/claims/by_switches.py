"""A bound of any form against paths, decided for each number of switches k.

On a path u1 = 1, U = T, m = k and K = T - 1 - k, so the claim reads: learner's loss <= L + bound(k, L, n).
For each k the best path is put into the formula, and interval arithmetic covers the other values of L and n.
It also covers all further k at once, as soon as it can show that none of them comes nearer.
"""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from regretlab.reference import limits
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Sides, least
from regretlab.reference.comparators.best_paths import Stretch
from regretlab.reference.comparators.exact_switches import ExactSwitches, most_rewarding_path
from regretlab.reference.errors import UndefinedError
from regretlab.reference.formulas.evaluation import is_infinite
from regretlab.reference.formulas.intervals import Interval, may_hold, value_range
from regretlab.reference.formulas.statistics import OF_COMPARATOR
from regretlab.reference.support import progress
from regretlab.reference.symbols import L

if TYPE_CHECKING:
    from regretlab.reference.claims.bound import Bound

_MOST_BOXES = 400
# So many switches cost less than a pass that bounds the loss of all further ones.
_CHEAP_SWITCHES = 16


class _Box(NamedTuple):
    """Whole numbers. A cost is a path's loss less each round's least, in units of the table's last place."""

    switches: tuple[int, int]
    cost: tuple[int, int]
    experts: tuple[int, int]


class BySwitches:
    def __init__(self, claim: Bound, evidence: Evidence) -> None:
        self.claim, self.evidence, losses = claim, evidence, evidence.losses
        # The claim's statistics are the same on every path.
        self.constants = claim.budget_values(evidence) | {
            OF_COMPARATOR: lambda node: evidence.statistics.of_experts(node)[0]
        }
        self.values = {**evidence.values, **self.constants, "u1": 1, "U": losses.rounds}
        self.learner, self.floor = evidence.excess_losses.sum(), losses.total(losses.floors)
        self.worst_cost = sum(losses.excess.max(axis=1).tolist())
        self.paths = ExactSwitches(losses.excess)
        # Lines (price, value): a path with k switches costs at least value - price k.
        self.supports = [(0, 0)]

    def decide(self) -> Finding:
        losses, findings, gaps = self.evidence.losses, [], []
        most, next_look = losses.rounds - 1 if losses.experts > 1 else 0, 0
        for k in range(most + 1):
            if k:
                self.paths.add_switch()
            try:
                findings.append(self._on_best_path(k))
            except UndefinedError as error:
                findings.append(Finding(math.inf))
                gaps.append(f"the formula is undefined at k = {k}: {error}")
            has_others = k > 0 or losses.experts > 1
            if (
                self.claim.letters & {"L", "L0", "n"}
                and has_others
                and not gaps
                and not self._exceeds(0, k, k)
            ):
                gaps.append(f"of the paths with k = {k}, only the best could be checked")
            progress.report(self.claim.id, k, most)
            if next_look <= k < most:
                next_look = k + 1 + k // 2
                if self._none_is_nearer(least(findings).slack, k + 1, most):
                    break
                if (next_look + 1) * losses.rounds * max(losses.experts, 10) > limits.SWITCHING_CELLS:
                    gaps.append(f"paths with more than {k} switches are past the limit on work")
                    break
        return replace(self._witnessed(findings), incomplete=gaps[0] if gaps else None)

    def is_vacuous(self) -> bool:
        """Given that it says nothing about any best path: whether it says nothing about the others."""
        return not self.claim.letters & {"L", "L0", "n"} or self._exceeds(
            math.inf, 0, self.evidence.losses.rounds - 1
        )

    def _on_best_path(self, k: int) -> Finding:
        """Its path is found only if it turns out to be the witness, or if n needs it."""
        losses, cost = self.evidence.losses, self.paths.cost(k)
        used = len({stretch.expert for stretch in self.paths.path(k)}) if "n" in self.claim.letters else 1
        totals = self._totals(_Box((k, k), (cost, cost), (used, used)))
        values = self.values | {name: interval.low for name, interval in totals.items()}
        exact = {name: values[name] for name in (*totals, "u1", "U")} | self.constants
        if not self.claim.admits(self.evidence, exact):
            return Finding(math.inf)
        regret = self.learner - BALLS.number(losses.value(cost))
        sides = Sides(regret, self.evidence.amount(self.claim.bound, values))
        return Finding(sides.slack, sides, ((Stretch(0, k, k), Fraction(1)),))

    def _witnessed(self, findings: list[Finding]) -> Finding:
        tightest = least(findings)
        if not tightest.stretches:
            return tightest
        path = self.paths.path(tightest.stretches[0][0].first)
        return replace(tightest, stretches=tuple((stretch, Fraction(1)) for stretch in path))

    def _none_is_nearer(self, slack: Any, first: int, last: int) -> bool:
        if first > _CHEAP_SWITCHES:
            fall = max(self.paths.cost(first - 2) - self.paths.cost(first - 1), 1)
            self.supports += map(self._support, {fall, max(fall // 4, 1)})
        return self._exceeds(slack, first, last)

    def _support(self, price: int) -> tuple[int, int]:
        excess = self.evidence.losses.excess
        entering = [0, *repeat(-price, len(excess) - 1)]
        return price, -most_rewarding_path(excess.tolist(), entering, [0] * len(excess))[0]

    def _exceeds(self, slack: Any, first: int, last: int) -> bool:
        """Whether every path with `first` to `last` switches certainly has at least this slack."""
        losses = self.evidence.losses
        lowest = self.paths.cost(first) if first == last and first < len(self.paths.levels) else 0
        used = min(first + 1, 2), min(last + 1, losses.experts)
        boxes = [_Box((first, last), (lowest, self.worst_cost), used)]
        for _ in range(_MOST_BOXES):
            box = boxes.pop()
            cheapest = max(box.cost[0], *(value - price * box.switches[1] for price, value in self.supports))
            box = box._replace(cost=(cheapest, box.cost[1]))
            if cheapest <= box.cost[1] and not self._clears(box, slack):
                if not (halves := self._halves(box)):
                    return False
                boxes += halves
            if not boxes:
                return True
        return False

    def _clears(self, box: _Box, slack: Any) -> bool:
        ranges, scale = self._totals(box), self.evidence.loss_range
        if not all(may_hold(limit, self.values, ranges) for limit in self.claim.limits):
            return True
        lowest = value_range(self.claim.bound + L, self.values, ranges).low
        if is_infinite(lowest) or is_infinite(slack):
            return is_infinite(lowest) and lowest > 0
        spare = BALLS.number(lowest) * BALLS.number(scale) - BALLS.number(self.floor) - self.learner
        return bool(spare >= BALLS.number(slack))

    def _halves(self, box: _Box) -> list[_Box]:
        """Cut across the side that is widest for its size. The lower half comes last, to be tried first."""
        named = self.claim.letters
        sides = ["switches", *(["cost"] * bool(named & {"L", "L0"})), *(["experts"] * ("n" in named))]
        side = max(sides, key=lambda name: Fraction(getattr(box, name)[1] + 1, getattr(box, name)[0] + 1))
        low, high = getattr(box, side)
        middle = (low + high) // 2
        return [box._replace(**{side: ends}) for ends in ((middle + 1, high), (low, middle)) if low < high]

    def _totals(self, box: _Box) -> dict[str, Interval]:
        losses, scale = self.evidence.losses, self.evidence.loss_range
        switches = Interval(*map(Fraction, box.switches))
        return {
            "k": switches,
            "m": switches,
            "K": Interval(losses.rounds - 1 - switches.high, losses.rounds - 1 - switches.low),
            "L": Interval(*((self.floor + losses.value(cost)) / scale for cost in box.cost)),
            "n": Interval(*map(Fraction, box.experts)),
        }
