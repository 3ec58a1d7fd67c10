"""Taking every series of a file through its rows, a batch at a time and in the file's order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from regretlab.fast.charging import Row
from regretlab.fast.combining import require_fed_losses
from regretlab.fast.streaming import Forecaster
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.shapes import Array
from regretlab.runner.repeats import REMEMBERED, Repeat, Sieve
from regretlab.runner.results import Played, Skipped, Summary, WildCell
from regretlab.runner.rows import Columns, Reading, Rows, charging_of, price_relatives, timing_of
from regretlab.runner.scoring import Totals, wild_cells
from regretlab.runner.series import Leg, Series, travel

_MOST_LISTED = 20
Observer = Callable[[Played], None]


@dataclass
class _Part:
    """A series' new rows in one batch: where they stand in it, and the two legs they are played in."""

    name: str
    places: Array
    rows: Rows
    head: Leg
    tail: Leg
    # The first row of prices only sets where the next one starts from.
    is_round: Array


@dataclass
class Runner:
    """`series` holds what earlier files left. With `remembers`, it is kept fit to be saved."""

    algorithm: Algorithm
    reading: Reading
    columns: Columns
    series: dict[str, Series] = field(default_factory=dict)
    remembers: bool = False

    def __post_init__(self) -> None:
        self._charging = charging_of(self.reading)
        self._loss = self._charging.functions(np)[0]
        self._sieves: dict[str, Sieve] = {}
        self._totals: dict[str, Totals] = {}
        self._counts: Counter[str] = Counter()
        self._repeats: dict[Repeat, list[int]] = defaultdict(list)
        self._wild: list[WildCell] = []

    def survey(self, batches: Iterable[Rows], sent_before: bool) -> None:
        """Look through a labelled file for rows that earlier files had, before it is played."""
        for batch in batches:
            for name, places in batch.by_series():
                if old := self.series.get(name):
                    if name not in self._sieves:
                        forgets = old.settled > len(old.recent)
                        self._sieves[name] = Sieve(old.recent, old.waiting, forgets, sent_before)
                    self._sieves[name].survey(batch[places])

    def play(self, batch: Rows) -> Played:
        parts = list(self._parts(batch))
        heads = travel([part.head for part in parts])
        # Rows that wait for an outcome are predicted by a copy, since they may end a block that is not over.
        waiting = [part for part in parts if len(part.tail.cells)]
        copies = [part.tail._replace(forecaster=deepcopy(part.tail.forecaster)) for part in waiting]
        tails = dict(zip((part.name for part in waiting), travel(copies), strict=True))
        predictions, losses = np.empty((2, len(batch)))
        cells, weights = np.empty((2, *batch.cells.shape))
        shown = np.zeros(len(batch), bool)
        for part, result in zip(parts, heads, strict=True):
            if part.name in tails:
                result = Row(*map(np.concatenate, zip(result, tails[part.name], strict=True)))
            predictions[part.places], losses[part.places], weights[part.places] = result
            cells[part.places], shown[part.places] = part.rows.cells, part.is_round
            self._score(part, result.loss)
        rows, has_outcomes = replace(batch, cells=cells)[shown], self.reading.outcome is not None
        self._count(rows)
        return Played(
            self.columns.experts,
            rows.labels,
            rows.series,
            rows.lines,
            rows.cells,
            rows.outcomes if has_outcomes else None,
            predictions[shown] if has_outcomes else None,
            weights[shown],
            losses[shown],
        )

    def _parts(self, batch: Rows) -> Iterator[_Part]:
        numbers = np.arange(len(batch))
        for name, where in batch.by_series():
            places, rows = numbers[where], batch[where]
            if name in self._sieves:
                new = self._sift(self._sieves[name], rows)
                places, rows = places[new], rows[new]
            if not len(rows):
                continue
            if name not in self.series:
                loss, gradient = self.reading.loss_name, self.reading.gradient
                forecaster = Forecaster(self.algorithm, self.columns.experts, loss=loss, gradient=gradient)
                self.series[name] = Series(forecaster)
            elif name not in self._totals:
                self.series[name].go_back_to(rows)
            yield self._part(name, places, rows)

    def _sift(self, sieve: Sieve, rows: Rows) -> Array:
        kinds = sieve.sort(rows)
        for line, kind in zip(rows.lines.tolist(), kinds, strict=True):
            if kind:
                self._counts[kind] += 1
                if len(self._repeats[kind]) < _MOST_LISTED:
                    self._repeats[kind].append(line)
        return np.array([kind is None or kind.is_new for kind in kinds])

    def _part(self, name: str, places: Array, rows: Rows) -> _Part:
        series, reading, has_prices = self.series[name], self.reading, self.reading.input == "prices"
        settled = int(np.flatnonzero(np.append(True, rows.scored))[-1])
        opens = series.opening_rows(rows, reading.block_rows or 1, skipped=has_prices)
        is_round = series.settled + series.unsettled + np.arange(len(rows)) >= has_prices
        if self.remembers:
            series.remember(rows, settled)
        played = rows
        if has_prices:
            before = None if series.unsettled else series.prices
            played = replace(rows, cells=price_relatives(rows.cells, before))
            series.prices = rows.cells[settled - 1].copy() if settled else series.prices
        series.count(rows, settled, opens)
        cells, outcomes = played.cells, played.outcomes
        require_fed_losses(self.algorithm, self._charging, cells, outcomes, reading.block is not None)
        cut = len(rows) if reading.block is None else settled
        ends_block = cut > 0 and rows.block_keys is None and opens[cut]
        head = Leg(series.forecaster, cells[:cut], outcomes[:cut], np.append(opens[:cut], ends_block))
        tail = Leg(series.forecaster, cells[cut:], outcomes[cut:], opens[cut:])
        return _Part(name, places, played, head, tail, is_round)

    def _score(self, part: _Part, losses: Array) -> None:
        totals = Totals.of(part.rows, losses, self._loss)
        self._totals[part.name] = self._totals[part.name] + totals if part.name in self._totals else totals
        in_unit_interval = self.reading.loss_name in ("log", "brier") or not (
            self.reading.outcome or self.reading.input
        )
        if not in_unit_interval:
            wild = list(wild_cells(part.rows, self.reading.outcome, self.series[part.name].spreads))
            self._counts["wild"] += len(wild)
            self._wild = sorted(self._wild + wild, key=lambda cell: cell.row)[:_MOST_LISTED]

    def _count(self, rows: Rows) -> None:
        asleep = np.isnan(rows.cells).sum(axis=1)
        empty = asleep == len(self.columns.experts)
        self._counts.update(
            rows=len(rows),
            empty=int(empty.sum()),
            sleeping=int(asleep[~empty].sum()),
            pending=int((np.isnan(rows.outcomes) & ~empty).sum()),
        )

    def finish(self, defaults: tuple[str, ...], notes: tuple[str, ...]) -> Summary:
        for series in self.series.values():
            series.finish()
        if any(sieve.is_blind for sieve in self._sieves.values()):
            notes += (
                f"the labels give no order in time and none of the last {REMEMBERED} rows is repeated, "
                "so the rows are taken as new",
            )
        experts, counts = self.columns.experts, self._counts
        nothing = Totals(np.zeros(len(experts) + 2), np.zeros(len(experts) + 2, int))
        return Summary(
            algorithm=self.algorithm,
            defaults=defaults,
            experts=experts,
            loss=self.reading.loss_name,
            gradient=self._charging.gradient,
            timing=timing_of(self.reading),
            rows=counts["rows"],
            rounds=sum(series.forecaster.rounds for series in self.series.values()),
            pending_rows=counts["pending"],
            empty_rows=counts["empty"],
            sleeping_cells=counts["sleeping"],
            score=reduce(add, self._totals.values(), nothing).score(experts),
            series={name: each.score(experts) for name, each in self._totals.items() if self.reading.by},
            wild_count=counts["wild"],
            wild_cells=self._wild,
            repeats={kind.value: Skipped(counts[kind], rows) for kind, rows in self._repeats.items()},
            notes=notes,
        )
