"""regretlab tune, against a plain loop."""

import math

import numpy as np
import pytest
from algorithm_names import sampled
from support import cli, write_csv

from regretlab.reference.algorithms import families

RANDOM = np.random.default_rng(0)
OUTCOMES = RANDOM.normal(size=16).round(3)
FORECASTS = (OUTCOMES[:, None] + RANDOM.normal(size=(16, 3)) * [0.5, 1, 2]).round(3)


def mean_square_error(eta, alpha, block=1):
    weights, errors = np.full(3, 1 / 3), []
    for x, y in zip(FORECASTS.reshape(-1, block, 3), OUTCOMES.reshape(-1, block), strict=True):
        errors += list(x @ weights - y)
        gradient = 2 * (x @ weights - y) @ x
        weights = weights * np.exp(-eta * (gradient - gradient.min()))
        weights = alpha / 3 + (1 - alpha) * weights / weights.sum()
    return np.mean(np.square(errors))


def saved(folder, scale=1):
    return write_csv(folder / "in.csv", "yabc", (np.column_stack([OUTCOMES, FORECASTS]) * scale).tolist())


@pytest.mark.parametrize("block", [1, 4])
def test_the_landscape_is_each_points_own_loss(tmp_path, block):
    found = cli("tune", saved(tmp_path), "--outcome", "y", "--block", block, "--json").json
    etas, alphas = found["grid"].values()
    # Larger rates amplify rounding, in the loop above as well.
    calm = [[mean_square_error(eta, alpha, block) for alpha in alphas] for eta in etas if eta <= 0.3]
    np.testing.assert_allclose(found["mean_loss"][: len(calm)], calm, rtol=1e-12)
    assert found["score"]["mean_loss"] == pytest.approx(np.min(found["mean_loss"]), rel=1e-9)
    assert (found["rounds"], found["in_hindsight"]) == (16 // block, True)


def test_the_theorems_tuning_and_auto_stand_beside_it(tmp_path):
    file = saved(tmp_path)
    found = cli("tune", file, "--outcome", "y", "--switches", 3, "--json").json
    _, theorem, auto = found["rivals"]
    spread = (2 * abs(FORECASTS - OUTCOMES[:, None]).max(axis=1) * np.ptp(FORECASTS, axis=1)).max()
    entropy = -math.log(1 / 4) / 4 - 3 * math.log(3 / 4) / 4
    eta = math.sqrt(8 * (4 * math.log(3) + 16 * entropy) / 16) / float(f"{spread:.6g}")
    assert theorem["mean_loss"] == pytest.approx(mean_square_error(eta, 1 / 4), rel=1e-12)
    ran = cli("run", file, "--outcome", "y", "--json", "--output", tmp_path / "out.csv").json
    assert auto["mean_loss"] == pytest.approx(ran["mean_loss"], rel=1e-12)


def test_the_grid_follows_the_scale_and_holds_what_is_given(tmp_path):
    small, large = (
        cli("tune", saved(tmp_path, scale), "--outcome", "y", "--alpha", "0.1", "--json").json
        for scale in (1, 1000)
    )
    assert (list(small["grid"]), small["best"]["alpha"], small["on_edge"]) == (["eta"], "1/10", [])
    np.testing.assert_allclose(large["grid"]["eta"], np.array(small["grid"]["eta"]) / 1e6)


@pytest.mark.parametrize("name", sampled("flipflop", "polynomial", any_losses=True))
def test_every_algorithm_is_shown_as_hindsight(tmp_path, name):
    result = cli("tune", saved(tmp_path), "--outcome", "y", "--algorithm", name)
    assert result.status == 0, result.err
    assert ("in hindsight" in result.out) == bool(families()[name]().parameter_names())
    assert "auto, from past rounds only" in result.out


def test_each_series_has_its_own_landscape(tmp_path):
    rows = [["n", 1.5, 2.5], ["s", 1.5, 1.5], ["n", 3, 2.5], ["s", 1.5, 6]]
    file = write_csv(tmp_path / "in.csv", ["site", "a", "b"], rows)
    found = cli("tune", file, "--by", "site", "--input", "prices", "--alpha", 0, "--json").json["landscapes"]
    assert [(each["series"], each["score"]["best_expert"]) for each in found] == [("n", "a"), ("s", "b")]
    assert [each["score"]["mean_loss"] for each in found] == pytest.approx(-np.log([1.5, 2.5]))


def test_a_file_with_no_outcome_is_refused(tmp_path):
    result = cli("tune", write_csv(tmp_path / "in.csv", "yab", [[None, 1.5, 2]]), "--outcome", "y")
    assert result.status == 2
    assert "nothing to tune on" in result.err
