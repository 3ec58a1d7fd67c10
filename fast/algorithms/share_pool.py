"""The pool of Fixed Share learners. The learners' shares keep every weight far from underflow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regretlab.fast.engine.rule import Parameters, Rule, State
from regretlab.fast.engine.weight_spaces import Array, Mass, Space
from regretlab.reference.algorithms import share_pool as pool

_SETTLES = np.arange(pool.LEARNERS) < len(pool.SETTLING_RATES)
_RATES = np.array(pool.SETTLING_RATES + pool.TRACKING_RATES, float)


class _Own(NamedTuple):
    learners: Array  # a column each
    master: Array
    variation: Array
    earlier_range: Array
    last_range: Array
    scale: Array
    largest_scale: Array
    averaged: Array


@dataclass(frozen=True)
class SharePool(Rule):
    name = "share-pool"

    def init(self, space: Space, prior: Array, rounds: int, parameters: Parameters) -> State:
        xp, state = space.xp, super().init(space, prior, rounds, parameters)
        zero, master = state.t, xp.full(pool.LEARNERS, 1 / pool.LEARNERS, prior.dtype)
        return state._replace(own=_Own(xp.tile(prior[:, None], pool.LEARNERS), master, zero + 1, *[zero] * 5))

    def decay(self, space: Space, losses: Array, parameters: Parameters) -> Mass:
        return losses - losses.min(axis=0)

    def step(self, space: Space, state: State, decay: Mass, parameters: Parameters) -> State:
        xp, t, spread = space.xp, state.t + 1, decay.max(axis=0)
        own = _rescaled(xp, state.own, spread)
        unit = xp.maximum(own.scale, spread / xp.minimum(pool.CLIP, xp.sqrt(t)))
        z = (decay / xp.where(unit > 0, unit, 1))[:, None]
        m = (own.learners * z).sum(axis=0)
        variation = own.variation + (m.max() - m.min()) ** 2

        rates = _RATES.astype(z.dtype) * xp.where(_SETTLES, 1 / xp.sqrt(t), 1)
        shares = xp.where(_SETTLES, float(pool.SETTLING_SHARE) / t, float(pool.TRACKING_SHARE))
        learners = _fixed_share(xp, own.learners, rates * z, shares, space.plain(state.prior)[:, None])
        master_rate = pool.MASTER_RATE / xp.sqrt(variation)
        master = _fixed_share(
            xp, own.master, master_rate * m, float(pool.MASTER_SHARE) / t, 1 / pool.LEARNERS
        )
        own = own._replace(learners=learners, master=master, variation=variation)
        return state._replace(t=t, weights=space.of((learners * master).sum(axis=1)), own=own)


def _fixed_share(xp: Array, weights: Array, exponents: Array, alpha: Array, prior: Array) -> Array:
    y = weights * xp.exp(-exponents)
    return y * ((1 - alpha) / y.sum(axis=0)) + alpha * prior


def _rescaled(xp: Array, own: _Own, spread: Array) -> _Own:
    earlier, last = own.earlier_range, own.last_range
    median = xp.maximum(xp.minimum(earlier, last), xp.minimum(xp.maximum(earlier, last), spread))
    started = own.scale > 0
    averaged = xp.where(started, xp.minimum(own.averaged + 1, pool.MEMORY), 1)
    lowest = xp.maximum(own.scale * float(pool.STEEPEST_FALL), own.largest_scale * float(pool.LOWEST))
    growth = xp.where(started, xp.maximum(median, lowest), 1) / xp.where(started, own.scale, 1)
    scale = xp.where(started, own.scale * growth ** (1 / averaged), median)
    return _Own(*own[:3], last, spread, scale, xp.maximum(own.largest_scale, scale), averaged)
