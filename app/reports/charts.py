"""The kinds of figure. They take plain arrays, and know nothing of audits or runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgba_array
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from regretlab.reference.problems.shapes import Array
from regretlab.reports.bins import Bins
from regretlab.reports.canvas import BLUE, COLOURS, GREY, INK, RED, Chart, literal, require_drawable

_MOST_MARKED_POINTS = 40
_MOST_NAMED_ROWS = 16
_DATES_SHOWN = 6
_MARKERS = "*osD^"


def weights(
    played: Bins, names: Sequence[str], unit: str, path: Array | None = None, named: Array | None = None
) -> Chart:
    """Stacked, under a strip for `path`, which has an expert's column for each row.

    The `named` experts get the colours in turn. By default they are the path's, and then the heaviest.
    """
    means, edges = np.nan_to_num(played.means), played.edges
    if named is None:
        on_path = np.zeros(len(names)) if path is None else np.bincount(path, minlength=len(names))
        named = np.sort(np.lexsort((-means.sum(axis=0), -on_path))[: len(COLOURS)])
    layers, labels = list(means.T[named]), [literal(names[j]) for j in named]
    if others := len(names) - len(named):
        layers.append(np.delete(means, named, axis=1).sum(axis=1))
        labels.append(f"{others:,} more")
    chart = Chart(3.3)
    if path is None:
        axes = chart.subplots()
    else:
        strip, axes = chart.subplots(2, sharex=True, height_ratios=(1, 12))
        palette = np.full(len(names), GREY)
        palette[named] = COLOURS[: len(named)]
        midway = path[(edges[:-1] + edges[1:]) // 2]
        strip.pcolormesh(edges + 0.5, [0, 1], to_rgba_array(palette[midway])[None], rasterized=True)
        _as_strip(strip, ["best path"])
    steps = np.pad(layers, ((0, 0), (0, 1)), "edge")
    areas = axes.stackplot(edges + 0.5, steps, colors=[*COLOURS, GREY], step="post", rasterized=True)
    axes.set(ylim=(0, 1), ylabel="weight", xlim=(0.5, played.rows + 0.5))
    _counting(axes, unit)
    _legend(axes, areas[::-1], labels[::-1])
    return chart


def curves(
    x: Array, lines: Mapping[str, Array], unit: str, quantity: str, colours: Sequence[str] = COLOURS
) -> Chart:
    chart = Chart()
    axes = chart.subplots()
    _plot(axes, x, lines, colours)
    axes.set_ylabel(quantity)
    _counting(axes, unit)
    return chart


def dated(chart: Chart, rows: Array, seconds: Array) -> Chart:
    """With the dates of a few of these rows on its axis of rows."""
    if len(rows):
        shown = np.unique(np.linspace(0, len(rows) - 1, _DATES_SHOWN).round().astype(int))
        moments = seconds[shown].astype("datetime64[s]")
        days = moments.astype("datetime64[D]")
        texts = np.datetime_as_string(
            days if len(set(days.tolist())) == len(days) else moments.astype("datetime64[m]")
        )
        chart.axes[0].set_xticks(rows[shown], [text.replace("T", "\n") for text in texts])
        chart.axes[0].set_xlabel("")
    return chart


def regret_and_bound(
    x: Array, regret: Array, bound: Mapping[str, Array], masses: Mapping[str, Array]
) -> Chart:
    """`masses` has, for each expert of the comparator, its mass in each stretch between two of `x`."""
    chart = Chart(3 + 0.18 * len(masses))
    if masses:
        strip, axes = chart.subplots(2, sharex=True, height_ratios=(len(masses), 14))
        cells = np.array(list(masses.values()))
        # The least mass stays visible, since one round in a million may be the whole witness.
        shades = np.where(cells > 0, 0.4 + 0.6 * cells / (cells.max() or 1), 0)
        strip.pcolormesh(
            x, np.arange(len(masses) + 1), shades, cmap="Blues", vmin=0, vmax=1.2, rasterized=True
        )
        _as_strip(strip, [literal(name) for name in masses])
    else:
        axes = chart.subplots()
    _plot(axes, x, {**bound, "regret": regret}, [RED] * len(bound) + [BLUE])
    for line in axes.lines[: len(bound)]:
        line.set_linestyle("--")
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_ylabel("regret so far")
    _counting(axes, "round")
    _legend(axes, axes.lines[: len(bound) + 1], [*map(literal, bound), "regret"])
    return chart


def table(cells: Bins, names: Sequence[str], quantity: str) -> Chart:
    require_drawable(cells.means)
    chart = Chart(1.3 + 0.2 * min(len(names), _MOST_NAMED_ROWS))
    axes = chart.subplots()
    rows = np.arange(len(names) + 1) + 0.5
    mesh = axes.pcolormesh(cells.edges + 0.5, rows, cells.means.T, cmap="Oranges", rasterized=True)
    if len(names) <= _MOST_NAMED_ROWS:
        axes.set_yticks(rows[1:] - 0.5, [literal(name) for name in names])
    axes.invert_yaxis()
    axes.set_ylabel("expert")
    _counting(axes, "round")
    chart.colorbar(mesh, label=quantity, aspect=8)
    return chart


def landscape(grid: Mapping[str, Sequence[float]], mean_loss: Array, marks: Mapping[str, Any]) -> Chart:
    """Over one parameter or two, evenly by grid point. `marks` are algorithms, by label."""
    require_drawable(mean_loss)
    chart = Chart(3.7)
    axes = chart.subplots()
    across, *up = grid
    least = np.unravel_index(mean_loss.argmin(), mean_loss.shape)
    if up:
        # A square root spends more of the colours near the least loss, where the choice is made.
        mesh = axes.imshow(mean_loss.T, origin="lower", aspect="auto", cmap="viridis_r", norm=PowerNorm(0.5))
        chart.colorbar(mesh, label="mean loss")
        axes.set_yticks(range(len(grid[up[0]])), [f"{value:.3g}" for value in grid[up[0]]])
    else:
        axes.plot(mean_loss, ".-", color=BLUE)
    axes.set_xticks(range(len(grid[across])), [f"{value:.3g}" for value in grid[across]])
    axes.set(xlabel=across, ylabel=up[0] if up else "mean loss")
    points: dict[str, list[Any]] = {"best on the grid, in hindsight": list(least)}
    for label, algorithm in marks.items():
        values = algorithm.parameters()
        if grid.keys() <= values.keys():
            points[label] = [_place(float(values[name]), grid[name]) for name in grid]
    handles = []
    for marker, (x, *y) in zip(_MARKERS, points.values(), strict=False):
        height = y or np.interp(x, range(len(mean_loss)), mean_loss)
        look: dict[str, Any] = (
            {"ms": 13, "mfc": RED, "zorder": 3} if marker == "*" else {"ms": 9, "mfc": "white"}
        )
        handles += axes.plot(x, height, marker, mec=INK, clip_on=False, **look)
    chart.legend(handles, [literal(label, 70) for label in points], loc="outside lower left", ncols=2)
    return chart


def _place(value: float, axis: Sequence[float]) -> float:
    """Between grid points by ratio, and at the edge if beyond it."""
    logs = np.log(np.maximum([value, *axis], np.finfo(float).tiny))
    return float(np.interp(logs[0], logs[1:], range(len(axis))))


def _plot(axes: Axes, x: Array, lines: Mapping[str, Array], colours: Sequence[str]) -> None:
    require_drawable(*lines.values())
    marker = "." if len(x) <= _MOST_MARKED_POINTS else ""
    for values, colour in zip(lines.values(), colours, strict=False):
        axes.plot(x, values, color=colour, marker=marker, linewidth=1.4, clip_on=False)
    if len(x) > 1:
        axes.set_xlim(x[0], x[-1])
    axes.grid(axis="y", color="#eceef0")
    if len(lines) > 1 or "" not in lines:
        _legend(axes, axes.lines, [literal(label) for label in lines])


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    axes.legend(list(handles), labels, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0)


def _counting(axes: Axes, unit: str) -> None:
    axes.set_xlabel(unit)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _as_strip(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
