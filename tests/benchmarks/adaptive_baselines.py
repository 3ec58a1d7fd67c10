"""The adaptive algorithms as scalar Numba loops: float64, stabilised against overflow, and without fastmath.

Each loop keeps unnormalised weights `w`, plays them, and then updates. All start from the uniform prior.
"""

import math

import numpy as np
from numba import njit

inlined = njit(inline="always", error_model="numpy")
loop = njit(error_model="numpy")


@inlined
def play(w, losses, t, suffered, weights):
    """Normalises `w` in place, records round t, and returns the learner's loss."""
    mass = loss = 0.0
    for j in range(len(w)):
        mass += w[j]
        loss += w[j] * losses[t, j]
    if mass == 0:
        w[:] = 1
        mass, loss = len(w), losses[t].sum()
    scale = 1 / mass
    for j in range(len(w)):
        w[j] *= scale
    if len(weights):
        for j in range(len(w)):
            weights[t, j] = w[j]
    suffered[t] = loss * scale
    return loss * scale


@inlined
def least(x):
    found = x[0]
    for j in range(1, len(x)):
        found = min(found, x[j])
    return found


@inlined
def greatest(x):
    found = x[0]
    for j in range(1, len(x)):
        found = max(found, x[j])
    return found


@inlined
def exponentiate(w):
    top = greatest(w)
    for j in range(len(w)):
        w[j] = math.exp(w[j] - top)


@loop
def ftl(losses, suffered, weights):
    rounds, d = losses.shape
    L, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        for j in range(d):
            L[j] += losses[t, j]
        best = least(L)
        for j in range(d):
            w[j] = L[j] == best


@loop
def weighted_majority(losses, suffered, weights, beta):
    rounds, d = losses.shape
    L, w, log_beta = np.zeros(d), np.ones(d), math.log(beta)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        for j in range(d):
            L[j] += losses[t, j]
            w[j] = log_beta * L[j]
        exponentiate(w)


@loop
def halving(losses, suffered, weights):
    rounds, d = losses.shape
    L, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        for j in range(d):
            L[j] += losses[t, j]
            w[j] = L[j] == 0


@loop
def anytime_hedge(losses, suffered, weights, c):
    rounds, d = losses.shape
    L, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        eta = math.sqrt(c * math.log(d) / (t + 2))
        for j in range(d):
            L[j] += losses[t, j]
            w[j] = -eta * L[j]
        exponentiate(w)


@loop
def optimistic_hedge(losses, suffered, weights, eta):
    rounds, d = losses.shape
    L, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        for j in range(d):
            L[j] += losses[t, j]
            w[j] = -eta * (L[j] + losses[t, j])
        exponentiate(w)


@inlined
def mix(L, gap, w):
    """Fills `w` for the rate ln(d)/gap, and returns the cumulative mix loss, as de Rooij et al. do."""
    best, d = least(L), len(L)
    if gap == 0:
        for j in range(d):
            w[j] = L[j] == best
        return best
    eta, mass = math.log(d) / gap, 0.0
    for j in range(d):
        w[j] = math.exp(-eta * (L[j] - best))
        mass += w[j]
    return best - math.log(mass / d) / eta


@inlined
def hedge_round(L, gap, w, losses, t, suffered, weights):
    """Returns the round's mixability gap."""
    before = mix(L, gap, w)
    loss = play(w, losses, t, suffered, weights)
    for j in range(len(L)):
        L[j] += losses[t, j]
    return max(loss - (mix(L, gap, w) - before), 0.0)


@loop
def adahedge(losses, suffered, weights):
    rounds, d = losses.shape
    L, w, gap = np.zeros(d), np.ones(d), 0.0
    for t in range(rounds):
        gap += hedge_round(L, gap, w, losses, t, suffered, weights)


@loop
def flipflop(losses, suffered, weights, phi, alpha):
    rounds, d = losses.shape
    L, w, flip, flop, is_flip = np.zeros(d), np.ones(d), 0.0, 0.0, True
    for t in range(rounds):
        if is_flip:
            flip += hedge_round(L, 0.0, w, losses, t, suffered, weights)
            is_flip = flip <= phi / alpha * flop
        else:
            flop += hedge_round(L, flop, w, losses, t, suffered, weights)
            is_flip = flop > alpha * flip


@loop
def polynomial(losses, suffered, weights, order):
    rounds, d = losses.shape
    R, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            R[j] += loss - losses[t, j]
        top = greatest(R)
        for j in range(d):
            w[j] = (R[j] / top) ** (order - 1) if R[j] > 0 else 0.0


@loop
def regret_matching(losses, suffered, weights):
    rounds, d = losses.shape
    R, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            R[j] += loss - losses[t, j]
            w[j] = max(R[j], 0.0)


@loop
def regret_matching_plus(losses, suffered, weights):
    rounds, d = losses.shape
    P, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            w[j] = P[j] = max(P[j] + (loss - losses[t, j]), 0.0)


@loop
def prod(losses, suffered, weights, eta):
    rounds, d = losses.shape
    logs, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        for j in range(d):
            w[j] = logs[j] = logs[j] + math.log(1 - eta * losses[t, j])
        exponentiate(w)


@loop
def variable_share(losses, suffered, weights, eta, alpha):
    rounds, d = losses.shape
    w, given, log_kept = np.ones(d), np.empty(d), math.log1p(-alpha)
    for t in range(rounds):
        play(w, losses, t, suffered, weights)
        pool = 0.0
        for j in range(d):
            w[j] *= math.exp(-eta * losses[t, j])
            given[j] = w[j] * (1 - math.exp(log_kept * losses[t, j]))
            pool += given[j]
        for j in range(d):
            w[j] += (pool - given[j]) * (1 / (d - 1)) - given[j]


@loop
def ml_prod(losses, suffered, weights, eta):
    rounds, d = losses.shape
    logs, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            w[j] = logs[j] = logs[j] + math.log(1 + eta * (loss - losses[t, j]))
        exponentiate(w)


@loop
def adapt_ml_prod(losses, suffered, weights):
    """The weights add up to about 1, so they need no shift."""
    rounds, d = losses.shape
    log_d, V, w = math.log(d), np.zeros(d), np.ones(d)
    logs, eta = np.full(d, -log_d), np.full(d, min(0.5, math.sqrt(log_d)))
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            V[j] += r * r
            rate = min(0.5, math.sqrt(log_d / (1 + V[j])))
            logs[j] = rate / eta[j] * (logs[j] + math.log(1 + eta[j] * r))
            eta[j], w[j] = rate, rate * math.exp(logs[j])


@loop
def ml_poly(losses, suffered, weights):
    rounds, d = losses.shape
    R, V, w = np.zeros(d), np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            R[j] += r
            V[j] += r * r
            w[j] = max(R[j], 0.0) / (1 + V[j])


@loop
def boa(losses, suffered, weights, eta):
    rounds, d = losses.shape
    logs, w = np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            x = eta * (loss - losses[t, j])
            w[j] = logs[j] = logs[j] + (x - x * x)
        exponentiate(w)


@loop
def adaptive_boa(losses, suffered, weights):
    rounds, d = losses.shape
    g, R, V, eta, w = math.log(d), np.zeros(d), np.zeros(d), np.full(d, 0.5), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            R[j] += r - eta[j] * r * r
            V[j] += r * r
            eta[j] = math.sqrt(g / max(V[j], 4 * g))
            w[j] = eta[j] * R[j]
        exponentiate(w)
        for j in range(d):
            w[j] *= eta[j]


_NODES, _MASSES = np.polynomial.legendre.leggauss(12)


@inlined
def erfcx(x):
    """exp(x^2) erfc(x) for x >= 0."""
    if x < 25:
        return math.exp(x * x) * math.erfc(x)
    y = 1 / (2 * x * x)
    return (1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y * (1 - 9 * y))))) / (x * math.sqrt(math.pi))


@inlined
def xi(R, V):
    """As a factor and an exponent."""
    if V <= 4 and abs(R) <= 8:
        total = 0.0
        for i in range(len(_NODES)):
            eta = (_NODES[i] + 1) / 4
            total += _MASSES[i] * math.exp(eta * (R - eta * V))
        return total / 4, 0.0
    root = math.sqrt(V)
    scale, end = math.sqrt(math.pi) / (2 * root), R / 2 - V / 4
    if 0 < R < V:
        a = R / (2 * root)
        return scale * (math.erf(a) + math.erf(root / 2 - a)), a * a
    a = (R - V if R > 0 else -R) / (2 * root)
    far = math.exp(-abs(end)) * erfcx(a + root / 2) if abs(end) < 40 else 0.0
    return scale * (erfcx(a) - far), max(end, 0.0)


@loop
def squint(losses, suffered, weights):
    """The potential keeps every exponent small, so they need no shift."""
    rounds, d = losses.shape
    R, V, w = np.zeros(d), np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            R[j] += r
            V[j] += r * r
            factor, exponent = xi(R[j], V[j])
            w[j] = factor * math.exp(exponent) if exponent else factor


@loop
def normalhedge(losses, suffered, weights):
    """Newton's method for x = max(R)^2/(2c), from the last round's root."""
    rounds, d = losses.shape
    R, w, x = np.zeros(d), np.ones(d), 1 + math.log(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            R[j] += loss - losses[t, j]
        top = greatest(R)
        while top > 0:
            total = slope = 0.0
            for j in range(d):
                z = max(R[j], 0.0) / top
                term = math.exp(x * z * z) if z else 1.0
                total, slope, w[j] = total + term, slope + z * z * term, z * term
            step = (math.log(total / d) - 1) * total / slope
            x -= step
            if abs(step) < 1e-13:
                break


@loop
def adanormalhedge(losses, suffered, weights):
    """The potential keeps every exponent small, so they need no shift."""
    rounds, d = losses.shape
    R, A, w = np.zeros(d), np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            R[j] += r
            A[j] += abs(r)
            w[j] = 0.0
            if R[j] > -1:
                scale = 1 / (3 * (A[j] + 1))
                w[j] = math.exp((R[j] + 1) ** 2 * scale) - math.exp(max(R[j] - 1, 0.0) ** 2 * scale)


@loop
def coin_betting(losses, suffered, weights, horizon):
    """A wealth stays between a power of T and d, so it needs no logarithm."""
    rounds, d = losses.shape
    W, G, w = np.ones(d), np.zeros(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        scale = 1 / (t + 1 + horizon / 2)
        for j in range(d):
            r = loss - losses[t, j]
            g = r if G[j] > 0 else max(r, 0.0)
            W[j] += W[j] * G[j] * scale * g
            G[j] += g
            w[j] = max(W[j] * G[j], 0.0)


@loop
def opera_mlpol(losses, suffered, weights):
    rounds, d = losses.shape
    R, V, w, peak = np.zeros(d), np.zeros(d), np.ones(d), 0.0
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            R[j] += r
            V[j] += r * r
            peak = max(peak, r * r)
        for j in range(d):
            w[j] = max(R[j], 0.0) / (V[j] + peak) if peak else 0.0


@loop
def opera_mlprod(losses, suffered, weights):
    rounds, d = losses.shape
    log_d, G, V, E, eta, w = math.log(d), np.zeros(d), np.zeros(d), np.zeros(d), np.ones(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            V[j] += r * r
            E[j] = max(E[j], abs(r))
            rate = min(0.5 / E[j], math.sqrt(log_d / (1 + V[j])))
            w[j] = G[j] = rate / eta[j] * G[j] + math.log(1 + rate * r)
            eta[j] = rate
        exponentiate(w)
        for j in range(d):
            w[j] *= eta[j]


@loop
def opera_boa(losses, suffered, weights):
    """For losses on which no expert has a regret of exactly 0 in the first round."""
    rounds, d = losses.shape
    G, V, eta, w = np.zeros(d), np.zeros(d), np.empty(d), np.ones(d)
    for t in range(rounds):
        loss = play(w, losses, t, suffered, weights)
        for j in range(d):
            r = loss - losses[t, j]
            V[j] += r * r
            eta[j] = 1 / math.sqrt(2.2 * V[j])
            G[j] += r - eta[j] * r * r
            w[j] = eta[j] * G[j]
        exponentiate(w)
        for j in range(d):
            w[j] *= eta[j]


# By name, each loop and the parameters that it is timed with.
LOOPS = {
    function.__name__.replace("_", "-"): (function, parameters)
    for function, parameters in (
        (ftl, {}),
        (weighted_majority, {"beta": 0.875}),
        (halving, {}),
        (anytime_hedge, {"c": 8.0}),
        (optimistic_hedge, {"eta": 0.125}),
        (adahedge, {}),
        (flipflop, {"phi": 2.37, "alpha": 1.243}),
        (polynomial, {"order": 9.25}),
        (regret_matching, {}),
        (regret_matching_plus, {}),
        (prod, {"eta": 0.125}),
        (variable_share, {"eta": 0.5, "alpha": 0.01}),
        (ml_prod, {"eta": 0.125}),
        (adapt_ml_prod, {}),
        (ml_poly, {}),
        (boa, {"eta": 0.125}),
        (adaptive_boa, {}),
        (squint, {}),
        (normalhedge, {}),
        (adanormalhedge, {}),
        (coin_betting, {"horizon": 100_000}),
        (opera_mlpol, {}),
        (opera_mlprod, {}),
        (opera_boa, {}),
    )
}


def numba_run(name, losses, keep_weights):
    """The learner's losses, and the weights that it played."""
    function, parameters = LOOPS[name]
    suffered, weights = np.empty(len(losses)), np.empty(losses.shape if keep_weights else (0, 0))
    function(losses, suffered, weights, *parameters.values())
    return suffered, weights
