"""The experts by their mean loss, cut to a number that can be read. `audit`, `run` and `tune` all list them so."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from regretlab.reference.support.wording import count

_MOST_SHOWN = 12


class Standing(NamedTuple):
    expert: str
    # To sort by; None if it has no finite mean.
    mean: Any
    shown: str
    rows: int


def standing_rows(standings: Iterable[Standing], scored_rows: int) -> Iterator[tuple[str, str]]:
    """The best first. Of many experts, the best few and the worst."""
    ranked = sorted(standings, key=lambda each: (each.mean is None, each.mean or 0))
    lines = [(each.expert, _beside_rows(each, scored_rows)) for each in ranked]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN - 2 : -1] = [("...", f"{len(lines) - _MOST_SHOWN + 1:,} more; --json has all")]
    yield from lines


def _beside_rows(standing: Standing, scored_rows: int) -> str:
    if not standing.rows:
        return "never awake"
    awake = f", in its {count(standing.rows, 'row')} of {scored_rows:,}"
    return standing.shown + awake * (standing.rows < scored_rows)
