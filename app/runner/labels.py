"""Which labels identify a row, and where a label stands in time."""

import math
import re
from datetime import UTC, datetime

from regretlab.tables.dates import day_of
from regretlab.tables.names import names_counter
from regretlab.tables.notation import is_number

# When clocks go back, this many seconds of local time happen twice.
CLOCK_CHANGE = 3600
_PART_OF_DAY = re.compile(r"time|hour|minute|period|quarter|step", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(.*)")
_DAY_FIRST = re.compile(r"(\d\d?)\.(\d\d?)\.(\d{4})(.*)")


def identifying(labels: dict[str, list[str]], by: str | None, may_be_forecasts: bool) -> list[str]:
    """The date with its time of day; else the counters; else the first column that mostly differs."""
    others = {name: cells for name, cells in labels.items() if name != by and cells[0]}
    for name, cells in others.items():
        if day_of(cells[0]):
            return [name, *(other for other in others if other != name and _PART_OF_DAY.fullmatch(other))]
    if counters := [name for name in others if names_counter(name) or name == "t"]:
        return counters
    for name, cells in others.items():
        distinct = set(zip(labels[by], cells, strict=True) if by else cells)
        if 2 * len(distinct) > len(cells) and not (may_be_forecasts and is_number(cells[0])):
            return [name]
    return []


def moment(label: str) -> float:
    """A date's seconds from 1970. NaN for anything else, and for 01/02/2024, which has two readings."""
    if match := _YEAR_FIRST.fullmatch(label):
        year, month, day, time = match.groups()
    elif match := _DAY_FIRST.fullmatch(label):
        day, month, year, time = match.groups()
    else:
        return math.nan
    try:
        parsed = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
    except ValueError:
        return math.nan
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def spelled_once(label: str) -> str:
    """The same for 2024-01-31, 31.01.2024 and 2024-01-31 00:00:00."""
    seconds = moment(label)
    return label if math.isnan(seconds) else repr(seconds)


def rank(label: str) -> float:
    """A number that rises with a date or a counter, or NaN."""
    try:
        return float(label)
    except ValueError:
        return moment(label)
