"""From a failing case to a small one that fails too.

Hypothesis shrinks the recipe of a table. This shrinks the table itself, within a budget, and does not mind
code whose failures come and go.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.exact import fraction
from regretlab.verify.cases import Case, Fault

_MOST_CELLS_TRIED = 400_000
# A try costs about this many cells more than it has.
_OVERHEAD_CELLS = 1_000
_MOST_PIECES = 8
_CELLS_TRIED_SINGLY = 24


@dataclass
class _Shrinker:
    case: Case
    fault: Fault
    fault_in: Callable[[Case], Fault | None]
    admit: Callable[[Case], Case]
    deadline: float
    tries_left: float
    cells_left: int = _MOST_CELLS_TRIED

    @property
    def exhausted(self) -> bool:
        return self.cells_left <= 0 or self.tries_left <= 0 or time.monotonic() > self.deadline

    def accepts(self, candidate: Case) -> bool:
        if self.exhausted:
            return False
        try:
            candidate = self.admit(candidate)
            if _complexity(candidate) >= _complexity(self.case):
                return False
            self.cells_left -= candidate.losses.size + _OVERHEAD_CELLS
            self.tries_left -= 1
            fault = self.fault_in(candidate)
        except (InputError, PrecisionError):
            return False
        if fault:
            self.case, self.fault = candidate, fault
        return fault is not None

    def drop(self, axis: int, start: int, stop: int) -> bool:
        kept = [np.arange(length) for length in self.case.losses.shape]
        kept[axis] = np.delete(kept[axis], slice(start, stop))
        return len(kept[axis]) > 0 and self.accepts(self.case.select(*kept))

    def drop_pieces(self, axis: int) -> None:
        """Ever shorter stretches of rows or columns: those at both ends, or all once they are few."""
        piece = self.case.losses.shape[axis]
        while piece > 1 and not self.exhausted:
            piece = (piece + 1) // 2
            starts = range(self.case.losses.shape[axis] - piece, -piece, -piece)
            for start in starts if len(starts) <= _MOST_PIECES else (starts[0], 0):
                self.drop(axis, max(start, 0), max(start, 0) + piece)

    def sweep(self) -> None:
        if self.fault.round:
            self.drop(0, self.fault.round, len(self.case.losses))
        self.drop_pieces(1)
        for simpler in (_simpler_parameters, _simpler_losses):
            while any(map(self.accepts, simpler(self.case))):
                pass
            self.drop_pieces(0)


def shrink(
    case: Case,
    fault: Fault,
    fault_in: Callable[[Case], Fault | None],
    admit: Callable[[Case], Case] = lambda case: case,
    seconds: float = math.inf,
    tries: float = math.inf,
) -> tuple[Case, Fault]:
    """`admit` moves each candidate into the domain that the failure must stay in."""
    shrinker, before = _Shrinker(case, fault, fault_in, admit, time.monotonic() + seconds, tries), None
    while shrinker.case is not before and not shrinker.exhausted:
        before = shrinker.case
        shrinker.sweep()
    return shrinker.case, shrinker.fault


def _complexity(case: Case) -> tuple[int, int, int]:
    return case.losses.size, len(case.source()), int(np.count_nonzero(case.losses))


def _simpler_parameters(case: Case) -> Iterator[Case]:
    for name, value in case.parameters.items():
        if name == "prior":
            yield replace(
                case, parameters={key: each for key, each in case.parameters.items() if key != name}
            )
        elif not isinstance(value, bool):
            yield from (case.given(**{name: simple}) for simple in (1.0, 0.5, *_roundings(value)))


def _roundings(value: object) -> list[float]:
    try:
        return [float(f"{float(fraction(value)):.{digits}g}") for digits in (1, 2)]
    except InputError:  # a schedule or a word
        return []


def _simpler_losses(case: Case) -> Iterator[Case]:
    losses = case.losses
    tables = [
        losses * 0,
        losses[[0] * len(losses)],
        losses[[-1] * len(losses)],
        (losses > losses.mean()) * 1.0,
    ]
    tables += [
        losses - losses.min(axis=1, keepdims=True),
        *(np.round(losses * grid) / grid for grid in (1, 16)),
    ]
    for index in np.flatnonzero(losses) if losses.size <= _CELLS_TRIED_SINGLY else ():
        for simple in (0.0, 1.0, *_roundings(losses.flat[index])):
            tables.append(np.where(np.arange(losses.size).reshape(losses.shape) == index, simple, losses))
    return (replace(case, losses=table + 0.0) for table in tables)  # adding 0.0 turns -0.0 into 0.0
