"""The compiled loop over a stretch of rows, for one run or for many side by side in lanes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from regretlab.fast import compiling
from regretlab.fast.charging import Charging, Row, charges, combined
from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.spaces import PLAIN, Array, Mass, Space


class Position(NamedTuple):
    """A run between two rows: its state, and the sum and number of the rows fed so far in an open block."""

    state: State
    pending: Array
    pending_rows: Array


class Rows(NamedTuple):
    """A table of losses has only `cells`. `varying` holds the parameters that change by round."""

    cells: Array
    outcomes: Array
    # Whether each row ends a block.
    closes: Array
    varying: Parameters


class Carry(NamedTuple):
    position: Position
    # In plain floats: each weight's least value so far, which shows afterwards whether they sufficed.
    lowest: Array
    total_loss: Array


class Lanes(NamedTuple):
    """One axis of runs, which differ in their rows or in these parameters. It is each array's last axis."""

    rows: bool
    parameters: frozenset[str] = frozenset()


SERIES = (Lanes(rows=True),)


@dataclass(frozen=True)
class Loop:
    """What is compiled. `charging` is None for a table of losses with no sleepers and no blocks."""

    rule: Rule
    space: Space
    charging: Charging | None
    # The fields of `Row` to return for each row. With none, the losses are summed.
    keep: frozenset[str]
    lanes: tuple[Lanes, ...] = ()
    in_pallas: bool = False

    def __call__(self, carry: Carry, rows: Rows, constants: Parameters) -> tuple[Carry, Row]:
        """A batch's rows and results have the series first, as users hold them."""
        prepare, scan = _compiled(self)
        result: tuple[Carry, Row] = scan(carry, *prepare(rows, constants), constants)
        return result

    def _prepare(self, rows: Rows, constants: Parameters) -> tuple[Rows, Mass]:
        """All that needs no state, for the whole stretch at once."""
        if self.lanes == SERIES:
            rows = jax.tree.map(partial(jnp.moveaxis, source=0, destination=-1), rows)
        if self.charging or self.in_pallas:
            return rows, None
        decay = self._in_lanes(self._decay, rows, constants, self._decay_lanes)
        return rows, jax.vmap(lambda row: decay(None, row, None, constants))(rows)

    @property
    def _decay_lanes(self) -> tuple[Lanes, ...]:
        """Runs that differ only in how they share have the same exponentials."""
        return tuple(each for each in self.lanes if each.rows or each.parameters & self.rule.rates)

    def _decay(self, carry: None, row: Rows, decay: None, constants: Parameters) -> Mass:
        return self.rule.decay(self.space, row.cells, {**constants, **row.varying})

    def _in_lanes(
        self, step: Callable[..., Any], rows: Rows, constants: Parameters, lanes: tuple[Lanes, ...]
    ) -> Any:
        for each in lanes:
            shared = -1 if each.rows else None
            varying = {name: -1 if name in each.parameters else shared for name in rows.varying}
            own = {name: -1 if name in each.parameters else None for name in constants}
            decay = -1 if each in self._decay_lanes else None
            step = jax.vmap(step, (-1, Rows(shared, shared, shared, varying), decay, own), -1)
        return step

    def _scan(self, carry: Carry, rows: Rows, decays: Mass, constants: Parameters) -> tuple[Carry, Row]:
        step = self._in_lanes(self._step, rows, constants, self.lanes)
        if self.in_pallas:
            from regretlab.fast.pallas import scan_in_one_kernel

            carry, kept = scan_in_one_kernel(
                lambda carry, row, own: step(carry, row, None, own), carry, rows, constants
            )
        else:
            carry, kept = jax.lax.scan(lambda carry, row: step(carry, *row, constants), carry, (rows, decays))
        return carry, jax.tree.map(
            partial(jnp.moveaxis, source=-1, destination=0), kept
        ) if self.lanes else kept

    def _step(self, carry: Carry, row: Rows, decay: Mass, constants: Parameters) -> tuple[Carry, Row]:
        parameters, before = {**constants, **row.varying}, carry.position
        if self.charging:
            position, result = self._forecast(self.charging, before, row, parameters)
        else:
            decay = self._decay(None, row, None, constants) if decay is None else decay
            position = before._replace(state=self.rule.step(self.space, before.state, decay, parameters))
            played = self.space.played(before.state.weights)
            result = Row(None, (played * row.cells).sum(), played)
        lowest = jnp.minimum(carry.lowest, before.state.weights) if self.space == PLAIN else carry.lowest
        total = carry.total_loss
        if not self.keep:
            total += result.loss if self.charging is None else jnp.where(_is_scored(row), result.loss, 0)
        kept = (value if name in self.keep else None for name, value in zip(Row._fields, result, strict=True))
        return Carry(position, lowest, total), Row(*kept)

    def _forecast(
        self, charging: Charging, before: Position, row: Rows, parameters: Parameters
    ) -> tuple[Position, Row]:
        """Predict one row and, if it closes a block that has a scored row, learn from that block."""
        state, pending, pending_rows = before
        prediction, played = combined(self.space, state.weights, row.cells)
        functions, scored = charging.functions(jnp), _is_scored(row)
        pending += jnp.where(
            scored, charges(jnp, functions, charging.gradient, prediction, row.cells, row.outcomes), 0
        )
        pending_rows += scored
        learned = self.rule.step(
            self.space, state, self.rule.decay(self.space, pending, parameters), parameters
        )
        closed = Position(learned, jnp.zeros_like(pending), jnp.zeros_like(pending_rows))
        learns = partial(jnp.where, row.closes & (pending_rows > 0))
        loss = jnp.where(scored, functions[0](prediction, row.outcomes), jnp.nan)
        return jax.tree.map(learns, closed, Position(state, pending, pending_rows)), Row(
            prediction, loss, played
        )


def _is_scored(row: Rows) -> Array:
    return ~jnp.isnan(row.outcomes) & ~jnp.isnan(row.cells).all()


@cache
def _compiled(loop: Loop) -> tuple[Callable[..., Any], Callable[..., Any]]:
    simple = (
        loop.rule.is_simple and not loop.in_pallas and (loop.charging is None or loop.charging.is_formula)
    )
    return compiling.vectorised(loop._prepare), (compiling.whole_loop if simple else jax.jit)(loop._scan)
