"""Deciding, from a file's first block, which columns are experts, outcome and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regretlab.reference.errors import InputError
from regretlab.reference.problems import shapes
from regretlab.reference.tabular import dates
from regretlab.reference.tabular.columns import find_labels
from regretlab.reference.tabular.labels import Timing, holds_dates
from regretlab.tables.model import Selection
from regretlab.tables.names import find_column, listed, match_name, match_names, names_label
from regretlab.tables.notation import Notation, all_plain, is_missing, is_number, is_truth
from regretlab.tables.numbers import NumberColumn
from regretlab.tables.sheet import Block, Sheet, as_text, cell_error, quoted

# 12%, $5, (1.5), 3.2 MW, 1.5- and spreadsheet errors: numbers gone wrong, and not labels.
_SPOILT_NUMBER = re.compile(
    r"""[-+\u2212\u2013(<>~'$£€¥\s]*+ (?:[A-Z]{3}\ )? \d[\d.,\ ]*+ (?:[-)'*%$£€¥]|°?[^\W\d_]{1,4})?
    | \#[A-Z/0]+[!?]""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Roles:
    experts: tuple[NumberColumn, ...]
    outcome: NumberColumn | None
    labels: dict[str, int]
    timing: Timing  # with the columns under their names in `labels`
    notation: Notation
    blank: tuple[int, ...]  # dropped for having neither a name nor a value so far
    wordy: tuple[str, ...]  # labels only for having no number so far
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.experts)


def assign_roles(sheet: Sheet, head: Block, selection: Selection) -> Roles:
    texts = [as_text(column) for column in head.columns]
    header = sheet.header or ("",) * len(texts)
    stand_ins = [f"column{n}" for n in range(1, len(texts) + 1)]
    names = [own or stand_in for own, stand_in in zip(header, stand_ins, strict=True)]
    if sheet.header is None:
        names = list(shapes.default_names(len(texts)))
    shapes.require_distinct(names)
    outcome, experts, keys = _find_selected(selection, names, names if sheet.header else stand_ins)
    label_names = list(names if sheet.header else stand_ins)
    known_labels = match_names(label_names, selection.known_labels)
    for position, place in known_labels.items():
        label_names[position] = selection.known_labels[place]
    if selection.experts or not sheet.header:
        known_labels = {j: place for j, place in known_labels.items() if j not in experts}
    taken = {outcome, *experts, *keys.values(), *known_labels}
    blank = [j for j, cells in enumerate(texts) if not (header[j] or j in taken or any(cells))]
    free = [] if selection.experts else [j for j in range(len(names)) if j not in taken and j not in blank]
    notes = [*sheet.notes]
    if sheet.header and not header[0] and 0 in free:
        free.remove(0)  # the index of pandas or R
        notes.append("the first column has no name, so it is a label")

    present = {j: _present(texts[j], selection.na) for j in (*free, *experts, outcome) if j is not None}
    first_number = min(
        (j for j, cells in present.items() if any(map(is_number, cells[:1]))), default=len(names)
    )
    wordy = [j for j in free if _holds_text(names[j], present[j], is_first=j == free[0] or j < first_number)]
    numeric = {j: texts[j] for j in present if j not in wordy}
    written = {j: cells for j, cells in numeric.items() if not isinstance(head.columns[j], np.ndarray)}
    notation = Notation.of(written, sheet.separator, selection.na)
    columns = {j: NumberColumn(j, names[j], notation, all(map(is_truth, present[j]))) for j in numeric}
    dated = [j for j in wordy if present[j] and dates.is_date(present[j][0])]
    notes += [f"{quoted(names[j])} holds text, so it is a label" for j in wordy if j not in dated]

    if not selection.experts:
        # Clipped, so that a difference of two cells cannot overflow.
        values = {j: column.floats(head, finite=False).clip(-1e300, 1e300) for j, column in columns.items()}
        target = None if outcome is None else values.pop(outcome)
        if target is None and selection.outcome:
            target = np.full(len(head.lines), np.nan)
        counters = list(
            find_labels(
                values,
                [j for j in values if j not in experts],
                target,
                names,
                "name the experts in --experts",
            )
        )
        experts = [j for j in values if j not in counters]
        notes += [
            f"{quoted(names[j])} counts or dates the rows, so it is a label; --experts can name it"
            for j in counters
        ]
        for j in experts:
            if sheet.header and not header[j]:
                raise cell_error(head.lines[0], names[j], "it has no name; give it one, or use --experts")
    if not experts and not selection.known_experts:
        raise InputError(f"none of the columns {listed(names)} is an expert; name the experts in --experts")
    is_lone = (
        len(experts) == 1
        and outcome is not None
        and not (selection.experts or selection.known_experts or dated)
    )
    for j in wordy if is_lone and not selection.keys else ():
        if 1 < len(set(texts[j])) <= len(texts[j]) / 2:
            raise InputError(
                f"{quoted(names[experts[0]])} is the only expert, and {quoted(names[j])} repeats a few names. If they "
                "are the experts, pivot the table to one column per expert; otherwise give --by or --experts"
            )
    notes += [
        f"{quoted(names[j])} has no value up to row {head.lines[-1]}, so it is a sleeping expert"
        for j in experts
        if not present[j] and not selection.known_experts
    ]

    not_labels = {outcome, *experts, *blank} - set(keys.values())
    return Roles(
        experts=tuple(columns[j] for j in experts),
        outcome=None if outcome is None else columns[outcome],
        labels={name: j for j, name in enumerate(label_names) if j not in not_labels},
        timing=_renamed(selection.timing, {key: label_names[j] for key, j in keys.items()}),
        notation=notation,
        blank=() if selection.experts else tuple(blank),
        wordy=tuple(label_names[j] for j in wordy if j not in dated and not names_label(names[j])),
        notes=tuple(notes),
    )


def _renamed(timing: Timing, names: dict[str, str]) -> Timing:
    return replace(
        timing,
        by=tuple(names[name] for name in timing.by),
        block_column=timing.block_column and names[timing.block_column],
        identity=timing.identity and tuple(names[name] for name in timing.identity),
    )


def _find_selected(
    selection: Selection, names: list[str], label_names: list[str]
) -> tuple[int | None, list[int], dict[str, int]]:
    if selection.known_experts:
        experts = sorted(match_names(names, selection.experts or selection.known_experts))
        outcome = None if selection.outcome is None else match_name(selection.outcome, names)
        if outcome in experts:  # the two differ in letter case, and only one is here
            if names[outcome] == selection.outcome:
                experts.remove(outcome)
            else:
                outcome = None
    else:
        outcome = None if selection.outcome is None else find_column(selection.outcome, names)
        experts = [find_column(name, names) for name in selection.experts]
    for key in selection.timing.identity or ():
        if key in selection.known_labels and match_name(key, label_names) is None:
            raise InputError(
                f"the state tells rows apart by {quoted(key)}, which this file lacks; add it, or give --label"
            )
    keys = {key: find_column(key, label_names if key in label_names else names) for key in selection.keys}
    seen = set()
    for position in (*experts, *set(keys.values()), outcome):
        if position is not None and position in seen:
            raise InputError(f"the options name the column {quoted(names[position])} twice; it has one role")
        seen.add(position)
    return outcome, experts, keys


def _present(cells: list[str], na: Sequence[str]) -> list[str]:
    return list(filter(None, cells)) if all_plain(cells) else [c for c in cells if not is_missing(c, na)]


def _holds_text(name: str, cells: list[str], is_first: bool) -> bool:
    """Whether a column is a label beyond doubt. Otherwise it is read as numbers, and a bad cell is named."""
    if not cells:
        return names_label(name)
    if all_plain(cells):
        return False
    if holds_dates(np.array(cells, object)):  # 3/2024 is a fraction too, but fractions do not keep rising
        steps = np.diff(dates.moments(cells)[0].days)
        is_steady = len(steps) > 1 and (np.all(steps >= 0) or np.all(steps <= 0)) and np.ptp(steps) < 100
        if is_steady or names_label(name) or not all(map(is_number, cells)):
            return True
    if names_label(name):
        return 2 * sum(map(is_number, cells)) <= len(cells)
    distinct = set(cells)
    if any(map(is_number, distinct)):
        return False
    if all(map(_SPOILT_NUMBER.fullmatch, distinct)):
        return False
    return len(cells) > 1 or is_first  # a lone text may be an expert's one bad cell
