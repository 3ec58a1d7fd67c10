"""Data frames are read by their labels, and results keep them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from regretlab import Auto, FixedShare, Forecaster, Hedge, InputError, certificates, fast, reference, verify

NUMBERS = (10 + np.random.default_rng(0).normal(size=(12, 3))).round(2)
FRAME = pd.DataFrame(
    NUMBERS, pd.date_range("2025-01-30", periods=12, freq="6h", name="when"), ["y", "a", "b"]
)
X, Y = FRAME[["a", "b"]], FRAME["y"]
RULE = FixedShare("1/2", "1/20")
SIDES = pytest.mark.parametrize("side", [fast, reference])


def on_arrays(rule=RULE, **options):
    return reference.combine(rule, NUMBERS[:, 1:], NUMBERS[:, 0], **options).predictions.astype(float)


def close(left, right):
    np.testing.assert_allclose(np.asarray(left, float), right, rtol=1e-12)


@SIDES
@pytest.mark.parametrize(
    "index", [FRAME.index, FRAME.index.strftime("%d/%m/%Y %H:%M"), FRAME.index.tz_localize("CET")]
)
def test_a_frame_is_run_in_time_order_and_answered_in_its_own(side, index):
    frame = FRAME.set_axis(index).iloc[::-1]
    run = side.combine(RULE, frame, "y")
    close(run.predictions[::-1], on_arrays())
    result = run.to_frame()
    assert (list(result), result.index.equals(frame.index)) == (["prediction", "loss", "a", "b"], True)
    close(result["prediction"], (result[["a", "b"]] * frame[["a", "b"]]).sum(axis=1))
    close(run.mean_loss, np.mean((on_arrays() - Y) ** 2))


@SIDES
def test_polars_keeps_its_column_of_dates(side):
    frame = pl.DataFrame(
        {"when": FRAME.index.to_numpy(), **{name: FRAME[name].to_numpy() for name in FRAME}}
    ).reverse()
    result = side.combine(RULE, frame, "y", blocks="day").to_frame()
    assert result["when"].equals(frame["when"])
    close(result["prediction"].reverse(), on_arrays(blocks=4))


@SIDES
def test_outcomes_are_matched_by_label(side):
    close(side.combine(RULE, X, Y.iloc[::-1]).predictions, on_arrays())
    close(
        side.combine(RULE, X.reset_index(drop=True), Y.reset_index(drop=True).iloc[::-1]).predictions,
        on_arrays(),
    )
    close(side.combine(RULE, X.iloc[::-1], Y.to_numpy()[::-1]).predictions[::-1], on_arrays())
    close(side.combine(RULE, X.reset_index(), Y.iloc[::-1]).predictions, on_arrays())
    for shifted, frame in ((Y.shift(freq="6h"), X), (Y.set_axis(range(1, 13)), X.reset_index(drop=True))):
        with pytest.raises(InputError, match="there is none for the row"):
            side.combine(RULE, frame, shifted)


@SIDES
def test_a_prior_is_matched_by_name(side):
    named = Hedge(1, prior=pd.Series({"b": 9, "a": 1}))
    close(side.combine(named, X, Y).predictions, on_arrays(Hedge(1, prior=[1, 9])))
    close(Forecaster(named, ["a", "b"]).weights, [0.1, 0.9])
    assert verify.audit(Hedge, X, outcomes=Y, prior={"b": 9, "a": 1}).algorithm.prior[0] * 10 == 1
    with pytest.raises(InputError, match="must name exactly"):
        side.combine(named, X.set_axis(["a", "c"], axis=1), Y)


@SIDES
@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME, "'y' is the outcome"),
        (X.assign(store=4711), "'store' stays far"),
        (X.assign(t=range(12)), "'t' counts"),
        (X.assign(b=np.where(np.arange(12) == 5, -999, X["b"])), "row 6, column 'b': -999"),
    ],
)
def test_what_is_no_forecast_is_refused(side, frame, cause):
    with pytest.raises(InputError, match=cause):
        side.combine(RULE, frame, Y)
    assert side.combine(RULE, frame, Y, allow_wild=True).experts == tuple(frame)


@SIDES
def test_rows_that_share_a_time_must_be_blocks(side):
    daily = FRAME.set_axis(FRAME.index.normalize())
    with pytest.raises(InputError, match="rows 1 and 2 both have"):
        side.combine(RULE, daily, "y")
    close(side.combine(RULE, daily, "y", blocks="day").predictions, on_arrays(blocks=4))


@pytest.mark.parametrize("rule", [RULE, Auto()])
def test_both_sides_agree_under_a_delay(rule):
    cells = NUMBERS.copy()
    cells[[2, 7], 1], cells[4, 0], cells[9, 1:] = np.nan, np.nan, np.nan
    exact = reference.combine(rule, cells[:, 1:], cells[:, 0], blocks=2, delay=3)
    batch = fast.combine(rule, [cells[:, 1:]] * 2, [cells[:, 0]] * 2, blocks=2, delay=3)
    for name in ("predictions", "losses", "weights"):
        close(getattr(batch, name)[1], getattr(exact, name).astype(float))


def test_what_goes_with_an_audit_is_matched_by_label(tmp_path):
    discount, path = pd.Series(np.arange(12) / 16, X.index), pd.Series(["a"] * 4 + ["b"] * 8, X.index)
    beside = {"discount": discount, "comparator": path, "weights": fast.combine(RULE, X, Y).to_frame()}
    clean = verify.audit(RULE, X, outcomes=Y, **beside)
    arguments = {
        "outcomes": Y,
        **{name: each.sample(frac=1, random_state=0) for name, each in beside.items()},
    }
    mixed = verify.audit(RULE, X.iloc[::-1], **arguments)
    assert (mixed.to_json(), mixed.conformance.conforms) == (clean.to_json(), True)
    certificates.save(tmp_path / "c.json", [certificates.record_audit(mixed, X.iloc[::-1], arguments)])
    assert certificates.recheck(tmp_path / "c.json").is_right


def test_a_forecaster_takes_a_block_of_rows():
    forecaster, predictions = Forecaster(RULE, ["a", "b"]), []
    for _, day in FRAME.groupby(FRAME.index.date):
        predictions += forecaster.predict(day[["b", "a"]]).tolist()
        with pytest.raises(InputError):
            forecaster.update([*day[["a", "b"]].to_numpy(), [1, np.inf]], [*day["y"], 1])
        forecaster.update(day[["b", "a"]], day["y"].iloc[::-1])
    close(predictions, on_arrays(blocks=4))
