"""Recognising dates. They are never converted, so 01/02/2024 needs no guess about its order."""

import re

from regretlab.reference.errors import InputError
from regretlab.tables.names import listed
from regretlab.tables.sheet import quoted

_MONTH_NAME = r"[^\W\d_]{3,9}\.?"
COMPACT_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_DATE_TIME = re.compile(
    rf"""(?:{_MONTH_NAME},?\ )??
    (?P<day> \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d) | {COMPACT_DAY}
           | \d\d?\.?[-\ ]?{_MONTH_NAME}[-\ ]?(?:\d{{4}}|\d\d) | {_MONTH_NAME}\ \d\d?,?\ \d{{4}} )
    (?: (?:[T_]|,?\ +)\d.* | (?<=\d{{8}})(?:\d\d){{1,3}} | Z | [-+]\d\d:\d\d )?""",
    re.VERBOSE,
)


def day_of(cell: str) -> str | None:
    match = _DATE_TIME.fullmatch(cell)
    return match["day"] if match else None


def days(labels: dict[str, list[str]]) -> list[str]:
    """Each row's calendar day as written, so that a day may have 23 or 25 hours."""
    dated: dict[str, list[str]] = {}
    for name, cells in labels.items():
        found = [day_of(cell) or "" for cell in cells]
        if all(found):
            dated[name] = found
        elif 2 * found.count("") <= len(found):
            row = found.index("")
            raise InputError(
                f"round {row + 1}, column {quoted(name)}: {quoted(cells[row])} is not a date, "
                "which --block day needs"
            )
    if not dated:
        raise InputError("--block day needs a column of dates; without one, use --block N or --block COLUMN")
    first, *others = dated.values()
    for other in others:
        if not len(set(first)) == len(set(other)) == len(set(zip(first, other, strict=True))):
            raise InputError(
                f"the columns {listed(list(dated))} divide the rows into different days; "
                "keep one of them, or use --block COLUMN"
            )
    return first
