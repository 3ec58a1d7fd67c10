"""The projected update, without sorting."""

from dataclasses import dataclass

from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import Array, Mass, Space


@dataclass(frozen=True)
class Projected(Rule):
    name = "projected"
    broadcasts = True

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        floor, spare = state.prior * space.of(parameters["alpha"]), space.of(1 - parameters["alpha"])
        free = _free_experts(space, *space.constant((v, floor, spare)))
        return state._replace(weights=space.maximum(_scaled(space, v, floor, spare, free), floor))


def _scaled(space: Space, v: Mass, floor: Mass, spare: Mass, free: Array) -> Mass:
    """v, scaled so that the free experts hold what the floors of the others leave."""
    return v * ((spare + space.sum(space.only(free, floor))) / space.sum(space.only(free, v)))


def _free_experts(space: Space, v: Mass, floor: Mass, spare: Mass) -> Array:
    """Those that stay above their floors. Pinning some only lowers the rest, so none is ever freed again."""
    xp = space.xp

    def pin(search: tuple[Array, Array]) -> tuple[Array, Array]:
        before = search[0]
        free = before * (space.raw(_scaled(space, v, floor, spare, before > 0)) >= space.raw(floor))
        left = free.sum(axis=0)
        # At alpha = 1 the last free experts sit on their floors, and rounding must not pin them all.
        return xp.where(left > 0, free, before), (left > 0) & (left < before.sum(axis=0))

    def any_changed(search: tuple[Array, Array]) -> Array:
        return search[1].any()

    everyone = xp.ones_like(space.raw(v))
    return space.repeat(pin, any_changed, (everyone, everyone.sum(axis=0) > 0))[0] > 0
