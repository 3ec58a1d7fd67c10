"""The pages of a streamed run and of a landscape. Neither holds anything certified."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from regretlab.reference.problems.shapes import Array
from regretlab.reference.support.wording import printable
from regretlab.reports import charts
from regretlab.reports.audit_figures import DRAWN, averaged
from regretlab.reports.bins import Bins
from regretlab.reports.canvas import COLOURS, GREY, INK, Chart, Drawing, NotDrawnError, Panel, panels
from regretlab.reports.pages import MOST_DRAWN, Page, Section, page_of
from regretlab.runner.results import Played, Score, Summary
from regretlab.runner.rows import Reading, charging_of
from regretlab.runner.summaries import landscape_text, run_text, warnings_of
from regretlab.runner.tuning import Landscape
from regretlab.verify.audits.summary import parameters_of

_UNCERTIFIED = "Computed in floats; regretlab audit certifies."
_MOST_LANDSCAPES_LISTED = 100


@dataclass
class _Track:
    """One series of a run."""

    experts: tuple[str, ...]
    weights: Bins
    # The learner's loss less each expert's, while that one is awake.
    gains: Bins
    outcomes_and_predictions: Bins
    # The time of each bin's first row, by its number from 1.
    times: dict[int, float] = field(default_factory=dict)

    def note_times(self, times: Array) -> None:
        """Of the rows that were last added."""
        rows, width = np.arange(self.weights.rows - len(times), self.weights.rows), self.weights.width
        self.times = {row: time for row, time in self.times.items() if (row - 1) % width == 0}
        self.times |= zip(
            (rows[rows % width == 0] + 1).tolist(), times[rows % width == 0].tolist(), strict=True
        )

    def panels(self, has_outcomes: bool, named: Array, best: str | None) -> list[Panel]:
        drawers: dict[str, Callable[[], Drawing]] = {
            "Weights over time": partial(self._weights, named),
            "Regret against single experts": partial(self._regret, named, best),
        }
        return panels({"Prediction and outcome": self._predictions} | drawers if has_outcomes else drawers)

    def _dated(self, chart: Chart) -> Chart:
        return charts.dated(chart, np.array([*self.times]), np.array([*self.times.values()]))

    def _weights(self, named: Array) -> Drawing:
        chart = charts.weights(self.weights, self.experts, "row", named=named)
        return self._dated(chart), DRAWN + averaged(self.weights)

    def _regret(self, named: Array, best: str | None) -> Drawing:
        totals = self.gains.running_totals
        chart = charts.curves(
            self.gains.edges, {self.experts[j]: totals[:, j] for j in named}, "row", "regret so far"
        )
        which = "each expert" if len(named) == len(self.experts) else "the best expert and the heaviest"
        remark = "" if best is None else f" The best is {printable(best)}."
        return self._dated(
            chart
        ), f"Against {which}, over its awake rows.{remark} Below 0, the combination is ahead. {DRAWN}"

    def _predictions(self) -> Drawing:
        bins = self.outcomes_and_predictions
        lines = dict(zip(("outcome", "prediction"), bins.means.T, strict=True))
        chart = charts.curves(bins.edges[1:], lines, "row", "", (GREY, INK))
        return self._dated(chart), DRAWN + averaged(bins)


@dataclass
class Recorder:
    """An observer of a run, whose memory does not grow with the rows. It follows the first few series."""

    reading: Reading
    tracks: dict[str, _Track] = field(default_factory=dict)

    def __call__(self, rows: Played) -> None:
        series = np.full(len(rows.lines), "") if rows.series is None else rows.series
        for name in dict.fromkeys(series.tolist()):
            if name not in self.tracks and len(self.tracks) < MOST_DRAWN:
                experts = len(rows.experts)
                self.tracks[name] = _Track(rows.experts, Bins(experts), Bins(experts), Bins(2))
        loss = charging_of(self.reading).functions(np)[0]
        with np.errstate(all="ignore"):
            outcomes = np.zeros(len(series)) if rows.outcomes is None else rows.outcomes
            gains = rows.losses[:, None] - loss(rows.cells, outcomes[:, None])
            gains = np.where(np.isnan(rows.cells), np.nan, gains)
            for name, track in self.tracks.items():
                own: Array = series == name
                track.weights.add(rows.weights[own])
                track.gains.add(gains[own])
                if rows.times is not None:
                    track.note_times(rows.times[own])
                if rows.predictions is not None:
                    track.outcomes_and_predictions.add(np.column_stack([outcomes, rows.predictions])[own])


def run_page(title: str, summary: Summary, recorder: Recorder) -> Page:
    text = "\n\n".join([run_text(summary), *map(printable, warnings_of(summary))])
    sections = [Section("", _outcome("Mean loss", summary.score), text=text)]
    best = {name: summary.series.get(name, summary.score).best_expert for name in recorder.tracks}
    # One choice for the whole page, so that an expert has one colour.
    masses = sum(
        (np.nansum(each.weights.means, axis=0) for each in recorder.tracks.values()),
        np.zeros(len(summary.experts)),
    )
    named = np.sort(
        np.lexsort((-masses, ~np.isin(summary.experts, [*filter(None, best.values())])))[: len(COLOURS)]
    )
    for index, (name, track) in enumerate(recorder.tracks.items()):
        drawn = track.panels(recorder.reading.outcome is not None, named, best[name])
        sections.append(
            Section(_heading(name if summary.series else None, index, len(summary.series)), panels=drawn)
        )
    return page_of(f"Run on {title}", sections)


def tune_page(title: str, landscapes: Sequence[Landscape]) -> Page:
    sections = [
        Section(
            _heading(found.series, index, len(landscapes)),
            _outcome(
                f"In hindsight, {parameters_of(found.best)} had mean loss" if found.grid else "Mean loss",
                found.score,
            ),
            text=landscape_text(found),
            panels=panels({"Tuning landscape": partial(_landscape, found)}) if index < MOST_DRAWN else (),
        )
        for index, found in enumerate(landscapes[:_MOST_LANDSCAPES_LISTED])
    ]
    return page_of(f"Tuning on {title}", sections)


def _heading(series: str | None, index: int, total: int) -> str:
    return "" if series is None else f"Series {series} ({index + 1} of {total:,})"


def _landscape(found: Landscape) -> Drawing:
    if not found.grid:
        raise NotDrawnError("no parameter was left out, so there is none to vary")
    chart = charts.landscape(
        found.grid, found.mean_loss, {rival.source: rival.algorithm for rival in found.rivals}
    )
    return (
        chart,
        f"White marks are the theorems' tunings; one beyond the grid is at its edge. {DRAWN}",
    )


def _outcome(lead: str, score: Score) -> str:
    if not score.scored_rows:
        return "No row was scored."
    own, average = (
        "not finite" if mean is None else f"{mean:.6g}" for mean in (score.mean_loss, score.average_mean_loss)
    )
    return f"{lead} {own}, against {average} for the plain average. {_UNCERTIFIED}"
