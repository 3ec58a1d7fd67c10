"""Comparators that are likely to break a bound, for when not all can be checked."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Stretches
from regretlab.reference.comparators import regret
from regretlab.reference.comparators.best_paths import Stretch, best_paths
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.limits import LimitError
from regretlab.reference.problems.table import column_sums

_MOST_EXPERTS = 100
_MOST_SWITCHES = 20
_MASSES = tuple(Fraction(10) ** power for power in (1, -1, 3, -3, 9, -9))


def at_mass(stretches: Iterable[Stretch], mass: Fraction = Fraction(1)) -> Stretches:
    return tuple((stretch, mass) for stretch in stretches)


def experts_and_paths(evidence: Evidence) -> list[Stretches]:
    """The best experts, the audit's own best path, and the best path on the fed losses for each few switches."""
    losses, shown = evidence.losses, evidence.question.paths
    ranked = column_sums(losses.excess).argsort(kind="stable").tolist()
    paths: list[tuple[Stretch, ...]] = [
        (Stretch(expert, 1, losses.rounds),) for expert in ranked[:_MOST_EXPERTS]
    ]
    paths += [shown.path] if shown and shown.path else []
    for switches in range(1, min(len(shown.losses), _MOST_SWITCHES + 1) if shown else 0):
        try:
            paths.append(best_paths(losses, switches).path)
        except LimitError:
            break
    return [at_mass(path) for path in dict.fromkeys(paths)]


def of_any_mass(evidence: Evidence, paths: list[Stretches]) -> Iterator[list[Stretches]]:
    """In groups, the plainest first: intervals, then no mass at all, then other masses."""
    grid, question = evidence.grid, evidence.question
    windows = dict.fromkeys((None, 1, question.window))
    intervals = [regret.best_interval(grid.gains, window)[1] for window in windows]
    pieces = [stretch for stretch, _ in paths[-1][: _MOST_SWITCHES + 1]]
    yield [at_mass([stretch]) for stretch in dict.fromkeys(intervals + pieces)]
    yield [()]
    shapes = [*dict.fromkeys(tuple(stretch for stretch, _ in path) for path in (paths[0], paths[-1]))]
    shapes += [(stretch,) for stretch in dict.fromkeys(intervals)]
    yield [at_mass(shape, mass) for shape in shapes if (mass := _filling_budget(evidence, shape))]
    for mass in _MASSES:
        yield [at_mass(shape, mass) for shape in shapes]


def _filling_budget(evidence: Evidence, shape: tuple[Stretch, ...]) -> Fraction | None:
    if (budget := evidence.question.budget) is None:
        return None
    totals = Comparator.of_path(shape, evidence.losses).totals(evidence.losses)
    spent = {"m0": totals["u1"] + totals["m"], "U0": totals["U"], "L0": totals["L"]}
    return min(limit / spent[name] for name, limit in budget.values().items() if spent[name] > 0)
