"""Users' arrays and frames as floats, checked once."""

from typing import Any

import numpy as np

from regretlab.fast.engine.weight_spaces import Array
from regretlab.reference.errors import InputError
from regretlab.reference.problems import shapes
from regretlab.reference.problems.table import Table
from regretlab.reference.protocol.algorithm import Algorithm


def as_floats(data: Any) -> tuple[Array, tuple[str, ...]]:
    """Cells of shape (..., rounds, experts) with NaN where missing, and the experts' names."""
    if isinstance(data, Table):
        return data.floats(), data.names
    cells, names = shapes.cells_and_names(data)
    shapes.require_rounds_and_experts(cells.shape[-2:])
    names = names or shapes.default_names(cells.shape[-1])
    if cells.dtype.kind in "biuf" or _all_floats(cells):
        return np.asarray(cells, np.float64), names
    # The exact reader takes fractions and text, and says which cell is wrong.
    return Table.of(cells.reshape(-1, len(names)), names).floats().reshape(cells.shape), names


def _all_floats(cells: Array) -> bool:
    return all(
        isinstance(cell, float | None) or (isinstance(cell, int) and abs(cell) < 2**63) for cell in cells.flat
    )


def as_outcomes(data: Any, shape: tuple[int, ...]) -> Array:
    """One outcome for each row of forecasts."""
    cells = shapes.one_column(data) if len(shape) == 1 else shapes.cells_and_names(data)[0][..., None]
    if cells.shape[:-1] != shape:
        raise InputError(f"the forecasts need outcomes of shape {shape}, not {cells.shape[:-1]}")
    outcomes = as_floats(cells)[0]
    require_finite(outcomes, ("outcome",))
    return outcomes[..., 0]


def require_finite(cells: Array, names: tuple[str, ...]) -> None:
    infinite = np.isinf(cells)
    if infinite.any():
        *series, row, column = np.argwhere(infinite)[0].tolist()
        where = f"series {tuple(series)}, " if series else ""
        raise InputError(f"{where}row {row + 1}, column {names[column]!r}: the cell is infinite")


def prior_of(algorithm: Algorithm, experts: int, dtype: Any) -> Array:
    if algorithm.is_uniform and not algorithm.prior:
        return np.full(experts, 1 / experts, dtype)
    prior = np.array(algorithm.first_weights(experts), dtype)
    if prior.min() < np.finfo(dtype).tiny:
        raise InputError(f"a weight of the prior is below the range of {np.dtype(dtype).name}")
    return prior
