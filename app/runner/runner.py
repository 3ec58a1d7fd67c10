"""Taking every series of a file through its rows, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from regretlab.fast.engine.combining import require_fed_losses
from regretlab.fast.engine.forecast_losses import RowResult
from regretlab.fast.streaming import Forecaster
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.tabular.horizons import require_known
from regretlab.reference.tabular.labels import Timing
from regretlab.reference.tabular.timeline import Timeline
from regretlab.runner import window
from regretlab.runner.checkpoints import Checkpoint, NextRows, play
from regretlab.runner.format_1 import Fingerprints
from regretlab.runner.results import Played, Skipped, Summary, WildCell
from regretlab.runner.rows import Columns, InputRows, Reading, charging_of, timing_of
from regretlab.runner.scoring import Totals, wild_cells
from regretlab.runner.window import Arrival, Window

_MOST_LISTED = 20
Observer = Callable[[Played], None]


class Series(NamedTuple):
    checkpoint: Checkpoint
    # The rows since, if the run is to be saved.
    window: Window
    fingerprints: Fingerprints | None = None


class _Part(NamedTuple):
    """A series' rows to be played, of which the first `leaving` go into its checkpoint."""

    name: str
    numbers: Array
    block_keys: Array | None
    leaving: int
    # The rows to write out: their places in the batch, and among `numbers`.
    places: Array
    positions: Array

    def stretch(self, start: Checkpoint, rows: slice) -> NextRows:
        keys = None if self.block_keys is None else self.block_keys[rows]
        return NextRows(start, self.numbers[rows, :-1], self.numbers[rows, -1], keys)


@dataclass
class Runner:
    """`series` holds what earlier files left. With `remembers`, each keeps a window, and is fit to be saved."""

    algorithm: Algorithm
    reading: Reading
    columns: Columns
    series: dict[str, Series] = field(default_factory=dict)
    remembers: bool = False
    keep: int | None = None
    # Whether this very file has been run, so that a row which the window lacks is an older one.
    sent_before: bool = False
    # The rounds that each series has learned from, those in its window included.
    rounds: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.timing = Timing()
        self._charging = charging_of(self.reading)
        self._loss = self._charging.functions(np)[0]
        self._totals: dict[str, Totals] = {}
        self._counts: Counter[str] = Counter()
        self._arrivals: dict[str, list[int]] = defaultdict(list)
        self._wild: list[WildCell] = []
        self._notes: dict[str, None] = {}
        self._timing_in_words = ""

    def play(self, batch: InputRows) -> Played:
        self._notes |= dict.fromkeys(batch.notes)
        self._timing_in_words = self._timing_in_words or timing_of(self.reading, batch.timeline)
        parts = list(self._parts(batch))
        starts = [self.series[part.name].checkpoint for part in parts]
        heads = play(
            [part.stretch(start, slice(part.leaving)) for part, start in zip(parts, starts, strict=True)],
            self.reading,
        )
        tails = play(
            [
                part.stretch(head.end, slice(part.leaving, None))
                for part, head in zip(parts, heads, strict=True)
            ],
            self.reading,
        )
        out = RowResult(np.empty(len(batch)), np.empty(len(batch)), np.empty(batch.cells.shape))
        cells, outcomes, names = np.empty(batch.cells.shape), np.empty(len(batch)), np.full(len(batch), None)
        for part, head, tail in zip(parts, heads, tails, strict=True):
            self.series[part.name] = self.series[part.name]._replace(checkpoint=head.end)
            self.rounds[part.name] = tail.end.forecaster.rounds
            for whole, *halves in zip(
                (cells, *out), (head.cells, *head.result), (tail.cells, *tail.result), strict=True
            ):
                whole[part.places] = np.concatenate(halves)[part.positions]
            outcomes[part.places], names[part.places] = part.numbers[part.positions, -1], part.name
            totals = Totals.of(
                cells[part.places],
                outcomes[part.places],
                out.prediction[part.places],
                out.loss[part.places],
                self._loss,
            )
            self._totals[part.name] = (
                self._totals[part.name] + totals if part.name in self._totals else totals
            )
        shown, has_outcomes = (
            np.sort(np.concatenate([part.places for part in parts])),
            self.reading.outcome is not None,
        )
        self._count(cells[shown], outcomes[shown])
        timeline = batch.timeline.rows(shown)
        return Played(
            self.columns.experts,
            {name: timeline.labels[name] for name in batch.shown},
            names[shown] if self.reading.by else None,
            timeline.lines,
            timeline.times,
            cells[shown],
            outcomes[shown] if has_outcomes else None,
            out.prediction[shown] if has_outcomes else None,
            out.weights[shown],
            out.loss[shown],
        )

    def _parts(self, batch: InputRows) -> Iterator[_Part]:
        groups = dict(batch.timeline.by_series())
        windows = [self._series(name).window for name in groups]
        timeline, ends = _with_windows(batch.timeline, windows), np.cumsum([0, *map(len, windows)])
        numbers, block_keys = np.column_stack([batch.cells, batch.outcomes]), timeline.block_keys()
        self.timing = timeline.timing
        for (name, places), first, last in zip(groups.items(), ends, ends[1:], strict=False):
            old, new = np.arange(first, last), ends[-1] + places
            merged, leaving = (
                window.Merged(new, numbers[places], np.arange(len(new)), np.full(len(new), "")),
                len(new),
            )
            if self.remembers:
                merged, leaving = self._merge(name, timeline, old, new, numbers[places])
            keys = None if block_keys is None else block_keys[merged.places]
            start, is_shown = (
                self.series[name].checkpoint,
                ~np.isin(merged.kinds, [Arrival.SAME.value, Arrival.OLDER.value]),
            )
            if self.reading.input == "prices":  # the first row only sets where the next one starts from
                is_shown &= start.rows + merged.positions > 0
            part = _Part(name, merged.numbers, keys, leaving, places[is_shown], merged.positions[is_shown])
            if len(merged.places):
                blocks = np.cumsum(start.opening_rows(len(merged.places), keys, self.reading)[:-1])
                require_known(timeline, merged.places, blocks, self.reading.ahead)
                self._check(part, batch.timeline.lines[part.places])
            yield part

    def _series(self, name: str) -> Series:
        if name not in self.series:
            experts = self.columns.experts
            forecaster = Forecaster(
                self.algorithm, experts, loss=self.reading.loss_name, gradient=self.reading.gradient
            )
            self.series[name] = Series(
                Checkpoint.at_start(forecaster), Window({}, np.empty((0, len(experts) + 1)))
            )
        return self.series[name]

    def _merge(
        self, name: str, timeline: Timeline, old: Array, new: Array, numbers: Array
    ) -> tuple[window.Merged, int]:
        checkpoint, kept, fingerprints = self.series[name]
        is_older = np.full(len(new), self.sent_before and bool(timeline.identity))
        if fingerprints:
            is_older |= fingerprints.learned(timeline, new, numbers[:, :-1], old)
        merged = window.merge(kept, timeline, old, new, numbers, is_older, self.reading.label is not None)
        if fingerprints and not len(kept) and len(merged.places):
            checkpoint = fingerprints.taken_up(checkpoint, timeline, merged.places)
        leaving = window.leaving(timeline, merged, self.keep)
        kept = window.after(kept, timeline, old, merged, leaving)
        self.series[name] = Series(checkpoint, kept, None if kept.landmarks else fingerprints)
        for kind in set(merged.kinds.tolist()) - {""}:
            lines = timeline.lines[new[merged.kinds == kind]].tolist()
            self._counts[kind] += len(lines)
            self._arrivals[kind] = sorted(self._arrivals[kind] + lines)[:_MOST_LISTED]
        return merged, leaving

    def _check(self, part: _Part, lines: Array) -> None:
        cells, outcomes, reading = part.numbers[:, :-1], part.numbers[:, -1], self.reading
        if reading.input != "prices":
            require_fed_losses(self.algorithm, self._charging, cells, outcomes, reading.block is not None)
        own_lines = np.zeros(len(cells), int)
        own_lines[part.positions] = lines
        reading.require_tame(cells, outcomes, self.columns.experts, own_lines)
        if reading.outcome:
            wild = wild_cells(cells, outcomes, (*self.columns.experts, reading.outcome), own_lines)
            self._counts["wild"] += len(wild)
            self._wild = sorted(self._wild + wild, key=lambda cell: cell.row)[:_MOST_LISTED]

    def _count(self, cells: Array, outcomes: Array) -> None:
        asleep = np.isnan(cells).sum(axis=1)
        empty = asleep == len(self.columns.experts)
        self._counts.update(
            rows=len(cells),
            empty=int(empty.sum()),
            sleeping=int(asleep[~empty].sum()),
            pending=int((np.isnan(outcomes) & ~empty).sum()),
        )

    def finish(self, defaults: tuple[str, ...], notes: tuple[str, ...]) -> Summary:
        experts, counts = self.columns.experts, self._counts
        nothing = Totals(np.zeros(len(experts) + 2), np.zeros(len(experts) + 2, int))
        return Summary(
            algorithm=self.algorithm,
            defaults=defaults,
            experts=experts,
            loss=self.reading.loss_name,
            gradient=self._charging.gradient,
            timing=self._timing_in_words,
            rows=counts["rows"],
            rounds=sum(self.rounds.values()),
            pending_rows=counts["pending"],
            empty_rows=counts["empty"],
            sleeping_cells=counts["sleeping"],
            score=reduce(add, self._totals.values(), nothing).score(experts, self._charging),
            series={
                name: each.score(experts, self._charging)
                for name, each in self._totals.items()
                if self.reading.by
            },
            wild_count=counts["wild"],
            wild_cells=self._wild,
            repeats={kind: Skipped(counts[kind], rows) for kind, rows in sorted(self._arrivals.items())},
            notes=(*self._notes, *notes),
        )


def _with_windows(timeline: Timeline, windows: list[Window]) -> Timeline:
    """The windows' rows and then these, read together, since later dates can settle how earlier ones are meant."""
    if not (kept := sum(map(len, windows))):
        return timeline
    labels = {
        name: np.concatenate(
            [*(each.labels.get(name, np.full(len(each), "", object)) for each in windows), cells]
        )
        for name, cells in timeline.labels.items()
    }
    return Timeline(labels, timeline.timing, np.append(np.zeros(kept, int), timeline.lines))
