"""The pages as commands write them, and as a browser shows them."""

import base64
import html
import os
import re
import shutil
import subprocess
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from support import ROOT, cli, write_csv

from regretlab import FixedShare, reports, verify
from regretlab.cli.options import InputOptions
from regretlab.reference import Bound
from regretlab.reference.problems.problem import Problem
from regretlab.reference.theorems import catalogue
from regretlab.reports.pages import page_of
from regretlab.runner.results import Played

EXAMPLES = ROOT / "docs" / "examples"
NAMES = ["<script>", "$x$", "_a", r"$\frac{$", "専門家"]
CELLS = np.random.default_rng(0).integers(0, 9, (12, len(NAMES))) / 8


def labels_in(page):
    images = re.findall(r'base64,([^"]*)"', page)
    return {text for image in images for text in ElementTree.fromstring(base64.b64decode(image)).itertext()}


@pytest.fixture(scope="module")
def audit_page():
    losses = pd.DataFrame(CELLS, columns=NAMES)
    return reports.page(verify.audit(FixedShare, losses), losses)


def test_names_stay_text(audit_page):
    assert "<script" not in audit_page
    assert "&lt;script&gt;" in audit_page
    assert set(NAMES) <= labels_in(audit_page)


def test_verdicts_come_first_and_nothing_is_fetched(audit_page):
    assert audit_page.index("No bound is exceeded") < audit_page.index("<img")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', audit_page))


def test_every_claim_is_typeset():
    assert page_of("", [], list(catalogue().values())).count("<img") == len(catalogue())


def test_among_many_audits_a_violation_comes_first():
    problem = Problem.of([[0, 1], [1, 0]])
    good, bad = (
        verify.audit(FixedShare, problem, claims=claim) for claim in ("theorem-2", Bound("no", "0*U"))
    )
    page = reports.audit_page([("good", good), ("bad", bad)])
    assert "violated in 1, holds in 1" in page
    assert page.index("<th>bad</th>") < page.index("<th>good</th>")


def test_a_counterexample_has_its_page():
    result = verify.falsify("corollary-3-printed", seconds=60)
    page = reports.falsify_page(result)
    assert result.counterexample.witness.regret.shown(12) in page
    assert "Refuted" in page
    assert "Not drawn" not in page


@pytest.mark.parametrize(("command", "label"), [("run", "prediction"), ("tune", "mean loss")])
def test_commands_write_a_page_and_print_the_same(command, label, tmp_path):
    arguments = [command, EXAMPLES / "forecasts.csv", "--outcome", "y"]
    outcome = cli(*arguments, "--report", tmp_path / "page.html")
    assert outcome == cli(*arguments)
    assert outcome.status == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert label in labels_in(page)
    assert "Not drawn" not in page


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_page_never_replaces_the_input(command, tmp_path):
    file = write_csv(tmp_path / "losses.csv", ["a", "b"], [[0, 1]])
    for report in (file, tmp_path / "absent" / "page.html"):
        outcome = cli(command, file, "--report", report)
        assert (outcome.status, outcome.out) == (2, "")
    assert file.read_text() == "a,b\n0,1\n"


def test_a_recorder_keeps_series_apart_in_bounded_memory():
    recorder, rows = reports.Recorder(InputOptions()), 100_000
    series, cells = np.tile(["a", "b"], rows // 2), np.tile([[0.0, 1], [1, np.nan]], (rows // 2, 1))
    weights, losses = np.tile([[0.5, 0.5], [1, 0]], (rows // 2, 1)), np.tile([0.5, 1], rows // 2)
    for _ in range(10):
        recorder(
            Played(
                ("x", "y"),
                {},
                series,
                np.arange(rows),
                np.arange(rows) * 1.0,
                cells,
                None,
                None,
                weights,
                losses,
            )
        )
    assert recorder.tracks["a"].gains.running_totals[-1].tolist() == [250_000, -250_000]
    assert recorder.tracks["b"].gains.running_totals[-1].tolist() == [0, 0]
    assert len(recorder.tracks["a"].weights.sums) == len(recorder.tracks["a"].times) <= 512


def test_a_runs_figures_have_dates_and_give_the_best_expert_one_colour(tmp_path):
    """The best expert has almost no weight, since the prior gives it none."""
    losses = np.random.default_rng(0).uniform(0.4, 0.6, (20, 12)).round(2)
    losses[:, 11] = 0.25
    rows = [[f"2025-03-{day:02}", *row] for day, row in enumerate(losses.tolist(), 1)]
    table = write_csv(tmp_path / "in.csv", ["date", *"abcdefghijkl"], rows)
    with mock.patch("regretlab.reports.runs.page_of", return_value="") as page_of:
        cli("run", table, "--eta", "0.01", "--prior", "100," * 11 + "1", "--report", tmp_path / "page.html")
    colours = []
    for panel in page_of.call_args.args[1][1].panels:
        axes = panel.figure.axes[0]
        assert [label.get_text() for label in axes.get_xticklabels()][::5] == ["2025-03-01", "2025-03-20"]
        legend = axes.get_legend()
        shown = zip(legend.get_texts(), legend.legend_handles, strict=True)
        colours.append(
            {
                text.get_text(): to_hex(
                    each.get_facecolor() if hasattr(each, "get_facecolor") else each.get_color()
                )
                for text, each in shown
            }
        )
    assert "l" in colours[1]
    assert colours[1].items() <= colours[0].items()


def test_a_thousand_experts_make_a_small_page(tmp_path):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).random((600, 1000)))
    report = tmp_path / "page.html"
    assert (
        cli("run", tmp_path / "wide.npy", "--eta", 1, "--output", os.devnull, "--report", report).status == 0
    )
    assert report.stat().st_size < 500_000
    assert "992 more" in labels_in(report.read_text("utf-8"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_every_image(audit_page, tmp_path):
    # The page allows no script, so another page frames it and looks inside.
    viewer = tmp_path / "viewer.html"
    viewer.write_text(
        f'<meta charset="utf-8"><iframe width="1000" srcdoc="{html.escape(audit_page)}"></iframe><script>'
        "onload = () => { const page = frames[0].document; document.body.textContent = "
        "`shown ${[...page.images].filter(image => image.naturalWidth > 0).length}, "
        "scripts ${page.scripts.length}, too wide ${page.documentElement.scrollWidth > 1000}` }</script>",
        "utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", viewer.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert f"shown {audit_page.count('<img')}, scripts 0, too wide false" in shown
