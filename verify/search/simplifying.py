"""Fewer rounds, fewer experts and simpler numbers. Every step is certified anew."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain

from regretlab.verify.cases.shrinking import Shrinker
from regretlab.verify.search.certifying import LOSS_GRID, Candidate, certified
from regretlab.verify.search.outcome import Counterexample
from regretlab.verify.search.statement import Statement

# The work of shrinking, in cells audited. An audit's fixed cost and that of a row or column count as cells too.
_WORK, _AUDIT_CELLS, _LINE_CELLS = 500_000, 2_500, 20
_DENOMINATORS = (1, 2, 4, 10, 100, 10**3, 10**5)


def shrink(
    statement: Statement, case: Candidate, best: Counterexample, has_time: Callable[[], bool]
) -> Counterexample:
    """`best` is the case, certified."""
    return Shrinker(
        case,
        best,
        partial(certified, statement),
        (_simpler_numbers,),
        has_time,
        lambda tried: _AUDIT_CELLS + _LINE_CELLS * sum(tried.losses.shape),
        _WORK,
        lambda _, proposed: proposed if proposed.losses.shape[1] > 1 else None,
    ).run()[1]


def _simpler_numbers(case: Candidate) -> Iterator[Candidate]:
    return chain(_simpler_losses(case), _simpler_values(case))


def _simpler_losses(case: Candidate) -> Iterator[Candidate]:
    for steps in (1, 2, 4, 10, 100):
        unit = LOSS_GRID // steps
        if not (case.losses % unit).any():
            return
        yield replace(case, losses=(case.losses + unit // 2) // unit * unit)


def _simpler_values(case: Candidate) -> Iterator[Candidate]:
    """The longest number first, so that each has its turn."""
    for name, value in sorted(case.values.items(), key=lambda item: -_height(item[1])):
        near = [value.limit_denominator(limit) for limit in _DENOMINATORS]
        near += [Fraction(1), *(Fraction(f"{float(value):.{digits}e}") for digits in (0, 1, 2, 4))]
        for simpler in sorted(set(near), key=lambda each: (_height(each), each)):
            if _height(simpler) < _height(value):
                yield replace(case, values=case.values | {name: simpler})


def _height(value: Fraction) -> int:
    return max(abs(value.numerator), value.denominator)
