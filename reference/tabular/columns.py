"""Which columns of numbers are labels, or cannot be told from labels."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.tabular import counters, plausibility
from regretlab.reference.tabular.counters import CONVINCING_RUN, are_whole


def find_labels(
    columns: Mapping[int, Array],
    unknown: Sequence[int],
    outcome: Array | None,
    names: Sequence[str],
    remedy: str,
) -> Iterator[int]:
    """Among the `unknown` of these columns. One that might be either is refused."""
    suspects = [j for j in unknown if _is_named(names[j], j, columns[j]) or _counts(_present(columns[j]))]
    has_outcome = outcome is not None and len(_present(outcome)) > 0
    labels = []
    for j in suspects:
        others = [columns[i] for i in columns if i not in suspects] or [
            columns[i] for i in columns if i > j or (i < j and i not in labels)
        ]
        peer = outcome if has_outcome else _middle(others, len(columns[j]))
        assert peer is not None
        is_label = _is_label(columns[j], peer, _is_named(names[j], j, columns[j]), [*others, peer])
        if is_label is None:
            raise InputError(f"column {names[j]!r}: its numbers could be a label or an expert; {remedy}")
        labels += [j] * is_label
    yield from labels
    rest = [j for j in columns if j not in labels]
    known = [columns[j] for j in rest if j not in unknown]
    if rest and outcome is not None and (has_outcome or known):
        truths = outcome if has_outcome else _middle(known, len(outcome))
        cells = np.column_stack([columns[j] for j in rest])
        for place in plausibility.stray_columns(cells, truths, are_strict=bool(known)):
            if rest[place] in unknown:
                name = names[rest[place]]
                raise InputError(
                    f"column {name!r} stays far from the outcomes, so it may be no forecast; {remedy}"
                )


def _is_label(column: Array, peer: Array, is_named: bool, others: Sequence[Array]) -> bool | None:
    values, theirs, gaps = _present(column), _present(peer), _present(abs(column - peer))
    steps, is_short = np.diff(values), len(values) < CONVINCING_RUN
    is_ordered = bool(np.all(steps >= 0) or np.all(steps <= 0))
    if (is_named and is_ordered) or (counters.are_compact_dates(values) and not _is_near(gaps, theirs)):
        return True
    if not len(gaps):
        return False
    if (
        np.median(gaps) < np.median(abs(theirs - np.median(theirs))) / 2
    ):  # it beats a constant, as a forecast does
        return False
    overlaps = theirs.max() > 1 and theirs.min() <= values.max() and values.min() <= theirs.max()
    is_like_time = values.min() >= counters.LEAST_DATE or np.median(abs(steps[steps != 0])) == 1
    if _is_near(gaps, theirs) or (is_short and overlaps and not is_named):
        both = np.isfinite(column + peer)
        is_doubtful = is_like_time and not is_short and not plausibility.moves_with(column[both], peer[both])
        return None if is_named or is_doubtful else False
    numbers_rows = (
        values[0] in (0, 1) and np.all(steps == 1) and not all(are_whole(_present(each)) for each in others)
    )
    return True if is_named or numbers_rows or (is_like_time and not is_short) else None


def _is_named(name: str, position: int, column: Array) -> bool:
    """And not belied by its numbers: 0/1 losses may be called t, and a forecast `week`."""
    values = _present(column)
    if not counters.names_counter(name) or not len(values):
        return False
    if not are_whole(values):
        return len(values) > 2 and bool(np.all(np.diff(values) > 0))
    return bool(len(name) > 1 or values.max() > 1 or (position == 0 and np.all(np.diff(values) > 0)))


def _counts(values: Array) -> bool:
    return len(values) > 0 and (counters.are_compact_dates(values) or counters.counts(values))


def _is_near(gaps: Array, peer: Array) -> bool:
    return len(gaps) > 0 and bool(np.median(gaps) <= np.median(abs(peer)) / 4)


def _middle(columns: Sequence[Array], rows: int) -> Array:
    """Each row's median."""
    table = np.sort(np.column_stack([*columns, np.full(rows, np.nan)]), axis=1)
    present = (~np.isnan(table)).sum(axis=1)
    return np.asarray((table[np.arange(rows), (present - 1) // 2] + table[np.arange(rows), present // 2]) / 2)


def _present(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values)])
