"""An audited run played again in floats, for drawing. It is believed only where it meets the audit's numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from regretlab import fast
from regretlab.fast.charging import Charging, charges
from regretlab.reference import runs
from regretlab.reference.caching import cached_property
from regretlab.reference.comparator import Comparator
from regretlab.reference.enclosure import Enclosure
from regretlab.reference.errors import InputError
from regretlab.reference.losses import LINEAR
from regretlab.reference.paths import Stretch
from regretlab.reference.problem import Problem
from regretlab.reference.shapes import Array
from regretlab.reports.canvas import NotDrawnError
from regretlab.verify.logs import WeightLog
from regretlab.verify.results import Audit, Segment

# A gap of this share of a curve's height is less than a pixel.
_UNSEEN = 1e-3
# Where floats will not do, a second run in balls is worth its time up to here.
MOST_CELLS_IN_BALLS = 300_000
_DIGITS = 8


def ends_at(curve: Array, certified: Enclosure, least_height: float = 0) -> bool:
    height = max(abs(curve).max(), least_height)
    return bool(np.isfinite(height) and abs(curve[-1] - float(certified)) <= _UNSEEN * height)


@dataclass(frozen=True)
class Replay:
    """`problem` has only scored rows. With a `log`, its weights are played in place of the algorithm's."""

    audit: Audit
    problem: Problem
    log: WeightLog | None

    @cached_property
    def cells(self) -> Array:
        return self.problem.cells.floats()

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """For `fast.combine` and `fast.sweep`."""
        problem = self.problem
        return {
            "outcomes": problem.outcomes and problem.outcomes.floats()[:, 0],
            "loss": None if problem.loss == LINEAR else problem.loss,
            "gradient": problem.gradient,
            "blocks": problem.blocks if problem.has_blocks else None,
        }

    @cached_property
    def weights(self) -> Array:
        """By row, on the awake experts."""
        if self.log is not None:
            logged = self.log.played(self.problem).floats()
            return np.asarray(logged / logged.sum(axis=1, keepdims=True))
        if self.audit.conformance:
            raise NotDrawnError("the audit is of logged weights; give them again as weights=...")
        algorithm, cells = self.audit.algorithm, self.cells
        try:
            return np.asarray(
                fast.combine(algorithm, cells, delay=self.problem.delay, **self.arguments).weights[:-1]
            )
        except InputError:  # such as a user's rule that branches on its weights, which JAX cannot trace
            if cells.size > MOST_CELLS_IN_BALLS:
                raise
            return runs.solve(algorithm, self.problem, _DIGITS, "certified").weights[:-1].astype(float)

    def require_faithful(self) -> None:
        """Refuse unless the weights give the audit's static regret."""
        static = self.audit.regret["static"]
        assert static.value is not None
        column = self.audit.experts.index(static.expert)
        self.require(np.cumsum(self._own[0] - self._own[1][:, column]), static.value)

    def require(self, regret: Array, certified: Enclosure) -> None:
        # A regret that is exactly 0 is drawn as rounding errors.
        if not ends_at(regret, certified, 1e-6 * float(self.audit.loss_range)):
            raise NotDrawnError("a run in floats does not reproduce the certified regret on this input")

    def _charged(self, gradient: bool) -> tuple[Array, Array]:
        """The loss of the combined forecast, and each expert's charge, by row."""
        functions = Charging(self.problem.loss, gradient).functions(np)
        outcomes = self.arguments["outcomes"]
        outcomes = np.zeros((len(self.cells), 1)) if outcomes is None else outcomes[:, None]
        combined = np.nansum(self.weights * self.cells, axis=1, keepdims=True)
        experts = charges(
            functions, gradient, combined, np.where(np.isnan(self.cells), combined, self.cells), outcomes
        )
        return functions[0](combined, outcomes)[:, 0], experts

    @cached_property
    def _own(self) -> tuple[Array, Array]:
        return self._charged(False)

    @cached_property
    def _fed(self) -> tuple[Array, Array]:
        experts = self._charged(True)[1] if self.problem.gradient else self._own[1]
        return (self.weights * experts).sum(axis=1), experts

    def _by_round(self, rows: Array) -> Array:
        return np.add.reduceat(rows, self.problem.starts) if self.problem.has_blocks else rows

    def regret(self, comparator: Comparator, linear: bool) -> Array:
        """After each round: in the linear losses that the algorithm was fed, or else in its own."""
        learner, experts = self._fed if linear else self._own
        gains = self._by_round(learner[:, None] - experts[:, comparator.experts])
        return np.asarray((gains * comparator.mass.floats()).sum(axis=1).cumsum())

    def fed_losses(self, expert: int) -> Array:
        return self._by_round(self._fed[1][:, expert])

    def comparator(self, segments: Iterable[Segment]) -> Comparator:
        column = {name: j for j, name in enumerate(self.audit.experts)}
        stretches = (
            (Stretch(column[each.expert], each.first, each.last), each.mass or Fraction(1))
            for each in segments
        )
        return Comparator.of_stretches(stretches, self.problem.cells.rows(self.problem.starts))
