"""Polynomial weights and Weighted Majority, whose powers would underflow. Here they are exponents."""

from dataclasses import dataclass
from typing import Any, ClassVar

from regretlab.fast.engine.built_in import BuiltIn
from regretlab.fast.engine.float_operations import VectorisedOperations, either
from regretlab.fast.engine.weight_spaces import LOGS, PLAIN, Array, Mass, Space


@dataclass(frozen=True)
class Polynomial(BuiltIn):
    name = "polynomial"
    safe_space = LOGS

    def masses(self, space: Space, ops: VectorisedOperations, methods: Any, own: Any) -> Mass:
        top = ops.max(own)
        shares = ops.maximum(own, 0) * (1 / ops.where(top > 0, top, 1))

        def powers() -> Mass:
            exponent = (methods.order - 2) * ops.log(ops.where(shares > 0, shares, 1))
            return space.of(shares) * space.exp(exponent)

        # Where one expert is clearly the best, it is soon the only one with a positive regret.
        return either(ops.xp, (shares > 0).sum() > 1, powers, lambda: space.of(ops.maximum(own, 0)))


@dataclass(frozen=True)
class RegretMatching(BuiltIn):
    """It is a kind of `polynomial`, but takes no power."""

    name = "regret-matching"


@dataclass(frozen=True)
class WeightedMajority(BuiltIn):
    """`own` is the prior and the total losses."""

    name = "weighted-majority"
    safe_space: ClassVar[Space] = LOGS

    def first(self, ops: VectorisedOperations, methods: Any, prior: Array) -> Any:
        return prior, 0 * prior

    def following(self, ops: VectorisedOperations, methods: Any, own: Any, p: Array, losses: Array) -> Any:
        return own[0], own[1] + losses

    def masses(self, space: Space, ops: VectorisedOperations, methods: Any, own: Any) -> Mass:
        (prior, totals), forgives = own, methods.beta > 0
        exponent = (totals - ops.min(totals)) * ops.log(ops.where(forgives, methods.beta, 1))
        return space.of(ops.where(forgives | (totals == 0), prior, 0)) * space.exp(exponent)


@dataclass(frozen=True)
class Halving(WeightedMajority):
    name = "halving"
    safe_space = PLAIN

    def masses(self, space: Space, ops: VectorisedOperations, methods: Any, own: Any) -> Mass:
        prior, totals = own
        return ops.where(totals == 0, prior, 0)
