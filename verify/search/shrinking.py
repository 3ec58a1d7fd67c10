"""Fewer rounds, fewer experts and simpler numbers. Every step is certified anew."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from regretlab.verify.search.certifying import LOSS_GRID, Case, certified
from regretlab.verify.search.outcome import Counterexample
from regretlab.verify.search.statement import Statement

# The work of shrinking, in cells audited. An audit's fixed cost and that of a row or column count as cells too.
_WORK, _AUDIT_CELLS, _LINE_CELLS = 500_000, 2_500, 20
_DENOMINATORS = (1, 2, 4, 10, 100, 10**3, 10**5)


def shrink(
    statement: Statement, case: Case, best: Counterexample, has_time: Callable[[], bool]
) -> Counterexample:
    """`best` is the case, certified."""
    work, improved = 0, True
    while improved:
        improved = False
        for simplify in (_simpler_losses, _simpler_values, _fewer_experts, _fewer_rounds):
            candidates = simplify(case)
            while (candidate := next(candidates, None)) is not None:
                work += _AUDIT_CELLS + candidate.losses.size + _LINE_CELLS * sum(candidate.losses.shape)
                if work > _WORK or not has_time():
                    return best
                if found := certified(statement, candidate):
                    case, best, improved, candidates = candidate, found, True, simplify(candidate)
    return best


def _simpler_losses(case: Case) -> Iterator[Case]:
    for steps in (1, 2, 4, 10, 100):
        unit = LOSS_GRID // steps
        if not (case.losses % unit).any():
            return
        yield replace(case, losses=(case.losses + unit // 2) // unit * unit)


def _simpler_values(case: Case) -> Iterator[Case]:
    """The longest number first, so that each has its turn."""
    for name, value in sorted(case.values.items(), key=lambda item: -_height(item[1])):
        near = [value.limit_denominator(limit) for limit in _DENOMINATORS]
        near += [Fraction(1), *(Fraction(f"{float(value):.{digits}e}") for digits in (0, 1, 2, 4))]
        for simpler in sorted(set(near), key=lambda each: (_height(each), each)):
            if _height(simpler) < _height(value):
                yield replace(case, values=case.values | {name: simpler})


def _height(value: Fraction) -> int:
    return max(abs(value.numerator), value.denominator)


def _fewer_experts(case: Case) -> Iterator[Case]:
    for kept in _without_a_stretch(case.losses.shape[1], least=2):
        yield replace(case, losses=case.losses[:, kept], comparator=case.comparator[:, kept])


def _fewer_rounds(case: Case) -> Iterator[Case]:
    for kept in _without_a_stretch(len(case.losses), least=1):
        yield replace(case, losses=case.losses[kept], comparator=case.comparator[kept])


def _without_a_stretch(size: int, least: int) -> Iterator[np.ndarray]:
    """The indices left when a half, a quarter or an eighth is cut out."""
    for length in sorted({max(size // parts, 1) for parts in (2, 4, 8)}, reverse=True):
        for start in reversed(range(0, size - length + 1, length)) if size - length >= least else ():
            yield np.delete(np.arange(size), slice(start, start + length))
