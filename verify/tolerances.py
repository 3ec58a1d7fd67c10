"""How far floats may be from the reference. docs/certified.md derives it."""

import math
from typing import Any

import numpy as np

ROUNDINGS_A_STEP = 16


def tolerance(rounds: int, eta: float, dtype: Any = np.float64, loss_range: float = 1.0) -> float:
    """The relative error allowed in a weight after this many rounds.

    A step rounds a few numbers of size 1 + eta S, and the logarithm of a weight. Errors add up over the
    rounds and do not grow, because neither the loss update nor sharing spreads ratios of weights.
    """
    floats = np.finfo(dtype)
    exponent = float(eta) * float(loss_range)
    deepest_logarithm = min(exponent * rounds, -math.log(floats.tiny))
    return float(floats.eps) * (rounds + 1) * (ROUNDINGS_A_STEP * (1 + exponent) + deepest_logarithm)
