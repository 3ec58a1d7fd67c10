import json
import pickle

import numpy as np
import pandas as pd
import pytest
from algorithm_names import limits_losses

from regretlab import FixedShare, Forecaster, Hedge, InputError, PastPosteriors, reference
from regretlab.reference import tune
from regretlab.reference.algorithms import families

source = np.random.default_rng(5)
OUTCOMES = source.normal(0, 1, 30)
FORECASTS = OUTCOMES[:, None] + source.normal(0, [0.3, 0.6, 1], (30, 3))
FORECASTS[3, 0] = FORECASTS[7] = OUTCOMES[11] = np.nan
ALGORITHMS = [tune.for_switches(3, 30, 2, family=name) for name in families()] + [
    PastPosteriors(1, "0.1", "decaying")
]


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda each: each.name)
@pytest.mark.parametrize("block", [1, 3])
def test_a_stream_saved_after_every_row_is_one_pass(algorithm, block):
    scale = 1 / 8 if limits_losses(algorithm.name) else 1
    gradient, block = (False, 1) if algorithm.needs_unit_losses else (None, block)
    table, outcomes = scale * FORECASTS, scale * OUTCOMES
    resumed, unbroken = (Forecaster(algorithm, 3, gradient=gradient) for _ in range(2))
    exact = reference.combine(algorithm, table, outcomes, blocks=block, gradient=gradient)
    expected = exact.predictions.astype(float)
    for row, (forecasts, outcome) in enumerate(zip(table, outcomes, strict=True)):
        assert resumed.predict(forecasts) == pytest.approx(expected[row], rel=1e-11, nan_ok=True)
        for forecaster in (resumed, unbroken):
            forecaster.update(forecasts, outcome, end_block=(row + 1) % block == 0)
        resumed = Forecaster.from_json(json.loads(json.dumps(resumed.to_json(), allow_nan=False)))
    assert (resumed.weights == pickle.loads(pickle.dumps(unbroken)).weights).all()


def test_forecasts_by_name_may_come_in_any_order_or_be_absent():
    forecaster = Forecaster(Hedge(1, prior=[1, 3, 4]), ["a", "b", "c"])
    assert (
        forecaster.predict({"b": 8, "a": 4})
        == forecaster.predict(pd.Series({"b": 8, "a": 4}))
        == pytest.approx(7)
    )
    with pytest.raises(InputError, match="'d' is not among the experts"):
        forecaster.predict({"d": 1})


def test_a_weight_far_below_the_smallest_float_survives_a_save(tmp_path):
    forecaster = Forecaster(Hedge(1), 2, loss=None)
    forecaster.update([0, 1600])
    forecaster.save(tmp_path / "state.json")
    forecaster = Forecaster.load(tmp_path / "state.json")
    forecaster.update([1601, 0])
    assert forecaster.weights[0] == pytest.approx(1 / (1 + np.e))
    assert [path.name for path in tmp_path.iterdir()] == ["state.json"]


@pytest.mark.parametrize(
    ("forecasts", "outcome"),
    [([1, np.inf], 0), ([1, 2], np.inf), ([1], 0), ([1, 2], "x"), ([1e200, -1e200], 1e200)],
)
def test_a_refused_update_changes_nothing(forecasts, outcome):
    forecaster = Forecaster(FixedShare(1, "0.1"), 2)
    before = forecaster.to_json()
    with pytest.raises(InputError):
        forecaster.update(forecasts, outcome)
    assert forecaster.to_json() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format 3"),
        ({"kind": "other"}, "not a regretlab-forecaster"),
        ({"experts": ["a"]}, "damaged"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Forecaster.from_json(Forecaster(Hedge(1), 2).to_json() | change)
