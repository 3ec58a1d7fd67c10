"""The total loss over a grid of parameters. Runs with the same rate share their exponentials."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from regretlab.fast.algorithms import rule_for
from regretlab.fast.engine.batches import RowBatch
from regretlab.fast.engine.chunks import drive, groups_of, in_lanes, side_by_side, suffices
from regretlab.fast.engine.combining import round_numbers, start, with_parameters
from regretlab.fast.engine.forecast_losses import RowResult
from regretlab.fast.engine.loops import Lanes, Loop, Position, Rows
from regretlab.fast.engine.rule import as_float
from regretlab.fast.engine.weight_spaces import PLAIN, Array, Space
from regretlab.reference.errors import InputError
from regretlab.reference.formulas.parsing import expression
from regretlab.reference.problems.shapes import FloatArray
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family

# A group of runs holds about this many weights, which keeps their state in the fastest cache.
_WEIGHTS_A_GROUP = 2560
_CELLS_WORTH_A_THREAD = 2**21


@dataclass(frozen=True)
class Sweep:
    """`total_loss` has any batch axes, then an axis for each parameter given as a list, in the order given."""

    parameters: dict[str, Array]
    total_loss: FloatArray


def sweep(
    family: Any,
    losses: Any,
    *,
    outcomes: Any = None,
    loss: Any = None,
    gradient: bool | None = None,
    blocks: Any = None,
    allow_wild: bool = False,
    **parameters: Any,
) -> Sweep:
    """The total loss at every combination of the listed values. With `outcomes`, the cells are forecasts."""
    family = Family.of(family)
    axes = {
        name: list(np.asarray(value, object) if hasattr(value, "__array__") else value)
        for name, value in parameters.items()
        if name != "prior" and np.array(value, object).ndim
    }
    family.template.require_known(parameters, family.template.argument_names())
    if unknown := axes.keys() - set(family.template.parameter_names()):
        raise InputError(f"{family.label} has no parameter {min(unknown)} to sweep")
    if empty := [name for name, values in axes.items() if not values]:
        raise InputError(f"{empty[0]} lists no values")
    algorithm = family.build(**parameters | {name: values[0] for name, values in axes.items()})
    for name, values in axes.items():
        if family.template.declarations[name].is_per_expert and any(map(np.ndim, values)):
            raise InputError(f"a sweep takes one number for all experts as each value of {name}")
    game = RowBatch.of(losses, outcomes, loss, gradient, blocks, allow_wild=allow_wild)
    game = game.row_by_row() if game.is_table and not np.isfinite(game.rows.cells.sum()) else game
    game.require_playable(algorithm, rule_for(algorithm), "scan")
    totals = [
        _Grid(algorithm, axes, game, jax.tree.map(lambda part, index=index: part[index], game.rows)).totals()
        for index in range(len(game.rows.cells))
    ]
    shown = {name: _as_axis(name, values) for name, values in axes.items()}
    return Sweep(shown, np.reshape(totals, (*game.batch, *map(len, axes.values()))))


def _as_axis(name: str, values: list[Any]) -> Array:
    """Floats, or as given where they are schedules."""
    try:
        return np.array([as_float(name, expression(value)) for value in values])
    except InputError:
        return np.array(values, object)


class _Grid:
    """One series. The grid is laid out as its rates by all its other settings."""

    def __init__(self, algorithm: Algorithm, axes: dict[str, list[Any]], game: RowBatch, rows: Rows) -> None:
        rounds = round_numbers(rows)
        self.algorithm, self.rule, self.game = algorithm, rule_for(algorithm), game
        self.rows, self.constants = with_parameters(algorithm, rows, rounds)
        self.prior, self.shape = game.prior(algorithm), tuple(map(len, axes.values()))
        # For each side, the parameters that differ along it, with their lanes last.
        self.sides: tuple[dict[str, Array], ...] = ({}, {})
        on_side = [int(name in self.rule.rates) for name in axes]
        self.order = np.argsort(on_side, kind="stable")
        self.sizes = [
            math.prod(size for size, own in zip(self.shape, on_side, strict=True) if own == side)
            for side in (0, 1)
        ]
        for side in (0, 1):
            names = [name for name, own in zip(axes, on_side, strict=True) if own == side]
            places = np.indices([len(axes[name]) for name in names]).reshape(len(names), self.sizes[side])
            for name, place in zip(names, places, strict=True):
                settings = [
                    self.rule.parameters(algorithm.given(**{name: value}), rounds, len(self.prior))
                    for value in axes[name]
                ]
                for derived in settings[0]:
                    values = np.stack([setting[derived] for setting in settings], axis=-1)
                    if derived == name or (values != values[..., :1]).any():
                        self.sides[side][derived] = values[..., place]

    def totals(self) -> Array:
        totals, safe = self._block(PLAIN, [np.arange(size) for size in self.sizes])
        if not safe.all():  # most often a single line of the grid, such as alpha = 0
            lines = [np.flatnonzero(~safe.all(axis=1 - side)) for side in (0, 1)]
            totals[np.ix_(*lines)] = self._block(self.rule.safe_space, lines)[0]
        return totals.reshape([self.shape[axis] for axis in self.order]).transpose(np.argsort(self.order))

    def _block(self, space: Space, lines: list[Array]) -> tuple[Array, Array]:
        """The totals on these lines of the grid, and where the space sufficed."""
        shape = len(lines[0]), len(lines[1])
        totals, safe = np.empty(shape), np.empty(shape, bool)

        def play(group: tuple[slice, slice]) -> None:
            totals[group], safe[group] = self._group(
                space, [each[span] for each, span in zip(lines, group, strict=True)]
            )

        whole = self.rows.cells.size * totals.size < _CELLS_WORTH_A_THREAD
        lanes = (
            totals.size if whole else max(min(_WEIGHTS_A_GROUP // len(self.prior), -(-totals.size // 2)), 1)
        )
        spans = groups_of(shape[0], lanes), groups_of(shape[1], max(lanes // shape[0], 1))
        side_by_side(play, [(first, second) for first in spans[0] for second in spans[1]])
        return totals, safe

    def _group(self, space: Space, lines: list[Array]) -> tuple[Array, Array]:
        # The longer side goes last, where the vector units work.
        sides = sorted((side for side in (0, 1) if self.sides[side]), key=lambda side: len(lines[side]))
        own = {name: values[..., lines[side]] for side in sides for name, values in self.sides[side].items()}
        varying = {name: own.get(name, values) for name, values in self.rows.varying.items()}
        constants = {name: own.get(name, value) for name, value in self.constants.items()}
        lanes = tuple(Lanes(False, frozenset(self.sides[side])) for side in sides)
        loop = Loop(
            self.rule,
            space,
            None if self.game.is_table else self.game.charging,
            frozenset(),
            lanes,
        )
        position = self._start(space, constants, [len(lines[side]) for side in sides])
        carry = drive(
            loop, position, self.rows._replace(varying=varying), constants, RowResult(None, None, None)
        )
        results = carry.total_loss, suffices(loop, carry)
        if not np.isfinite(results[0][results[1]]).all():
            raise self.rule.error(self.algorithm, carry.position.state)
        totals, safe = (
            np.reshape(each.T if sides == [1, 0] else each, (len(lines[0]), len(lines[1])))
            for each in results
        )
        return totals, safe

    def _start(self, space: Space, constants: dict[str, Array], sizes: list[int]) -> Position:
        if self.rule.starts_alike or not sizes:
            room = len(self.rows.cells) * self.rule.keeps_history
            return in_lanes(start(self.rule, space, self.prior, self.constants, room), *sizes)
        # Such a rule shares no exponentials, so its grid is one line.
        lanes = (
            {name: value[lane] if np.ndim(value) else value for name, value in constants.items()}
            for lane in range(sizes[0])
        )
        starts = (start(self.rule, space, self.prior, each) for each in lanes)
        return jax.tree.map(lambda *parts: np.stack(parts, axis=-1), *starts)  # type: ignore[no-any-return]
