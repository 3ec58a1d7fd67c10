"""Telling a numeric counter or date from an expert, by its name and by how its values move."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.shapes import Array
from regretlab.tables.dates import COMPACT_DAY
from regretlab.tables.names import names_counter
from regretlab.tables.sheet import cell_error

# These also name experts, as in r, s, t.
_SHORT_LABEL_NAMES = frozenset(["t", "n", "i", "no", "nr", "ds", "ts"])
_COMPACT_DATE = re.compile(rf"{COMPACT_DAY}(\d\d){{0,3}}")
# A shorter run of consecutive integers among other integers may well be chance.
_CONVINCING_RUN = 8
_LONGEST_CHANCE_RUN = 4
# Spreadsheets count days from 1900, and Unix counts seconds from 1970.
_LEAST_SERIAL_DATE = 20_000


def find_counters(
    candidates: Mapping[int, Array], outcome: Array | None, names: Sequence[str], line: int
) -> Iterator[tuple[int, bool, str]]:
    """For each column that looks like a counter: its position, whether it is one, and the reason."""
    unnamed = {}
    for position, values in candidates.items():
        if _is_named_counter(names[position], position, values, outcome, line):
            yield position, True, "is named like a counter or date"
        else:
            unnamed[position] = values
    suspects = {position: values for position, values in unnamed.items() if _moves_like_counter(values)}
    if not suspects:
        return
    others = [values for position, values in unnamed.items() if position not in suspects]
    measured = any(not _whole(_present(values)) or np.all(abs(_present(values)) <= 1) for values in others)
    if outcome is not None and len(_present(outcome)):
        peers = [outcome]
    else:
        peers = [values for values in unnamed.values() if not _numbers_rows(values)]
    for position, values in suspects.items():
        by_chance = position > 0 and len(values) <= _LONGEST_CHANCE_RUN
        rest = [peer for peer in peers if peer is not values]
        if any(_follows(values, peer) or (by_chance and _overlaps(values, peer)) for peer in rest):
            yield position, False, "rises like a counter, but stays near the other numbers"
        elif _are_dates(values):
            yield position, True, "holds dates"
        elif (_counts_by_one(values) and len(values) >= _CONVINCING_RUN) or (
            _numbers_rows(values) and measured and (position == 0 or outcome is None)
        ):
            yield position, True, "counts upward"
        else:
            raise _unclear(line, names[position], "its whole numbers rise like a counter's")


def _is_named_counter(name: str, position: int, column: Array, outcome: Array | None, line: int) -> bool:
    values = _present(column)
    short_name = name.lower() in _SHORT_LABEL_NAMES
    if not (short_name or names_counter(name)) or not len(values):
        return False
    steps = np.diff(values)
    ordered = bool(np.all(steps >= 0) or np.all(steps < 0))
    like_losses = values.min() >= 0 and values.max() <= 1
    like_forecasts = outcome is not None and _follows(column, outcome)
    if _whole(values):
        fits = ordered or not (like_losses or like_forecasts)
    else:
        fits = ordered and len(values) > 2 and not like_forecasts
    if short_name and position > 0:
        return fits and _whole(values) and bool(np.all(steps > 0)) and not like_losses and not like_forecasts
    if short_name:
        return fits and not (like_losses and np.any(steps == 0))
    if not fits:
        raise _unclear(line, name, "it is named like a date or counter, but its numbers are not like one's")
    return True


def _unclear(line: int, name: str, cause: str) -> InputError:
    return cell_error(
        line, name, f"{cause}, so it could be a label or an expert; name the experts in --experts"
    )


def _present(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values)])


def _whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def _counts_by_one(values: Array) -> bool:
    steps = np.diff(values)
    return len(values) > 2 and bool(np.all(steps == 1))


def _numbers_rows(values: Array) -> bool:
    return _counts_by_one(values) and values[0] in (0, 1)


def _are_dates(values: Array) -> bool:
    return all(_COMPACT_DATE.fullmatch(f"{value:.0f}") for value in _present(values))


def _moves_like_counter(column: Array) -> bool:
    """Whole numbers that step evenly, or never fall, or count and start again as in a long table."""
    values = _present(column)
    if not len(values) or not _whole(values):
        return False
    if _are_dates(values) or _counts_by_one(values):
        return True
    steps = np.diff(values)
    if len(values) > 1 and values[0] >= _LEAST_SERIAL_DATE and np.all(steps > 0):
        return True
    if len(values) <= _LONGEST_CHANCE_RUN or len(np.unique(values)) < 3:
        return False
    even = steps[0] != 0 and np.all(steps == steps[0])
    long_enough = len(values) >= _CONVINCING_RUN
    return bool(even or (long_enough and (np.all(steps >= 0) or np.mean(steps == 1) > 0.7)))


def _overlaps(values: Array, peer: Array) -> bool:
    """Whether two columns share part of their range, apart from [0, 1], where a counter starts too."""
    ours, theirs = _present(values), _present(peer)
    return bool(np.any(theirs > 1) and theirs.min() <= ours.max() and ours.min() <= theirs.max())


def _follows(values: Array, peer: Array) -> bool:
    """Whether a column is as near to another as a forecast is: usually within a quarter of it."""
    gaps = _present(abs(values - peer))
    return len(gaps) > 0 and bool(np.median(gaps) <= np.median(abs(_present(peer))) / 4)
