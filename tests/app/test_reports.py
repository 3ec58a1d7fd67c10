"""Figures hold the right curves, and pages keep their verdicts whatever floats can or cannot draw."""

import math
import pickle
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import textbook
from algorithm_names import sampled
from support import ROOT

from regretlab import FixedShare, GeneralizedShare, Hedge, fast, reference, reports, verify
from regretlab.reference import Bound
from regretlab.reference.simulation.runs import NUMBER_SYSTEMS
from regretlab.reports.bins import MOST_BINS, Bins
from regretlab.verify import plugins

TURNS = [[0, 1]] * 3 + [[1, 0]] * 3
LOSSES = np.random.default_rng(0).integers(0, 9, (24, 3)) / 16 + np.repeat(1 - np.eye(3), 8, axis=0) / 2
SHARE = FixedShare(eta=1, alpha="1/10")


def drawn(algorithm, losses, **arguments):
    return reports.figures(verify.audit(algorithm, losses, **arguments), losses, **arguments)


def bound_and_regret(figure):
    return [line.get_ydata() for line in figure.axes[-1].lines[:2]]


def test_curves_are_those_of_the_textbook():
    weight, regret = 0.5, [0]
    for losses in TURNS:  # the best path loses nothing
        regret.append(regret[-1] + weight * losses[0] + (1 - weight) * losses[1])
        first, second = weight * math.exp(-losses[0]), (1 - weight) * math.exp(-losses[1])
        weight = 0.9 * first / (first + second) + 0.05
    stay = -math.log(0.95)  # of theorem-2-sharp, the tightest that needs no statistics
    charges = np.array([math.log(2), stay, stay, math.log(20), stay, stay]) + 1 / 8
    figures = reports.figures(verify.audit(SHARE, TURNS, switches=1, claims="theorem-2"), TURNS, switches=1)
    assert np.allclose(bound_and_regret(figures["regret"]), [[0, *charges.cumsum()], regret])
    assert np.allclose(figures["switches"].axes[0].lines[0].get_ydata(), [regret[-1] - 3, regret[-1]])
    landscape = figures["landscape"].axes[0].images[0].get_array()
    assert landscape[5, 4] == pytest.approx(regret[-1] / 6)  # alpha = 0.1 at the audited eta
    assert np.allclose(landscape[-1], 0.5)  # alpha = 1 is the plain average


@pytest.mark.parametrize("name", sampled("adahedge", "squint", "opera-boa"))
def test_every_algorithm_is_drawn(name):
    figures = drawn(name, LOSSES[::2], switches=2)
    assert {"weights", "regret", "switches"} <= figures.keys(), figures.captions
    if name.startswith(("opera", "halving", "weighted-majority")):  # none has a bound on these losses
        assert "tightest" not in figures
        return
    bound, regret = bound_and_regret(figures["tightest"])
    assert regret[-1] <= bound[-1]
    assert "charged so far" in figures.captions["tightest"]


@pytest.mark.parametrize(
    "arguments",
    [{"blocks": 5}, {"outcomes": LOSSES[:, 0] / 2}, {"outcomes": LOSSES[:, 0] / 2, "gradient": False}],
    ids=["blocks", "gradient", "exp-concave"],
)
def test_sleepers_blocks_and_forecasts_end_at_the_certified_numbers(arguments):
    cells = LOSSES.copy()
    cells[3:6, 1] = cells[10] = np.nan
    audit = verify.audit(FixedShare(eta="1/4", alpha="1/10", prior=[1, 2, 3]), cells, **arguments)
    figures, shifting = reports.figures(audit, cells, **arguments), audit.regret["shifting"]
    assert len(figures) == 5, figures.captions
    assert "charged so far" in figures.captions["regret"]
    ends = [curve[-1] for curve in bound_and_regret(figures["regret"])]
    assert ends == pytest.approx([float(shifting.bound), float(shifting.value)])


def test_a_rule_and_a_claim_of_ones_own():
    file = ROOT / "docs" / "examples" / "my_rule.py"
    rule, claim = plugins.family(f"{file}:floor_share"), plugins.claim(f"{file}:FLOOR_BOUND")
    figures = drawn(rule, LOSSES, eta=1, claims=[claim])
    assert len(figures) == 5, figures.captions
    assert "floor-bound: what it has charged so far" in figures.captions["tightest"]


def test_a_rule_that_jax_cannot_trace_is_drawn_from_the_reference():
    def branching(ops, step):
        return step.v if step.v[0] > 0 else step.v[::-1]

    own, hedge = (drawn(each, TURNS, eta=1)["regret"] for each in (GeneralizedShare(branching), Hedge))
    assert np.allclose(bound_and_regret(own)[0], bound_and_regret(hedge)[0])  # neither has a finite bound


def test_logged_weights_are_drawn_in_place_of_the_algorithms():
    log = [[1, 3]] * 6
    audit = verify.audit(SHARE, TURNS, weights=log, switches=1)
    regret = bound_and_regret(reports.figures(audit)["regret"])[1]
    assert np.allclose(np.diff(regret), [0.75] * 3 + [0.25] * 3)


def test_a_given_comparator_is_drawn_with_the_bound_that_it_breaks():
    figures = drawn(SHARE, TURNS, comparator=[0, 0, 0, 1, 1, 1], claims=[Bound("wish", "U/100")])
    bound, regret = bound_and_regret(figures["comparator"])
    assert np.allclose(bound, np.arange(7) / 100)
    assert regret[-1] > bound[-1]


@pytest.mark.parametrize(
    ("algorithm", "losses", "said"),
    [
        (FixedShare, [[0.5]], "Weights over time"),
        (Hedge(eta=1), TURNS, "The bound of theorem-2 is infinite"),
        (SHARE, [[None, 1], [1, None]], "best path"),
        (FixedShare, [["1e400", 0], [0, "1e400"]], "too large for float"),
        (
            SHARE,
            [[10**30 + cell for cell in row] for row in TURNS],
            "Against the best path, the regret ends at",
        ),
        (FixedShare(eta="1e400", alpha="1/10"), TURNS, "Not drawn"),
    ],
    ids=["one cell", "infinite bound", "sleepers", "huge", "cancelling", "huge rate"],
)
def test_awkward_inputs_keep_their_verdicts(algorithm, losses, said):
    audit = verify.audit(algorithm, losses, claims="theorem-2")
    page = reports.page(audit, losses)
    assert said in page
    assert f'<td class="{audit.claims[0].verdict}">' in page


def test_an_audit_is_drawn_from_the_run_that_it_keeps(tmp_path):
    audit = pickle.loads(pickle.dumps(verify.audit(SHARE, TURNS, switches=1, comparator=[0] * 6)))
    played = np.array(textbook.run("fixed-share", TURNS, SHARE.eta, SHARE.alpha)[0], float)[:-1]
    regret = bound_and_regret(reports.figures(audit)["comparator"])[1]
    assert np.allclose(np.diff(regret), (played * TURNS).sum(axis=1) - np.array(TURNS)[:, 0])
    reports.save(audit, tmp_path / "page.html")
    assert "Not drawn" not in (tmp_path / "page.html").read_text()


def test_bins_do_not_depend_on_how_rows_arrive():
    values = np.random.default_rng(1).random((5000, 2))
    values[::7, 0] = np.nan
    bins = Bins(2)
    for part in np.split(values, [1, 1, 700, 3001]):
        bins.add(part)
    stretches = np.split(values, bins.edges[1:-1])
    assert len(stretches) <= MOST_BINS
    assert np.allclose(bins.means, [np.nanmean(stretch, axis=0) for stretch in stretches])
    assert np.allclose(bins.running_totals[-1], np.nansum(values, axis=0))


def test_the_host_programs_matplotlib_is_left_alone():
    program = """
import sys, matplotlib
from regretlab import reports, verify
matplotlib.rcParams["text.usetex"] = True
before = dict(dict.items(matplotlib.rcParams))
figure = reports.figures(verify.audit("hedge", [[0, 1]], claims="lemma-1"), [[0, 1]])["weights"]
assert figure._repr_png_().startswith(b"\\x89PNG")
assert dict(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("call", [verify.audit, fast.run, reference.run])
def test_a_notebook_shows_names_as_text(call):
    shown = call(SHARE, pd.DataFrame(TURNS * 50, columns=["<b>", "a"]))._repr_html_()
    assert "&lt;b&gt;" in shown
    assert "<b>" not in shown
    assert len(shown) < 4000


@pytest.mark.parametrize("numbers", NUMBER_SYSTEMS)
def test_a_notebook_shows_a_runs_first_row(numbers):
    shown = reference.run(Hedge(eta="log(2)"), TURNS, numbers=numbers)._repr_html_()
    first = re.findall("<td>(.*?)</td>", shown)[:5]
    assert list(map(Fraction, first)) == [1, *[Fraction(1, 2)] * 4]
