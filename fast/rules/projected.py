"""The projected update, without sorting."""

from dataclasses import dataclass

from regretlab.fast.rules.base import Parameters, Rule, State
from regretlab.fast.spaces import Array, Mass, Space


@dataclass(frozen=True)
class Projected(Rule):
    name = "projected"

    def mix(self, space: Space, state: State, v: Mass, parameters: Parameters) -> State:
        alpha = parameters["alpha"]
        floor = state.prior * space.of(alpha)
        heights = space.raw(v / state.prior)
        highest = heights == heights.max(axis=0)

        def scaled(free: Array) -> Mass:
            """v, scaled so that the free experts hold what the floors of the others leave."""
            room = space.of(1 - alpha) + space.sum(space.only(free, floor))
            return v * (room / space.sum(space.only(free, v)))

        def pin(search: tuple[Array, Array]) -> tuple[Array, Array]:
            # Pinning experts to the floor only lowers the rest, so none is ever freed again.
            free = search[0] & ((space.raw(scaled(search[0])) >= space.raw(floor)) | highest)
            return free, (free != search[0]).any(axis=0)

        free = (space.raw(v) >= space.raw(floor)) | highest
        free, _ = space.repeat(pin, lambda search: search[1].any(), pin((free, free)))
        return state._replace(weights=space.maximum(scaled(free), floor))
