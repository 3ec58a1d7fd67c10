"""What cannot be a forecast of the outcome: a whole column, or one wild cell. docs/file-formats.md has the rules."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.counters import are_whole

# Fewer outcomes say little about their own range, or about an expert's usual error.
FEWEST_ROWS = 5
_OFF_SCALE = 3
# A wild cell is outside the range by this many usual errors, and this many times as far as any other of its column.
_USUAL_ERRORS, _GAP = 20, 5
# It has the wrong sign too, or is this many times the end of the range.
_WILD_FACTOR = 4


def stray_columns(cells: Array, outcomes: Array, *, are_strict: bool = False) -> list[int]:
    """Those that keep far from the outcomes, while another column moves among them.

    In a few rows only whole numbers count as far, unless the rules `are_strict`.
    """
    known = ~np.isnan(outcomes)
    if not np.any(outcomes[known]):
        return []
    low, high, is_short = outcomes[known].min(), outcomes[known].max(), known.sum() < FEWEST_ROWS
    stray, has_forecast = [], False
    for column, whole_column in enumerate(cells.T):
        rows = known & ~np.isnan(whole_column)
        values = whole_column[rows]
        if not len(values):
            continue
        edges = values.clip(low, high)
        gaps = abs(values - edges)
        is_far = (gaps > (_OFF_SCALE - 1) * np.minimum(abs(values), abs(edges))) & (edges != 0)
        # A quantile may well lie beyond the outcomes, and 0 is a usual benchmark.
        is_far &= np.where(
            (abs(values) < abs(edges)) & (values * edges >= 0), values.any(), gaps > 2 * (high - low)
        )
        if (
            not is_short
            and high > low
            and are_whole(values)
            and values.any()
            and not moves_with(values, outcomes[rows])
        ):
            is_far |= gaps > high - low
        if is_far.mean() >= 0.9 and (
            are_strict or len(values) >= FEWEST_ROWS or are_whole(values.clip(-1e9 - 0.5, 1e9 + 0.5))
        ):
            stray.append(column)
        else:
            has_forecast |= are_strict or (not are_whole(values) if is_short else np.ptp(values) > 0)
    return stray if has_forecast else []


def moves_with(values: Array, outcomes: Array) -> bool:
    with np.errstate(all="ignore"):
        return len(values) > 1 and bool(np.corrcoef(values, outcomes)[0, 1] > 0.5)


def wild_cells(cells: Array, truths: Array) -> Iterator[tuple[int, int]]:
    """The row and column of each cell that is far outside the range of `truths`, as nothing else in its column is.

    A row with no truth yet has its least extreme cell in that place, unless that is its only number.
    """
    known = ~np.isnan(truths)
    with np.errstate(all="ignore"):
        if not known.all():
            middle = np.median(truths[known]) if known.any() else 0
            nearest = np.nan_to_num(abs(cells - middle), nan=np.inf).argmin(axis=1)
            has_two = (np.fmax.reduce(cells, axis=1) > np.fmin.reduce(cells, axis=1)) | (
                known.sum() < FEWEST_ROWS
            )
            truths = np.where(known | ~has_two, truths, cells[np.arange(len(cells)), nearest])
        low, high = np.fmin.reduce(truths), np.fmax.reduce(truths)
        suspects = (cells < min(0, _WILD_FACTOR * low)) | (cells > max(0, _WILD_FACTOR * high))
        if (
            not suspects.any() or not (low or high) or not np.any((cells < 0) | (cells > 1))
        ):  # as probabilities
            return
        errors = abs(cells - truths[:, None])
        pooled = _usual(errors[~suspects])
        for column in np.flatnonzero(suspects.any(axis=0)).tolist():
            values, own = cells[:, column], errors[:, column]
            own = own[~suspects[:, column]] if np.sum(own[~suspects[:, column]] > 0) >= FEWEST_ROWS else own
            gaps = np.nan_to_num(abs(values - values.clip(low, high)))
            usual = (
                max(pooled, _usual(own))
                if np.sum(own > 0) >= FEWEST_ROWS
                else max(pooled, abs(low) / 4, abs(high) / 4, 1)
            )
            is_candidate = suspects[:, column] & (gaps > _USUAL_ERRORS * usual)
            ladder = np.append(gaps[~is_candidate].max(initial=0), np.sort(gaps[is_candidate]))
            for least in ladder[1:][ladder[1:] > _GAP * ladder[:-1]][:1]:
                yield from ((row, column) for row in np.flatnonzero(gaps >= least).tolist())


def _usual(errors: Array) -> float:
    made = np.sort(errors[errors > 0])
    return float(made[(len(made) - 1) // 2]) if len(made) else 0.0


def wild_outcomes(cells: Array, outcomes: Array) -> list[int]:
    """The rows whose outcome is as far from all forecasts."""
    nearest = np.fmin(np.fmax(outcomes, np.fmin.reduce(cells, axis=1)), np.fmax.reduce(cells, axis=1))
    return [row for row, _ in wild_cells(outcomes[:, None], nearest)]


def require_tame(cells: Array, outcomes: Array, names: Sequence[str], rows: Any, remedy: str) -> None:
    """Rows whose number is 0 only help to judge the others."""
    truths = outcomes.copy()
    # An expert may well repeat a spike, but an outcome of -999 is no reason to believe a forecast of it.
    truths[[row for row in wild_outcomes(cells, outcomes) if outcomes[row] < 0]] = np.nan
    for row, column in sorted(cell for cell in wild_cells(cells, truths) if rows[cell[0]])[:1]:
        raise InputError(
            f"row {rows[row]}, column {names[column]!r}: {cells[row, column]:.10g} is far outside the outcomes and "
            f"this expert's other forecasts, and would spoil the predictions; {remedy}"
        )
