"""What cannot be a forecast never silently becomes one, and real forecasts are left alone."""

import csv
import io

import numpy as np
import pytest
from support import SHARED, cli, needs_shared, write_csv

ROWS = np.arange(48)
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(48, 3))


def forecasts(level, spread):
    outcomes = level + spread * NOISE[:, :1]
    return np.hstack([outcomes, outcomes + spread / 5 * NOISE[:, 1:]]).round(2)


@pytest.fixture
def run(tmp_path):
    def run(table, *options, header=("y", "a", "b", "x"), command="run"):
        file = write_csv(tmp_path / "in.csv", header[: table.shape[1]], table.tolist())
        return cli(command, file, "--outcome", "y", *options)

    return run


@pytest.mark.parametrize(
    ("level", "spread", "column"),
    [
        (100, 5, 17 + 0 * ROWS),
        (50_000, 8000, 17 + 0 * ROWS),
        (100, 5, 4711 + 0 * ROWS),
        (100, 5, ROWS % 24),
        (12, 5, ROWS % 24),
        (20, 2, ROWS % 2 + 1),
        (100, 5, 45658 + ROWS / 24),
        (45_000, 5000, 45658 + ROWS),
        (2000, 300, 2010 + ROWS // 12),
        (50_000, 8000, 12 + 6 * NOISE[::-1, 0]),
    ],
)
def test_a_column_that_is_no_forecast_is_a_label_or_is_refused(run, level, spread, column):
    table = forecasts(level, spread)
    result = run(np.column_stack([table, column]))
    if result.status:
        assert "'x'" in result.err
        assert "--experts" in result.err
    else:
        clean, own = (csv.DictReader(io.StringIO(each.out)) for each in (run(table), result))
        assert [row["prediction"] for row in own] == [row["prediction"] for row in clean]
    assert run(np.column_stack([table, column]), "--experts", "a,b,x", "--allow-wild").out.startswith(
        "prediction,a,b,x"
    )


@pytest.mark.parametrize(
    "column",
    [
        100 + 0 * ROWS,
        0 * ROWS,
        150.5 + NOISE[::-1, 0],
        forecasts(100, 5)[:, 0] + 40,
        np.round(100 + 15 * NOISE[::-1, 0]),
    ],
)
def test_a_poor_forecast_is_an_expert(run, column):
    assert run(np.column_stack([forecasts(100, 5), column])).out.startswith("prediction,a,b,x")


def test_a_binary_outcome_is_no_column_of_losses(tmp_path):
    file = write_csv(tmp_path / "in.csv", ["rain", "a", "b"], [[1, 0.9, 0.4], [0, 0.2, 0.6], [1, 0.8, 0.5]])
    assert "'rain' is 0 or 1" in cli("audit", file).err
    assert cli("audit", file, "--input", "losses").status == 0


@pytest.mark.parametrize("command", ["run", "audit", "tune"])
@pytest.mark.parametrize(
    ("level", "spread", "rows", "value"),
    [
        (100, 5, [12], -999),
        (100, 5, [0], 2e19),
        (100, 5, [47], 1e200),
        (50_000, 8000, [3, 4, 30], -999),
        (20, 5, [7], 9999),
    ],
)
def test_a_wild_forecast_is_refused_by_name(run, command, level, spread, rows, value):
    table = forecasts(level, spread)
    table[rows, 2] = value
    table = table.astype(object)
    table[47, 0] = None
    result = run(table, command=command)
    assert (result.status, result.out) == (2, "")
    assert f"row {rows[0] + 2}, column 'b': {value:g} is far" in result.err
    assert run(table, f"--na={value}", command=command).status == 0


def test_a_wild_forecast_is_judged_by_the_rows_that_a_state_keeps(run, tmp_path):
    state = ("--state", tmp_path / "s.json")
    assert run(forecasts(50_000, 8000), *state).status == 0
    assert "row 2, column 'a': -999" in run(np.array([[None, -999, 51_000]]), *state).err


@pytest.mark.parametrize("tomorrow", [(0, 0), (250, 105)])
def test_a_holiday_or_a_promotion_is_not_wild(run, tomorrow):
    assert run(np.vstack([forecasts(100, 5), [None, *tomorrow]])).status == 0


def test_a_spike_that_one_expert_foresaw_is_not_wild(run):
    table = forecasts(100, 5)
    table[20, :2] = 5000, 5100
    assert run(table).status == 0


@needs_shared
@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("belgian_prices", "Real price"),
        ("uk_electricity", "Actual"),
        ("covid_deaths_q0.05", "y"),
        ("covid_deaths_q0.95", "y"),
    ],
)
def test_published_forecasts_are_all_used(tmp_path, name, outcome):
    file = SHARED / "data" / f"{name}.csv"
    found = cli("run", file, "--outcome", outcome, "--output", tmp_path / "out.csv", "--json").json
    assert found["experts"] == [
        each for each in next(csv.reader(file.read_text().splitlines()))[1:] if each != outcome
    ]


def test_a_label_is_kept_beside_named_experts(tmp_path):
    rows = [["2025-01-01", "N", 1, 2, 3, 1.5], ["2025-01-02", "N", 2, 2.5, 1, 2.5]]
    file = write_csv(tmp_path / "in.csv", ["date", "site", "y", "a", "b", "unused"], rows)
    assert cli("run", file, "--outcome", "y", "--experts", "a,b").out.startswith("date,site,prediction,a,b\n")


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1251", "факт"), ("cp1250", "wartość"), ("cp1252", "réel"), ("cp932", "実績")]
)
@pytest.mark.parametrize("rows_before", [0, 30_000])
def test_a_legacy_encoding_is_named_and_never_guessed(tmp_path, encoding, name, rows_before):
    file = tmp_path / "in.csv"
    file.write_text("site,a,b\n" + "x,0.5,0.25\n" * rows_before + f"{name},1,0\n", encoding)
    refused = cli("run", file)
    assert (refused.status, "--encoding" in refused.err) == (2, True)
    assert cli("run", file, "--encoding", encoding).out.splitlines()[-1].startswith(f"{name},")
