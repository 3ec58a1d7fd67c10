"""A round with no regret on paper must teach nothing, however floats round it."""

import numpy as np
import pytest
from support import cli, write_csv

from regretlab import Auto, Forecaster, fast, reference

LATER = [["21", "25", "21.1"], ["22", "26", "22.1"], ["20", "24", "20.2"]]
TIED = [["20.1", "20.3", "20.2"], *LATER]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TIED, {}),
        (TIED, {"loss": "absolute"}),
        ([["19.9", "19.3", "19.6"], *LATER], {"gradient": False}),
        ([["-0.1", "-0.2", "0.3", "0"], ["1", "2", "6", "0"]], {}),
        ([["1", "2", "6", "3"]] * 12, {}),
    ],
)
def test_auto_learns_nothing_from_a_rounding_error(rows, options):
    exact = np.array(rows, object)
    forecasts, outcomes = exact[:, :-1].astype(float), exact[:, -1].astype(float)
    true = reference.combine(Auto(), exact[:, :-1].tolist(), exact[:, -1].tolist(), **options).predictions
    assert float(true[1]) == pytest.approx(forecasts[1].mean())
    forecaster, streamed = Forecaster(experts=forecasts.shape[1], **options), []
    for row, outcome in zip(forecasts, outcomes, strict=True):
        streamed.append(forecaster.predict(row))
        forecaster.update(row, outcome)
    for predictions in (streamed, fast.combine(Auto(), forecasts, outcomes, **options).predictions):
        np.testing.assert_allclose(predictions, np.array(true, float), atol=1e-12)


def test_the_log_of_a_run_through_a_tie_conforms(tmp_path):
    table, log = write_csv(tmp_path / "tied.csv", ["a", "b", "y"], TIED), tmp_path / "log.csv"
    assert cli("run", table, "--outcome", "y", "--output", log).status == 0
    assert cli("audit", table, "--outcome", "y", "--algorithm", "auto", "--weights", log).status == 0
