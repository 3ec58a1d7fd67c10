"""The mean loss at each point of a grid of parameters, in hindsight, beside what could be chosen without it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from regretlab import fast
from regretlab.fast.engine.forecast_losses import fed_ranges
from regretlab.reference import limits
from regretlab.reference.algorithms.auto import Auto
from regretlab.reference.comparators.budget import Budget, Target
from regretlab.reference.errors import InputError
from regretlab.reference.problems import rounds
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family
from regretlab.reference.protocol.mistakes import FloatRangeError
from regretlab.reference.protocol.parameters import Unit
from regretlab.reference.tabular.horizons import require_known
from regretlab.reference.tabular.timeline import Timeline
from regretlab.runner.grids import grid_over
from regretlab.runner.results import Score
from regretlab.runner.rows import (
    InputRows,
    Reading,
    are_scored,
    charging_of,
    price_relatives,
    read_rows,
    timing_of,
)
from regretlab.runner.scoring import Totals
from regretlab.tables.ordering import Piece

_SHARES = (0, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1)
_DECADES = 3


@dataclass(frozen=True)
class Rival:
    """Parameters that were not picked by their loss on the file."""

    source: str
    algorithm: Algorithm
    mean_loss: float


@dataclass(frozen=True, eq=False)
class Landscape:
    """`mean_loss` has an axis for each entry of `grid`, and `best` is the algorithm at its least."""

    series: str | None
    experts: tuple[str, ...]
    loss: str | None
    gradient: bool
    timing: str
    rounds: int
    loss_range: float
    grid: dict[str, list[float]]
    mean_loss: Array
    best: Algorithm
    # The parameters whose best value is the grid's smallest or largest, with more values beyond.
    on_edge: tuple[str, ...]
    rivals: list[Rival]
    # Of `best`, beside the plain average and the best expert.
    score: Score
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "in_hindsight": True,
            "mean_loss": self.mean_loss.tolist(),
            "best": self.best.to_json(),
            "rivals": [vars(rival) | {"algorithm": rival.algorithm.to_json()} for rival in self.rivals],
        }


def landscapes(
    file: str | Path, reading: Reading, family: Callable[[Sequence[str]], Family], switches: int
) -> Iterator[Landscape]:
    """One for each series. Parameters that the family gives are held fixed."""
    batches, cells = [], 0
    for batch in read_rows(file, reading):
        limits.require_within(cells := cells + batch.cells.size, limits.CELLS, "the number of cells")
        batches.append(batch)
    whole = _joined(batches)
    chosen = family(whole.columns.experts)
    for name, places in whole.timeline.by_series():
        try:
            found = _Series(whole[places], reading).landscape(chosen, switches)
        except InputError as error:
            raise InputError(f"series {name}: {error}" if reading.by else str(error)) from None
        yield replace(found, series=name if reading.by else None)


def _joined(batches: list[InputRows]) -> InputRows:
    labels, lines, numbers = Piece.joined(
        [
            Piece(each.timeline.labels, each.timeline.lines, np.column_stack([each.cells, each.outcomes]))
            for each in batches
        ]
    )
    timeline = Timeline(labels, batches[-1].timeline.timing, lines)
    return replace(batches[0], timeline=timeline, cells=numbers[:, :-1], outcomes=numbers[:, -1])


class _Series:
    def __init__(self, rows: InputRows, reading: Reading) -> None:
        if reading.input == "prices":
            rows = replace(rows, cells=price_relatives(rows.cells, None)[0])[1:]
        self.scored = are_scored(rows.cells, rows.outcomes)
        if not self.scored.any():
            raise InputError("no row can be scored, so there is nothing to tune on")
        self.rows, self.reading, self.charging = rows, reading, charging_of(reading)
        keys = rows.timeline.block_keys()
        blocks = reading.block_rows if keys is None else keys
        self.blocks = rounds.block_numbers(blocks, len(rows))
        require_known(rows.timeline, np.arange(len(rows)), self.blocks, reading.ahead)
        reading.require_tame(rows.cells, rows.outcomes, rows.columns.experts, rows.timeline.lines)
        self.arguments: dict[str, Any] = {
            "outcomes": rows.outcomes if reading.outcome else None,
            "loss": reading.loss_name,
            "gradient": reading.gradient,
            "blocks": None if blocks is None else self.blocks,
        }

    def landscape(self, family: Family, switches: int) -> Landscape:
        rows, experts = self.rows, self.rows.columns.experts
        scored, starts = rows[self.scored], np.flatnonzero(np.diff(self.blocks[self.scored], prepend=-1))
        usual, widest = fed_ranges(self.charging, scored.cells, scored.outcomes, starts)
        if not np.isfinite(widest).all():
            raise InputError("a loss is too large for float64, or is not defined")
        rounds, as_given = len(usual), not (self.reading.outcome or self.reading.input or self.reading.block)
        loss_range = 1.0 if as_given else float(widest.max()) or 1.0
        target = Target(len(experts), Budget.for_switches(switches, rounds), Fraction(f"{loss_range:.6g}"))
        grid = _grid(family, usual[usual > 0], rounds)

        def at(point: Iterable[float]) -> Algorithm:
            return Family.of(family, dict(zip(grid, map(repr, point), strict=True))).tuned(target, rounds)

        first = at(values[0] for values in grid.values())
        if any(isinstance(first.arguments[name], tuple) for name in first.schedule_names()):
            raise InputError("tune holds a schedule fixed only if it is a formula, not a list")
        notes = rows.notes
        rates = [name for name in grid if family.left_out[name].unit is Unit.RATE]
        while True:
            try:
                totals = self.totals(grid, at)
                break
            except FloatRangeError as error:
                if not (rates := [name for name in rates if len(grid[name]) > 1]):
                    raise
                grid |= {name: grid[name][:-1] for name in rates}
                notes = (*rows.notes, f"the grid's highest rates are left out, because {error}")
        least = dict(zip(grid, np.unravel_index(totals.argmin(), totals.shape), strict=True))
        best = at(grid[name][index] for name, index in least.items())
        score = self.score(best)
        return Landscape(
            series=None,
            experts=experts,
            loss=self.reading.loss_name,
            gradient=self.charging.gradient,
            timing=timing_of(self.reading, rows.timeline),
            rounds=rounds,
            loss_range=loss_range,
            grid=grid,
            mean_loss=totals / score.scored_rows if grid else np.array(score.mean_loss),
            best=best,
            on_edge=tuple(
                name
                for name, i in least.items()
                if i in (0, len(grid[name]) - 1) and grid[name][i] not in family.left_out[name].domain.ends
            ),
            rivals=self.rivals(family, target, rounds, switches),
            score=score,
            notes=notes,
        )

    def totals(self, grid: dict[str, list[float]], at: Callable[[Iterable[float]], Algorithm]) -> Array:
        if not grid:
            return np.zeros(())
        if self.reading.ahead > 1:  # a sweep keeps no weights to play late
            losses = [self.run(at(point)).total_loss for point in product(*grid.values())]
            return np.reshape(losses, [*map(len, grid.values())])
        arguments: dict[str, Any] = self.arguments | grid
        return fast.sweep(at(values[0] for values in grid.values()), self.rows.cells, **arguments).total_loss

    def rivals(self, family: Family, target: Target, rounds: int, switches: int) -> list[Rival]:
        sources: dict[Algorithm, str] = {}
        for most in (
            dict.fromkeys((0, min(switches, rounds - 1))) if family.left_out and family.can_tune else ()
        ):
            budget = Budget.for_switches(most, rounds)
            algorithm = family.tuned(replace(target, budget=budget), rounds)
            sources.setdefault(
                algorithm, algorithm.tuning_source(budget, f"{most} switch{'es' * (most != 1)}")
            )
        sources[Auto(prior=family.given.get("prior"))] = "auto, from past rounds only"
        return [Rival(source, each, self.score(each).mean_loss or 0.0) for each, source in sources.items()]

    def run(self, algorithm: Algorithm) -> fast.Run:
        return fast.combine(
            algorithm, self.rows.cells, keep_weights=False, delay=self.reading.ahead, **self.arguments
        )

    def score(self, algorithm: Algorithm) -> Score:
        rows, loss = self.rows, self.charging.functions(np)[0]
        run = self.run(algorithm)
        totals = Totals.of(rows.cells, rows.outcomes, run.predictions, run.losses, loss)
        return totals.score(rows.columns.experts, self.charging)


def _grid(family: Family, ranges: Array, rounds: int) -> dict[str, list[float]]:
    """Rates go in half decades around 1/(range x sqrt(T)), the order of the theorems' own."""
    centre = round(-math.log10(np.median(ranges) if len(ranges) else 1) - math.log10(rounds) / 2 + 0.5)
    powers = range(centre - _DECADES, centre + _DECADES + 1)
    rates = [float(f"{digit}e{power}") for power in powers for digit in (1, 3)][:-1]
    return grid_over(family.left_out, rates, list(map(float, _SHARES)))
