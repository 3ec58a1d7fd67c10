"""Column names: matching the one that a user typed, and knowing those that labels usually have."""

import re
import unicodedata
from collections.abc import Sequence

from regretlab.reference.errors import InputError
from regretlab.reference.tabular.counters import names_counter
from regretlab.tables.sheet import quoted

_NAMES_LISTED = 12
_TEXT_NAME = re.compile(r"(name|label|note|comment)s?", re.IGNORECASE)


def match_name(wanted: str, names: Sequence[str]) -> int | None:
    """The position of the exact name, or else of the only one that differs just in letter case."""
    if wanted in names:
        return names.index(wanted)
    alike = [position for position, name in enumerate(names) if _folded(name) == _folded(wanted)]
    return alike[0] if len(alike) == 1 else None


def match_names(names: Sequence[str], known: Sequence[str]) -> dict[int, int]:
    """For each name that is a known one, its position and that one's. No known name is used twice."""
    places = {name: place for place, name in enumerate(known)}
    found = {position: places[name] for position, name in enumerate(names) if name in places}
    for position, name in enumerate(names):
        place = None if position in found else match_name(name, known)
        if place is not None and place not in found.values():
            found[position] = place
    return found


def find_column(wanted: str, names: Sequence[str]) -> int:
    position = match_name(wanted, names)
    if position is None:
        alike = [name for name in names if _folded(name) == _folded(wanted)]
        if alike:
            raise InputError(f"{quoted(wanted)} could be any of {listed(alike)}; give the exact name")
        raise InputError(f"no column is named {quoted(wanted)}; the columns are {listed(names)}")
    return position


def names_label(name: str) -> bool:
    return names_counter(name) or _TEXT_NAME.fullmatch(name) is not None


def series_name(cell: str) -> str:
    """pandas writes the store 17 as 17.0 on the day when another row has none."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + more


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
