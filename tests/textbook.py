"""The algorithms and bounds as the sources state them, in 60-digit mpmath. Nothing here comes from regretlab."""

from fractions import Fraction
from itertools import pairwise, product
from typing import NamedTuple

import textbook_adaptive
import textbook_auto
from hypothesis import strategies as st
from textbook_adaptive import mp

ln, exp = mp.log, mp.exp


def real(value):
    value = Fraction(value) if isinstance(value, str | float) else value
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction | int) else value


def dot(first, second):
    return sum(real(a) * real(b) for a, b in zip(first, second, strict=True))


def normalised(values):
    return [value / sum(values) for value in values]


def tables(rounds=(1, 5), experts=(1, 3), cell=None):
    cell = st.integers(0, 8).map(lambda eighths: Fraction(eighths, 8)) if cell is None else cell
    row = st.integers(*experts).map(lambda d: st.lists(cell, min_size=d, max_size=d))
    return row.flatmap(lambda rows: st.lists(rows, min_size=rounds[0], max_size=rounds[1]))


def project(v, floors):
    """By bisection on the normalising constant."""
    low, high = mp.mpf(0), mp.mpf(1)
    for _ in range(220):
        middle = (low + high) / 2
        too_much = sum(max(floor, middle * x) for x, floor in zip(v, floors, strict=True)) > 1
        low, high = (low, middle) if too_much else (middle, high)
    return [max(floor, low * x) for x, floor in zip(v, floors, strict=True)]


def past_shares(t, alpha, past):
    """beta_t(s) for s = 1..t."""
    return [
        alpha * share
        for share in normalised([mp.mpf(1) / (t - s if past == "decaying" else 1) for s in range(1, t)])
    ] + [1 - alpha]


def run(name, losses, eta, alpha=0, gamma=0, past="uniform", prior=None):
    """p_1..p_{T+1}, v_1..v_{T+1} and Z_1..Z_{T+1}. For time-varying, eta and alpha are lists."""
    d, rounds = len(losses[0]), len(losses)
    etas, alphas = ([*map(real, x)] if isinstance(x, list) else [real(x)] * rounds for x in (eta, alpha))
    prior = normalised([real(mass) for mass in prior or [1] * d])
    ps, vs, w, sums = [prior], [prior], prior, [mp.mpf(1)]
    for t, row in enumerate(losses):
        eta, alpha, power = etas[t], alphas[t], etas[t] / etas[max(t - 1, 0)]
        v = normalised([p**power * exp(-eta * real(loss)) for p, loss in zip(ps[-1], row, strict=True)])
        vs.append(v)
        w = [max(exp(-real(gamma)) * old, new) for old, new in zip(w, v, strict=True)]
        sums.append(sum(w))
        if name == "projected":
            ps.append(project(v, [alpha * mass for mass in prior]))
        elif name == "past-posteriors":
            ps.append([dot(past_shares(t + 2, alpha, past), column) for column in zip(*vs, strict=True)])
        else:
            target = normalised(w) if name == "sparse-share" else prior
            ps.append([(1 - alpha) * x + alpha * shared for x, shared in zip(v, target, strict=True)])
    return ps, vs, sums


def regret(ps, losses, u):
    return sum(
        real(sum(mass)) * dot(p, row) - dot(mass, row) for p, row, mass in zip(ps, losses, u, strict=False)
    )


def entering(u):
    return [sum(max(b - a, 0) for a, b in zip(before, now, strict=True)) for before, now in pairwise(u)]


def totals(u, losses):
    u1, m, U = sum(u[0]), sum(entering(u)), sum(map(sum, u))
    L = sum(
        a * Fraction(b) for mass, row in zip(u, losses, strict=True) for a, b in zip(mass, row, strict=True)
    )
    return [*map(real, (u1, m, U - u1 - m, U, L, sum(map(max, zip(*u, strict=True)))))]


def times_log(coefficient, top, bottom):
    """0 * inf = 0."""
    return 0 if coefficient == 0 else mp.inf if bottom == 0 else coefficient * ln(top / bottom)


def bound(claim, u, losses, eta, alpha=0, gamma=0, past="uniform", Z=None, d=None):
    rounds, d = len(losses), real(d or len(losses[0]))
    u1, m, K, U, L, n = totals(u, losses)
    if claim == "theorem-4":
        etas, alphas, norms = [*map(real, eta)], [*map(real, alpha)], [real(sum(mass)) for mass in u]
        total = ln(d) * u1 / etas[0] + norms[0] * etas[0] / 8
        for t, D in enumerate(map(real, entering(u)), 1):
            before, share = etas[t - 1], alphas[t - 1]
            total += norms[t] * (ln(d) * (1 / etas[t] - 1 / before) + before / 8)
            total += (D * ln(d / share) + (norms[t] - D) * ln(1 / (1 - share + share / d))) / before
        return total
    eta, alpha = real(eta), real(alpha)
    start, kept = u1 * ln(d) + times_log(m, d, alpha), times_log(K, 1, 1 - alpha)
    if claim == "past-posteriors":
        returns = 0
        for t, j in product(range(2, rounds + 1), range(len(u[0]))):
            for s, share in enumerate(past_shares(t, alpha, past), 1):
                top = u[t - 1][j] if s == 1 else min(u[t - 1][j], u[s - 2][j])
                returns += times_log(
                    real(max(top - max((u[r - 1][j] for r in range(s, t)), default=0), 0)), 1, share
                )
        return (n * ln(d) + returns) / eta + eta * U / 8
    return {
        "theorem-1": lambda: start / eta + (eta / 8 + alpha) * U,
        "theorem-2": lambda: (start + kept) / eta + eta * U / 8,
        "theorem-2-sharp": lambda: (start + times_log(K, 1, 1 - alpha + alpha / d)) / eta + eta * U / 8,
        "corollary-3-linear": lambda: (eta * L + start + kept) / (1 - exp(-eta)) - L,
        "theorem-3": lambda: (
            (n * ln(d) + n * rounds * real(gamma) + times_log(m, Z, alpha) + kept) / eta + eta * U / 8
        ),
    }[claim]()


def on_off_comparators(rounds, experts):
    for j, pattern in product(range(experts), product((0, 1), repeat=rounds)):
        if any(pattern):
            yield j, [[on * (i == j) for i in range(experts)] for on in pattern]


def intervals(rounds, experts):
    return [
        (j, first, last) for j in range(experts) for first in range(rounds) for last in range(first, rounds)
    ]


def entropy(x):
    return -sum(y * ln(y) for y in (x, 1 - x) if y)


def rwm(losses, epsilon, linear=False, prior=None):
    """p_1..p_{T+1}, from the weights w_i themselves."""
    weights = [[real(mass) for mass in prior or [1] * len(losses[0])]]
    for row in losses:
        factors = [1 - real(epsilon) * real(x) if linear else (1 - real(epsilon)) ** real(x) for x in row]
        weights.append([w * factor for w, factor in zip(weights[-1], factors, strict=True)])
    return list(map(normalised, weights))


class Layer(NamedTuple):
    """One round of one Fixed Share learner inside share-pool."""

    weights: list
    losses: list
    rate: object
    share: object
    prior: list

    @property
    def pre_weights(self):
        return normalised([w * exp(-self.rate * z) for w, z in zip(self.weights, self.losses, strict=True)])

    @property
    def following(self):
        return [
            (1 - self.share) * v + self.share * mass
            for v, mass in zip(self.pre_weights, self.prior, strict=True)
        ]


def share_pool(losses, prior=None):
    """p_1..p_{T+1}; and by round the unit u_t, the master, and the learner with rate 1/sqrt(t).

    This follows the listing in docs/forecasts.md line by line.
    """
    prior = normalised([real(mass) for mass in prior or [1] * len(losses[0])])
    W, q, V = [prior] * 7, normalised([mp.mpf(1)] * 7), 1
    s, largest, n, ranges, ps, rounds = 0, 0, 0, [0, 0], [prior], []
    for t, row in enumerate(losses, 1):
        excess = [real(Fraction(x) - Fraction(min(row))) for x in row]
        ranges.append(max(excess))
        median = sorted(ranges[-3:])[1]
        n = n + 1 if s else 1
        w = mp.mpf(1) / min(n, 10)
        s = s ** (1 - w) * max(median, s / 1000, largest / 10**30) ** w if s else median
        largest = max(largest, s)
        u = max(s, ranges[-1] / min(5, mp.sqrt(t)))
        z = [x / u if u else x for x in excess]
        m = [dot(each, z) for each in W]
        V += (max(m) - min(m)) ** 2
        settings = [(real(c) / mp.sqrt(t), real("1/10000") / t) for c in ("1/2", 1, 2, 4)]
        settings += [(real(c), real("1/100")) for c in ("1/8", "1/4", "1/2")]
        learners = [Layer(each, z, *setting, prior) for each, setting in zip(W, settings, strict=True)]
        master = Layer(q, m, 3 / mp.sqrt(V), real("1/100") / t, [mp.mpf(1) / 7] * 7)
        W, q = [each.following for each in learners], master.following
        ps.append([dot(q, column) for column in zip(*W, strict=True)])
        rounds.append((u or mp.mpf(1), master, learners[1]))
    return ps, rounds


def share_pool_bound(rounds, path):
    """The inequality of docs/forecasts.md, once for the master and once for the learner."""
    total = 0
    for place in (1, 2):
        before = 0
        for t, (record, expert) in enumerate(zip(rounds, path, strict=True)):
            c, layer = record[0], record[place]
            a, spread = c / layer.rate, max(layer.losses) - min(layer.losses)
            b = a if t == 0 or expert != path[t - 1] else max(a - before, 0)
            mass = layer.prior[expert if place == 2 else 0]
            total += -b * ln(mass * layer.share) - a * ln(1 - layer.share) + c * layer.rate * spread**2 / 8
            before = a
    return total


# p_1..p_{T+1} for each algorithm, from the losses and its arguments.
ORACLES = {
    "auto": lambda losses, **given: textbook_auto.run(losses, **given).weights,
    "share-pool": lambda losses, **given: share_pool(losses, **given)[0],
    "rwm": rwm,
    **textbook_adaptive.ORACLES,
    **{
        name: lambda losses, name=name, **given: run(name, losses, **given)[0]
        for name in ("hedge", "fixed-share", "projected", "sparse-share", "past-posteriors", "time-varying")
    },
}
