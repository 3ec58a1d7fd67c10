"""Runs and sweeps on tables of losses."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from regretlab.fast.combining import Run, combine
from regretlab.fast.spaces import Array
from regretlab.reference.algorithms.base import Algorithm


def run(
    algorithm: Algorithm,
    losses: Any,
    *,
    keep_weights: bool = True,
    blocks: Any = None,
    dtype: Any = np.float64,
) -> Run:
    """Run on a table of losses. Leading axes are a batch, and NaN is a sleeping expert."""
    return combine(algorithm, losses, loss=None, blocks=blocks, keep_weights=keep_weights, dtype=dtype)


@dataclass(frozen=True)
class Sweep:
    """`total_loss` has an axis for each parameter that was given as a list, in the order given."""

    parameters: dict[str, Array]
    total_loss: Array


def sweep(
    family: Any,
    losses: Any,
    *,
    outcomes: Any = None,
    loss: Any = None,
    gradient: bool | None = None,
    blocks: Any = None,
    **parameters: Any,
) -> Sweep:
    """The total loss at every combination of the listed parameter values."""
    axes = {name: value for name, value in parameters.items() if name != "prior" and np.ndim(value)}
    build = family.given if hasattr(family, "given") else family
    totals = [
        combine(
            build(**parameters | dict(zip(axes, values, strict=True))),
            losses,
            outcomes,
            loss=loss,
            gradient=gradient,
            blocks=blocks,
            keep_weights=False,
        ).total_loss
        for values in product(*axes.values())
    ]
    return Sweep(
        {name: np.array(value, float) for name, value in axes.items()},
        np.reshape(totals, [len(v) for v in axes.values()]),
    )
