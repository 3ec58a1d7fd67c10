"""Algorithms as a user writes them, outside the package."""

from typing import NamedTuple

from regretlab import Algorithm, parameter


class NormalHedge(Algorithm):
    """Its scale c solves mean exp(R_+^2 / 2c) = e. The root is x = max(R)^2 / 2c."""

    ignores_shifts = ignores_scale = ignores_order = True

    def init(self, ops, prior):
        return 0 * prior

    def weights(self, ops, regrets):
        ahead = ops.maximum(regrets, 0)
        z, d = (ahead / ops.max(ahead)) ** 2, len(regrets)
        x = ops.root(lambda x: ops.logsumexp(x * z) - ops.log(d) - 1, 1, 2 + ops.log(d))
        return ops.where(ops.max(ahead) > 0, ahead * ops.exp(x * z), 0)

    def update(self, ops, regrets, p, loss):
        return regrets + ops.sum(p * loss) - loss


class MLPoly(Algorithm):
    """With its sums discounted, unless damping is 1."""

    damping = parameter("0 < damping <= 1", default=1)
    ignores_shifts = ignores_order = True

    def init(self, ops, prior):
        return {"R": 0 * prior, "V": 0}

    def weights(self, ops, state):
        return ops.maximum(state["R"], 0) / (1 + state["V"])

    def update(self, ops, state, p, loss):
        r = ops.sum(p * loss) - loss
        return {"R": self.damping * state["R"] + r, "V": self.damping * state["V"] + r * r}


class Totals(NamedTuple):
    losses: object
    gap: object


class AdaHedge(Algorithm):
    ignores_shifts = ignores_scale = ignores_order = True

    def init(self, ops, prior):
        return Totals(0 * prior, 0)

    def weights(self, ops, state):
        behind, eta = state.losses - ops.min(state.losses), ops.log(len(state.losses)) / state.gap
        return ops.where(state.gap > 0, ops.exp(-eta * behind), behind == 0)

    def update(self, ops, state, p, loss):
        eta, excess, total = ops.log(len(p)) / state.gap, loss - ops.min(loss), state.losses + loss
        mix = -ops.log(ops.sum(p * ops.exp(-eta * excess))) / eta
        mix = ops.where(state.gap > 0, mix, ops.min(total) - ops.min(state.losses) - ops.min(loss))
        return Totals(total, state.gap + ops.maximum(ops.sum(p * excess) - mix, 0))


class PlainHedge(Algorithm):
    """Its state is the weights, so they feed back, and can underflow."""

    eta = parameter("eta > 0", unit="1/loss")
    ignores_shifts = ignores_scale = ignores_order = merges_copies = True

    def init(self, ops, prior):
        return prior

    def weights(self, ops, w):
        return w

    def update(self, ops, w, p, loss):
        return p * ops.exp(-self.eta * loss)


class FollowTheLeader(Algorithm):
    def init(self, ops, prior):
        return 0 * prior

    def weights(self, ops, totals):
        return ops.where(totals == ops.min(totals), 1, 0)

    def update(self, ops, totals, p, loss):
        return totals + loss
