"""Numbers that count the rows of a table, or date them."""

import re

import numpy as np

from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular.dates import day_of

# A name only settles what a few rows cannot show.
_COUNTER_NAME = re.compile(
    r"(.*[ _.])?(date|timestamp|id|index)|time|year|quarter|month|week|day|hour|minute|round|step|period|row|[tni#]"
    r"|__index_level_\d+__|unnamed: \d+|\.\.\.1",  # what pandas and R call an index
    re.IGNORECASE,
)
# Years, and the days of a spreadsheet or the seconds of Unix, are all above this.
LEAST_DATE = 1800
# A shorter run among whole numbers may well be chance.
CONVINCING_RUN = 8


def names_counter(name: str) -> bool:
    return _COUNTER_NAME.fullmatch(name) is not None


def names_identifier(name: str) -> bool:
    return name.lower().endswith(("id", "index"))


def are_years(values: Array | float) -> Array:
    return np.asarray((values >= LEAST_DATE) & (values <= 2200))


def are_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def are_compact_dates(values: Array) -> bool:
    return (
        bool(values.min() > 1e7) and are_whole(values) and all(day_of(f"{each:.0f}") for each in values[:100])
    )


def counts(values: Array) -> bool:
    """Whether they move one way throughout, or by one step until they start again, as the hour does."""
    steps, is_large = np.diff(values), values.min() >= LEAST_DATE
    moves = steps[steps != 0]
    if len(moves) < (1 if is_large else 2) or not (are_whole(values) or is_large):
        return False
    step = np.sort(moves)[len(moves) // 2]
    is_usual = abs(moves - step) <= abs(step) / 8  # months differ in length
    if np.all(moves > 0) or np.all(moves < 0):
        is_even = is_usual.all() and len(moves) == len(steps) and (abs(step) == 1 or len(values) > 4)
        is_long = len(values) >= CONVINCING_RUN or values.min() > 10 * LEAST_DATE
        return bool(is_even or (is_long and is_usual.mean() > 0.6))
    restarts = moves[moves * step < 0]
    return bool(
        len(values) >= CONVINCING_RUN
        and is_usual.mean() > 0.6
        and are_whole(values)
        and np.all(abs(restarts) > 1.5 * abs(step))
    )
