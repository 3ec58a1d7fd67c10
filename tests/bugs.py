"""Planted bugs. Most are one stage of a correct Fixed Share, replaced."""

import numpy as np
from implementations import (
    cumulative_hedge,
    in_plain_floats,
    log_domain,
    past_posteriors,
    softmax,
    sparse_share,
    textbook,
    time_varying,
)


def sharing(mix):
    """A wrong shared update, `mix(v, alpha, t)`."""

    def implementation(losses, *, eta, alpha):
        rounds = iter(range(1, len(losses) + 1))
        return in_plain_floats(lambda v: mix(v, alpha, next(rounds)), losses, eta, alpha)

    return implementation


def share(v, alpha):
    return alpha / len(v) + (1 - alpha) * v


def normalised(x):
    return x / x.sum(axis=-1, keepdims=True)


def feeding(change):
    return lambda losses, *, eta, alpha: textbook(change(losses), eta=eta, alpha=alpha)


def reporting(change):
    return lambda losses, *, eta, alpha: change(textbook(losses, eta=eta, alpha=alpha))


def setting(change):
    return lambda losses, *, eta, alpha: textbook(losses, **{"eta": eta, "alpha": alpha} | change(eta, alpha))


def stepping(step):
    """A whole wrong round, `step(p, loss, eta, alpha)`."""

    def implementation(losses, *, eta, alpha):
        rows = [np.full(losses.shape[1], 1 / losses.shape[1])]
        for loss in losses:
            rows.append(step(rows[-1], loss, eta, alpha))
        return np.array(rows)

    return implementation


def lost_for_good(p, loss, eta, alpha):
    return share(softmax(np.log(p) - eta * loss), alpha)


def clipped_exponentials(p, loss, eta, alpha):
    return share(normalised(p * np.clip(np.exp(-eta * loss), 1e-30, 1e30)), alpha)


def zeros_for_ever(p, loss, eta, alpha):
    y = p * np.exp(-eta * loss)
    return share(y / y.sum(), alpha) if y.sum() else y


def shifts_in_place(losses, *, eta, alpha):
    losses -= losses.min(axis=1, keepdims=True)
    return textbook(losses, eta=eta, alpha=alpha)


def caches_by_shape():
    cache = {}
    return lambda losses, *, eta, alpha: cache.setdefault(
        (losses.shape, eta, alpha), textbook(losses, eta=eta, alpha=alpha)
    )


def skips_tied_rounds(losses, *, eta, alpha):
    informative = np.ptp(losses, axis=1) > 0
    rows = textbook(np.vstack([losses[informative], losses[:1]]), eta=eta, alpha=alpha)
    return rows[np.append(0, np.cumsum(informative))]


def restarts_each_chunk(losses, *, eta, alpha):
    return np.vstack(
        [textbook(losses[t : t + 1024], eta=eta, alpha=alpha)[:-1] for t in range(0, len(losses), 1024)]
    )


def floors_logarithms(losses, *, eta):
    rows = [losses[0] * 0]
    for loss in losses:
        logs = rows[-1] - eta * loss
        rows.append(np.maximum(logs - logs.max(), -1000))
    return softmax(np.array(rows))


def divides_by_others(v, alpha, t):
    given = alpha * (len(v) - 1) / len(v)
    return (1 - given) * v + given / (len(v) - 1) * (1 - v)


# The first five rows of the faults seen in other tools, each with the check that must name it.
SEEN_ELSEWHERE = {
    "a weight underflows for good": (stepping(lost_for_good), "recovery"),
    "clipped, unshifted exponentials": (stepping(clipped_exponentials), "agreement"),
    "all weights become 0": (stepping(zeros_for_ever), "simplex"),
    "first weights are all 1": (reporting(lambda rows: np.vstack([rows[0] * 0 + 1, rows[1:]])), "simplex"),
    "weights see their own round": (reporting(lambda rows: rows[1:]), "no-look-ahead"),
}

FIXED_SHARE = {
    **{name: function for name, (function, _) in SEEN_ELSEWHERE.items()},
    "share not divided by d": sharing(lambda v, alpha, t: normalised(alpha + (1 - alpha) * v)),
    "share read as Herbster and Warmuth's": sharing(
        lambda v, alpha, t: share(v, min(1, alpha * len(v) / max(len(v) - 1, 1)))
    ),
    "kept part not reduced": sharing(lambda v, alpha, t: normalised(alpha / len(v) + v)),
    "floor in place of share": sharing(lambda v, alpha, t: normalised(np.maximum(v, alpha / len(v)))),
    "no share in round 1": sharing(lambda v, alpha, t: share(v, alpha * (t > 1))),
    "share lapses every 500 rounds": sharing(lambda v, alpha, t: share(v, alpha * (t % 500 > 0))),
    "share wrong past 64 experts": sharing(
        lambda v, alpha, t: normalised(alpha / min(len(v), 64) + (1 - alpha) * v)
    ),
    "d kept in a byte": sharing(
        lambda v, alpha, t: normalised(alpha / (len(v) % 256 or 1) + (1 - alpha) * v)
    ),
    "wrong only when long and wide": sharing(
        lambda v, alpha, t: share(v, alpha / (1 + (t > 200 and len(v) > 48)))
    ),
    "float32 state": sharing(lambda v, alpha, t: share(v, alpha).astype(np.float32).astype(float)),
    "weights floored at 1e-12": sharing(lambda v, alpha, t: normalised(np.maximum(share(v, alpha), 1e-12))),
    "1e-12 added to the normaliser": sharing(lambda v, alpha, t: share(v / (1 + 1e-12), alpha)),
    "small posteriors pruned": sharing(lambda v, alpha, t: share(normalised(v * (v > 1e-18)), alpha)),
    "divides by d - 1": sharing(divides_by_others),
    "share before the loss update": stepping(
        lambda p, loss, eta, alpha: softmax(np.log(share(p, alpha)) - eta * loss)
    ),
    "share before normalising": stepping(
        lambda p, loss, eta, alpha: normalised(share(p * np.exp(-eta * (loss - loss.min())), alpha))
    ),
    "gains for losses": feeding(lambda losses: -losses),
    "losses clipped to [0, 1]": feeding(lambda losses: np.clip(losses, 0, 1)),
    "negative losses made positive": feeding(abs),
    "losses cast to float32": feeding(lambda losses: losses.astype(np.float32).astype(float)),
    "losses rounded to 9 places": feeding(lambda losses: losses.round(9)),
    "losses scaled by the run's largest": feeding(lambda losses: losses / max(abs(losses).max(), 1)),
    "square tables transposed": feeding(lambda losses: losses.T if len(losses) == len(losses.T) else losses),
    "last expert forgotten past 32": feeding(lambda losses: losses * (np.arange(losses.shape[1]) < 32)),
    "a round late": reporting(lambda rows: np.vstack([rows[:1], rows[:-1]])),
    "one buffer for every row": reporting(lambda rows: rows[[-1] * len(rows)]),
    "output floored at 1e-300": reporting(lambda rows: np.maximum(rows, 1e-300)),
    "last row repeated": reporting(lambda rows: np.vstack([rows[:-1], rows[-2]])),
    "alpha = 0 read as missing": setting(lambda eta, alpha: {"alpha": alpha or 0.01}),
    "alpha floored at 1e-15": setting(lambda eta, alpha: {"alpha": alpha and max(alpha, 1e-15)}),
    "alpha kept below 1": setting(lambda eta, alpha: {"alpha": min(alpha, 1 - 1e-9)}),
    "eta capped at 700": setting(lambda eta, alpha: {"eta": min(eta, 700)}),
    "eta floored at 1e-8": setting(lambda eta, alpha: {"eta": max(eta, 1e-8)}),
    "eta off by one part in 10^9": setting(lambda eta, alpha: {"eta": eta * (1 + 1e-9)}),
    "float32, not declared": lambda losses, **given: log_domain(losses.astype(np.float32), **given),
    "shifts the caller's losses": shifts_in_place,
    "caches by shape": caches_by_shape(),
    "no share in tied rounds": skips_tied_rounds,
    "restarts every 1,024 rounds": restarts_each_chunk,
}

# Each is a function, the algorithm that it claims to be, and what is stated about it.
PLANTED = {
    **{name: (function, "fixed-share", {}) for name, function in FIXED_SHARE.items()},
    "wrong share in declared float32": (
        FIXED_SHARE["kept part not reduced"],
        "fixed-share",
        {"dtype": "float32"},
    ),
    "underflow in declared float32": (stepping(lost_for_good), "fixed-share", {"dtype": "float32"}),
    "log-weights floored at -1000": (floors_logarithms, "hedge", {}),
    "epsilon taken for eta": (lambda losses, *, epsilon: cumulative_hedge(losses, eta=epsilon), "rwm", {}),
    "Euclidean floor": (FIXED_SHARE["floor in place of share"], "projected", {}),
    "gamma ignored": (
        lambda losses, **given: sparse_share(losses, **given | {"gamma": 0}),
        "sparse-share",
        {},
    ),
    "the wrong past": (
        lambda losses, *, eta, alpha: past_posteriors(losses, eta=eta, alpha=alpha),
        "past-posteriors",
        {"past": "decaying"},
    ),
    "share a round early": (
        lambda losses, *, eta, alpha: time_varying(losses, eta=eta, alpha=np.append(alpha[1:], alpha[-1])),
        "time-varying",
        {},
    ),
}
