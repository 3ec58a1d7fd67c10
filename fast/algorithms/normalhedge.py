"""NormalHedge, with its scale found by Newton's method from that of the round before."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from regretlab.fast.engine.built_in import BuiltIn, regrets
from regretlab.fast.engine.float_operations import VectorisedOperations, either, solve_line
from regretlab.fast.engine.weight_spaces import Array, Mass, Plain, Space


class _Own(NamedTuple):
    R: Array
    # max(R)^2/(2c), which lies between 1 and 1 + ln d. It is not kept up while one expert has all the weight.
    x: Array


@dataclass(frozen=True)
class NormalHedge(BuiltIn):
    name = "normalhedge"

    def first(self, ops: VectorisedOperations, methods: Any, prior: Array) -> Any:
        return _Own(0 * prior, 1)

    def following(self, ops: VectorisedOperations, methods: Any, own: Any, p: Array, losses: Array) -> Any:
        R = own.R + regrets(ops, p, losses)
        return _Own(
            R,
            either(
                ops.xp, _has_one_leader(R), lambda: own.x, lambda: _root(ops, _shares(ops, R) ** 2, own.x)
            ),
        )

    def masses(self, space: Space, ops: VectorisedOperations, methods: Any, own: Any) -> Mass:
        def weights() -> Array:
            shares = _shares(ops, own.R)
            return shares * ops.exp(own.x * shares**2)

        return either(ops.xp, _has_one_leader(own.R), lambda: ops.maximum(own.R, 0), weights)


def _has_one_leader(R: Array) -> Array:
    """Where one expert is clearly the best, it is soon the only one with a positive regret, and x is of no account."""
    return (R > 0).sum() == 1


def _shares(ops: VectorisedOperations, R: Array) -> Array:
    """The positive part of each regret, as a share of the largest. All are equal until that is positive."""
    top = ops.max(R)
    return ops.maximum(R, 0) * (1 / ops.where(top > 0, top, 1)) + ops.where(top > 0, 0, 1)


def _root(ops: VectorisedOperations, squares: Array, start: Array) -> Array:
    """The logarithm of the mean is convex and rising in x, so Newton's method converges from any start."""
    experts, close = len(squares), math.sqrt(np.finfo(squares.dtype).eps) / 2

    def excess(x: Array) -> Array:
        return ops.log(ops.sum(ops.exp(x * squares)) / experts) - 1

    def newton(last: tuple[Array, Array]) -> tuple[Array, Array]:
        terms = ops.exp(last[0] * squares)
        total = ops.sum(terms)
        step = (ops.log(total / experts) - 1) * total / ops.sum(squares * terms)
        return ops.minimum(last[0] - step, 1 + math.log(experts)), step

    def solve(_: Any, x: Array) -> Array:
        return Plain(ops.xp).repeat(newton, lambda last: abs(last[1]) > close, (x, 0 * x + 1))[0]

    return solve(excess, start) if ops.xp is np else jax.lax.custom_root(excess, start, solve, solve_line)
