"""Fixed Share and ML-Poly as people write them by hand. The benchmark times these beside regretlab."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import mpmath
import numba
import numpy as np
from numba import cuda


def mpmath_loop(losses, eta, alpha):
    """The total loss at 128 bits, not certified."""
    with mpmath.workprec(128):
        experts, eta, alpha = losses.shape[1], mpmath.mpf(eta), mpmath.mpf(alpha)
        p, total, floor, kept = [mpmath.mpf(1) / experts] * experts, 0, alpha / experts, 1 - alpha
        for row in losses.tolist():
            row = [mpmath.mpf(loss) for loss in row]
            total += mpmath.fdot(p, row)
            y = [weight * mpmath.exp(-eta * loss) for weight, loss in zip(p, row, strict=True)]
            scale = kept / mpmath.fsum(y)
            p = [floor + scale * each for each in y]
        return total


def numpy_loop(losses, eta, alpha):
    rounds, experts = losses.shape
    weights, suffered = np.full((rounds + 1, experts), 1 / experts), np.empty(rounds)
    for t, row in enumerate(losses):
        suffered[t] = weights[t] @ row
        y = weights[t] * np.exp(-eta * row)
        weights[t + 1] = alpha / experts + (1 - alpha) / y.sum() * y
    return suffered, weights


@numba.njit
def numba_loop(losses, eta, alpha, suffered, weights):
    """Fills `suffered`, and `weights` unless that has no rows. Returns the total loss."""
    rounds, experts = losses.shape
    p, total = np.full(experts, 1 / experts), 0.0
    for t in range(rounds):
        loss = mass = 0.0
        for j in range(experts):
            if len(weights):
                weights[t, j] = p[j]
            loss += p[j] * losses[t, j]
            p[j] *= math.exp(-eta * losses[t, j])
            mass += p[j]
        scale = (1 - alpha) / mass
        for j in range(experts):
            p[j] = alpha / experts + scale * p[j]
        suffered[t] = loss
        total += loss
    return total


def numba_run(losses, eta, alpha, keep_weights):
    """Leading axes are a batch."""
    series = losses.reshape(-1, *losses.shape[-2:])
    suffered = np.empty(series.shape[:2])
    weights = np.empty(series.shape if keep_weights else (len(series), 0, 0))
    for index, table in enumerate(series):
        numba_loop(table, eta, alpha, suffered[index], weights[index])
    return suffered.reshape(losses.shape[:-1]), weights


def numba_sweep(losses, etas, alphas):
    scratch, nothing = np.empty(len(losses)), np.empty((0, 0))
    return np.array([[numba_loop(losses, eta, alpha, scratch, nothing) for alpha in alphas] for eta in etas])


def _textbook(losses, eta, alpha, keep_weights=False):
    def step(p, row):
        y = p * jnp.exp(-eta * row)
        return alpha / len(p) + (1 - alpha) * y / y.sum(), (p @ row, p if keep_weights else None)

    return jax.lax.scan(step, jnp.full(losses.shape[1], 1 / losses.shape[1]), losses)[1]


@partial(jax.jit, static_argnums=3)
def _scan(losses, eta, alpha, keep_weights):
    run = partial(_textbook, eta=eta, alpha=alpha, keep_weights=keep_weights)
    return (run if losses.ndim == 2 else jax.vmap(run))(losses)


@jax.jit
def _scan_grid(losses, etas, alphas):
    return jax.vmap(lambda eta: jax.vmap(lambda alpha: _textbook(losses, eta, alpha)[0].sum())(alphas))(etas)


def scan_run(losses, eta, alpha, keep_weights):
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, _scan(losses, eta, alpha, keep_weights))


def scan_sweep(losses, etas, alphas):
    with jax.enable_x64(True):
        return np.asarray(_scan_grid(losses, etas, alphas))


def mpmath_ml_poly(losses):
    """The total loss at 128 bits, not certified."""
    with mpmath.workprec(128):
        experts, total = losses.shape[1], 0
        regrets, squares = [mpmath.mpf(0)] * experts, [mpmath.mpf(1)] * experts
        for row in losses.tolist():
            w = [max(regret, 0) / square for regret, square in zip(regrets, squares, strict=True)]
            w = w if any(w) else [1] * experts
            total += (suffered := mpmath.fdot(w, row) / mpmath.fsum(w))
            for j, loss in enumerate(row):
                regrets[j] += (r := suffered - loss)
                squares[j] += r * r
        return total


def _ml_poly_step(xp, state, row):
    regrets, squares = state
    w = xp.maximum(regrets, 0) / squares
    w = xp.where(w.sum() > 0, w, 1)
    suffered = w @ row / w.sum()
    return (regrets + (suffered - row), squares + (suffered - row) ** 2), suffered


def numpy_ml_poly(losses):
    state, total = (np.zeros(losses.shape[1]), np.ones(losses.shape[1])), 0
    for row in losses:
        state, suffered = _ml_poly_step(np, state, row)
        total += suffered
    return total


@jax.jit
def _scan_ml_poly(losses):
    first = jnp.zeros(losses.shape[1]), jnp.ones(losses.shape[1])
    return jax.lax.scan(partial(_ml_poly_step, jnp), first, losses)[1].sum()


def scan_ml_poly(losses):
    with jax.enable_x64(True):
        return float(_scan_ml_poly(losses))


def cuda_sweep(losses, etas, alphas):
    """A plain CUDA kernel with a thread a run."""
    experts = losses.shape[1]
    if experts not in _KERNELS:

        @cuda.jit
        def kernel(losses, etas, alphas, totals):
            run = cuda.grid(1)
            if run < totals.size:
                eta, alpha = etas[run // len(alphas)], alphas[run % len(alphas)]
                p, total = cuda.local.array(experts, numba.float64), 0.0
                for j in range(experts):
                    p[j] = 1 / experts
                for t in range(len(losses)):
                    mass = 0.0
                    for j in range(experts):
                        total += p[j] * losses[t, j]
                        p[j] *= math.exp(-eta * losses[t, j])
                        mass += p[j]
                    for j in range(experts):
                        p[j] = alpha / experts + (1 - alpha) / mass * p[j]
                totals[run] = total

        _KERNELS[experts] = kernel
    totals = np.empty(len(etas) * len(alphas))
    _KERNELS[experts][-(-totals.size // 32), 32](losses, etas, alphas, totals)
    return totals.reshape(len(etas), len(alphas))


_KERNELS = {}


def river_stream(forecasts, outcomes, eta):
    """EWARegressor over models that repeat one feature each."""
    from river import base, ensemble

    class Column(base.Regressor):
        def __init__(self, index):
            self.index = index

        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return x[self.index]

    model = ensemble.EWARegressor([Column(j) for j in range(len(forecasts[0]))], learning_rate=eta)
    for row, outcome in zip(forecasts, outcomes, strict=True):
        prediction = model.predict_one(row)
        model.learn_one(row, outcome)
    return prediction
