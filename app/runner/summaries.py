"""A run and a landscape as a person reads them."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from regretlab.reference.support.layout import table_lines
from regretlab.reference.support.wording import count, joined, listed, printable
from regretlab.runner.defaults import DEFAULTS
from regretlab.runner.results import Score, Summary
from regretlab.runner.tuning import Landscape
from regretlab.runner.window import Arrival
from regretlab.verify.audits.standings import Standing, standing_rows
from regretlab.verify.audits.summary import EXPERTS_HEADING, coverage_in_words, parameters_of

_MOST_SERIES = 10
_ARRIVALS = {
    Arrival.SAME: "already in the state, so skipped",
    Arrival.OLDER: "older than the rows that the state keeps, so skipped; --keep keeps more",
    Arrival.REVISED: "with corrected numbers, which replace the earlier ones",
    Arrival.LATE: "with a late outcome, learned in its place",
    Arrival.REUSED_LABEL: "with an earlier row's label but other numbers, so learned as new",
    Arrival.OUT_OF_ORDER: "that had been missed, learned in its place",
    Arrival.UNORDERED: "whose label does not show whether it is older than the rows that are kept, so learned as new",
    Arrival.UNMATCHED: "with an outcome alone, under a label that several rows share, so NOT learned; "
    "send it with its forecasts",
}
Line = tuple[str, str]


def warnings_of(summary: Summary) -> Iterator[str]:
    """What the owner of a scheduled job should hear of, even if nobody reads its results."""
    yield from summary.notes
    for kind, found in summary.repeats.items():
        where = (
            "" if kind in (Arrival.SAME, Arrival.OLDER) else f" (row {listed(list(map(str, found.rows)), 6)})"
        )
        yield f"{count(found.count, 'row')}{where} {_ARRIVALS[Arrival(kind)]}"


def run_text(summary: Summary) -> str:
    title = (
        f"{summary.algorithm.label} on {count(summary.rows, 'row')} x {count(len(summary.experts), 'expert')}"
    )
    lines = [title, *_aligned(_run_setting(summary))]
    if summary.score.scored_rows:
        own = ("combined", _number(summary.score.mean_loss))
        lines += ["", "Mean loss", *_aligned([own, *_baselines(summary.score)]), *_experts(summary.score)]
    if summary.series:
        shown = list(summary.series.items())[:_MOST_SERIES]
        lines += ["", f"By series ({len(shown)} of {len(summary.series):,})"]
        lines += _aligned((name, _in_one_line(score)) for name, score in shown)
    if summary.wild_count:
        lines += [
            "",
            f"{count(summary.wild_count, 'wild cell')}, far from the rest of its row, used as given",
        ]
        lines += _aligned(
            (f"row {c.row}", f"column {c.column!r}: {c.value:.10g}") for c in summary.wild_cells
        )
    return "\n".join(map(printable, lines))


def landscape_text(found: Landscape) -> str:
    title = f"{found.best.label} on {count(found.rounds, 'round')} x {count(len(found.experts), 'expert')}"
    lines = [title if found.series is None else f"Series {found.series}: {title}"]
    lines += _aligned([("experts", listed(found.experts, 100)), *_problem(found)])
    if found.grid:
        lines += ["", "Mean loss in hindsight. The best point (*) was picked after seeing every result"]
        lines += _table(found)
    best = f"{_number(found.score.mean_loss):<14} {parameters_of(found.best)}"
    compared = [("best in hindsight" if found.grid else "as given", best.removesuffix("none").rstrip())]
    for rival in found.rivals:
        parameters = parameters_of(rival.algorithm).removesuffix("none")
        compared.append((rival.source, f"{_number(rival.mean_loss):<14} {parameters}".rstrip()))
    lines += ["", "Mean loss", *_aligned([*compared, *_baselines(found.score)]), *_experts(found.score)]
    if len(found.rivals) > 1 and found.best.has_tuning:
        lines += ["", f"The theorems' tunings use T and the range of the losses, S = {found.loss_range:.6g}."]
    if found.on_edge:
        lines.append(
            f"The best {joined(found.on_edge)} is at the edge of the grid; a better one may lie beyond."
        )
    return "\n".join(map(printable, lines))


def _table(found: Landscape) -> list[str]:
    down, *across = found.grid.values()
    means = found.mean_loss.reshape(len(down), -1)
    least = divmod(int(means.argmin()), means.shape[1])
    rows = [[" \\ ".join(found.grid), *(f"{value:g} " for values in across for value in values)]]
    for i, value in enumerate(down):
        rows.append(
            [f"{value:g}", *(f"{m:.7g}{'*' if (i, j) == least else ' '}" for j, m in enumerate(means[i]))]
        )
    return _plain(table_lines(rows, [10], right=range(1, len(rows[0])), gap=1))


def _run_setting(summary: Summary) -> Iterator[Line]:
    yield "experts", listed(summary.experts, 100)
    if (parameters := parameters_of(summary.algorithm)) != "none":
        yield "parameters", parameters
    if summary.defaults:
        yield "", f"{joined(summary.defaults)} left out: {DEFAULTS}"
    yield from _problem(summary)
    counts = (
        f"{summary.score.scored_rows:,} scored, {summary.pending_rows:,} pending (no outcome), "
        f"{summary.empty_rows:,} empty; {count(summary.sleeping_cells, 'cell')} of sleeping experts"
    )
    yield "rows", counts
    if coverage := summary.score.coverage:
        yield "coverage", coverage_in_words(coverage.covered, coverage.rows, coverage.level)


def _problem(result: Summary | Landscape) -> Iterator[Line]:
    trick = f"{result.loss}, {'with' if result.gradient else 'without'} the gradient trick"
    yield "loss", trick if result.loss else "as given"
    yield "timing", result.timing


def _baselines(score: Score) -> Iterator[Line]:
    yield "plain average", _number(score.average_mean_loss)
    awake = f", in its {count(score.best_expert_rows, 'row')}" * (score.best_expert_rows < score.scored_rows)
    yield "best expert", f"{_number(score.best_expert_mean_loss):<14} {score.best_expert}{awake}"


def _experts(score: Score) -> list[str]:
    standings = (
        Standing(name, each.mean_loss, _number(each.mean_loss), each.rows)
        for name, each in score.expert_losses.items()
    )
    return ["", EXPERTS_HEADING, *_aligned(standing_rows(standings, score.scored_rows))]


def _in_one_line(score: Score) -> str:
    if not score.scored_rows:
        return "no row scored"
    return (
        f"combined {_number(score.mean_loss)}, plain average {_number(score.average_mean_loss)}, "
        f"best expert {_number(score.best_expert_mean_loss)} ({score.best_expert})"
    ) + (f", coverage {score.coverage.share:.2%}" if score.coverage else "")


def _number(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.8g}"


def _plain(lines: Iterable[Text]) -> list[str]:
    return [line.plain for line in lines]


def _aligned(lines: Iterable[Line]) -> list[str]:
    return _plain(table_lines(lines))
