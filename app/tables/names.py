"""Finding a column by the name that a user typed."""

import unicodedata
from collections.abc import Sequence

from regretlab.reference.errors import InputError
from regretlab.tables.sheet import quoted

_NAMES_LISTED = 12


def match_name(wanted: str, names: Sequence[str]) -> int | None:
    """The position of the exact name, or else of the only one that differs just in letter case."""
    if wanted in names:
        return names.index(wanted)
    alike = [position for position, name in enumerate(names) if _folded(name) == _folded(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_column(wanted: str, names: Sequence[str]) -> int:
    position = match_name(wanted, names)
    if position is None:
        alike = [name for name in names if _folded(name) == _folded(wanted)]
        if alike:
            raise InputError(f"{quoted(wanted)} could be any of {listed(alike)}; give the exact name")
        raise InputError(f"no column is named {quoted(wanted)}; the columns are {listed(names)}")
    return position


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(map(quoted, names[:_NAMES_LISTED])) + more


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
