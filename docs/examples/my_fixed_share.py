"""Two versions of Fixed Share to try `regretlab verify --implementation` on."""

import numpy as np


def in_logarithms(losses, *, eta, alpha):
    d = losses.shape[1]
    rows = [np.full(d, -np.log(d))]
    for loss in losses:
        v = rows[-1] - eta * loss
        v -= np.logaddexp.reduce(v)
        rows.append(np.logaddexp(np.log1p(-alpha) + v, np.log(alpha / d)))
    return np.exp(rows)


def as_printed(losses, *, eta, alpha):
    """Right on paper, but its exponentials underflow."""
    d = losses.shape[1]
    rows = [np.full(d, 1 / d)]
    for loss in losses:
        v = rows[-1] * np.exp(-eta * loss)
        rows.append(alpha / d + (1 - alpha) * v / v.sum())
    return np.array(rows)
