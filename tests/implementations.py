"""Correct implementations, written in different ways, on which `verify.check` must raise no alarm."""

import math

import numpy as np


def softmax(logs):
    scaled = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return scaled / scaled.sum(axis=-1, keepdims=True)


def cumulative_hedge(losses, *, eta):
    return softmax(-eta * np.vstack([losses[:1] * 0, np.cumsum(losses, axis=0)]))


def in_plain_floats(mix, losses, eta, alpha):
    """Sharing keeps plain floats from underflow, so only alpha = 0 needs another way."""
    if alpha == 0:
        return cumulative_hedge(losses, eta=eta)
    rows = [np.full(losses.shape[1], 1 / losses.shape[1], losses.dtype)]
    for loss in losses:
        y = rows[-1] * np.exp(-eta * (loss - loss.min()))
        rows.append(mix(y / y.sum()))
    return np.array(rows)


def textbook(losses, *, eta, alpha):
    return in_plain_floats(lambda v: alpha / len(v) + (1 - alpha) * v, losses, eta, alpha)


def interpolating(losses, *, eta, alpha):
    return in_plain_floats(lambda v: v + alpha * (1 / len(v) - v), losses, eta, alpha)[:-1]


def transition_matrix(losses, *, eta, alpha):
    d = losses.shape[1]
    matrix = (1 - alpha) * np.eye(d) + alpha / d
    return in_plain_floats(lambda v: matrix @ v, losses, eta, alpha)


def herbster_warmuth(losses, *, eta, alpha):
    d = losses.shape[1]
    share = alpha * (d - 1) / d
    return in_plain_floats(lambda v: (1 - share) * v + share * (1 - v) / max(d - 1, 1), losses, eta, alpha)


def log_domain(losses, *, eta, alpha):
    d, kind = losses.shape[1], losses.dtype.type
    rows = [np.full(d, -math.log(d), kind)]
    for loss in losses:
        logs = rows[-1] - eta * loss
        logs -= np.logaddexp.reduce(logs)
        rows.append(np.logaddexp(logs + np.log1p(kind(-alpha)), np.log(kind(alpha / d))))
    return np.exp(rows)


def unnormalised_logs(losses, *, eta, alpha):
    rows = [losses[0] * 0]
    for loss in losses[:-1]:
        logs, share = rows[-1] - eta * loss, losses.dtype.type(alpha)
        rows.append(
            np.logaddexp(logs + np.log1p(-share), np.logaddexp.reduce(logs) + np.log(share / len(loss)))
        )
    return softmax(np.array(rows))


def pure_python(losses, eta, alpha):
    d = len(losses[0])
    logs, rows = [0.0] * d, [[1 / d] * d]
    for loss in losses.tolist():
        logs = [each - eta * cell for each, cell in zip(logs, loss, strict=True)]
        top = max(logs)
        masses = [math.exp(each - top) for each in logs]
        total = sum(masses)
        rows.append([alpha / d + (1 - alpha) * mass / total for mass in masses])
        logs = [math.log(weight) for weight in rows[-1]] if alpha else logs
    return rows


def jax_scan(losses, *, eta, alpha):
    import jax
    import jax.numpy as jnp

    def step(logs, loss):
        posterior = jax.nn.log_softmax(logs - eta * loss)
        return jnp.logaddexp(posterior + jnp.log1p(-alpha), jnp.log(alpha / len(loss))), jax.nn.softmax(logs)

    with jax.enable_x64(losses.dtype == np.float64):
        return np.asarray(jax.lax.scan(step, jnp.zeros(losses.shape[1]), jnp.asarray(losses))[1])


def powers_rwm(losses, *, epsilon):
    spent = np.vstack([losses[:1] * 0, np.cumsum(losses, axis=0)])
    masses = (1 - epsilon) ** (spent - spent.min(axis=1, keepdims=True))
    return masses / masses.sum(axis=1, keepdims=True)


def linear_rwm(losses, *, epsilon):
    return cumulative_hedge(-np.log(1 - epsilon * losses), eta=1)


def projected(losses, *, eta, alpha):
    def project(v):
        floor, descending = alpha / len(v), np.sort(v)[::-1]
        scale = np.min((1 - floor * np.arange(len(v) - 1, -1, -1)) / np.cumsum(descending))
        return np.maximum(floor, scale * v)

    return in_plain_floats(project, losses, eta, alpha)


def sparse_share(losses, *, eta, alpha, gamma):
    w = np.full(losses.shape[1], 1 / losses.shape[1], losses.dtype)

    def mix(v):
        w[:] = np.maximum(w * math.exp(-gamma), v)
        return (1 - alpha) * v + alpha * w / w.sum()

    return in_plain_floats(mix, losses, eta, alpha)


def past_posteriors(losses, *, eta, alpha, past="uniform"):
    earlier = np.full((len(losses) + 1, losses.shape[1]), 1 / losses.shape[1], losses.dtype)
    rounds = iter(range(1, len(earlier)))

    def mix(v):
        t = next(rounds)
        earlier[t], shares = v, np.ones(t) if past == "uniform" else 1 / np.arange(t, 0, -1)
        return (1 - alpha) * v + alpha * (shares @ earlier[:t]) / shares.sum()

    return in_plain_floats(mix, losses, eta, alpha)


def time_varying(losses, *, eta, alpha):
    rows = [np.full(losses.shape[1], 1 / losses.shape[1], losses.dtype)]
    for t, loss in enumerate(losses):
        y = rows[-1] ** (eta[t] / eta[max(t - 1, 0)]) * np.exp(-eta[t] * (loss - loss.min()))
        rows.append(alpha[t] / len(y) + (1 - alpha[t]) * y / y.sum())
    return rows


def auto_by_fast(losses):
    from regretlab import fast
    from regretlab.reference.algorithms import built_in

    return fast.run(built_in("auto")(), losses).weights


FLOAT32 = {"dtype": "float32"}
FIXED_SHARES = [textbook, interpolating, transition_matrix, herbster_warmuth, log_domain, unnormalised_logs]
# Each is a function, the algorithm that it implements, and what is stated about it.
CORRECT = [
    *((function, "fixed-share", {}) for function in [*FIXED_SHARES, pure_python]),
    *((function, "fixed-share", FLOAT32) for function in (textbook, log_domain, unnormalised_logs)),
    (cumulative_hedge, "hedge", {}),
    (cumulative_hedge, "hedge", FLOAT32),
    (powers_rwm, "rwm", {}),
    (linear_rwm, "rwm", {"linear": True}),
    (projected, "projected", {}),
    (sparse_share, "sparse-share", {}),
    (past_posteriors, "past-posteriors", {}),
    (past_posteriors, "past-posteriors", {"past": "decaying"}),
    (time_varying, "time-varying", {}),
]
# These compile for each shape, which takes the whole of the default time.
CORRECT_BUT_SLOW = [
    (jax_scan, "fixed-share", {}),
    (jax_scan, "fixed-share", FLOAT32),
    (auto_by_fast, "auto", {}),
]
