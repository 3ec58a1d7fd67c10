"""regretlab run, against the reference and against sums done by hand."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from algorithm_names import sampled
from support import ROOT, SHARED, cli, needs_shared, write_csv

from regretlab import Auto, FixedShare, reference
from regretlab.reference.algorithms import families
from regretlab.tables import ordering, sheet

FIXED = ("--eta", "1/2", "--alpha", "1/20")
HEADER = ["date", "y", "a", "b", "c"]


def forecasts(rows, seed=0, holes=0.0):
    """Hourly rows, five a day."""
    random = np.random.default_rng(seed)
    numbers = (10 + random.normal(size=(rows, 4))).round(3).astype(object)
    numbers[random.random((rows, 4)) < holes] = None
    return [[f"2024-03-{t // 5 + 1:02} {t % 5:02}:00", *numbers[t]] for t in range(rows)]


def table(text):
    return list(csv.reader(io.StringIO(text)))


def numbers(text, labels=1):
    return np.array([[float(cell or "nan") for cell in row[labels:]] for row in table(text)[1:]])


def expected(algorithm, rows, **options):
    run = reference.combine(algorithm, [row[2:] for row in rows], [row[1] for row in rows], **options)
    return np.column_stack([run.predictions, run.weights[:-1]]).astype(float)


def close(left, right):
    np.testing.assert_allclose(left, right, rtol=1e-12, atol=1e-12)


@pytest.fixture
def file(tmp_path):
    return write_csv(tmp_path / "in.csv", HEADER, forecasts(30))


@pytest.mark.parametrize(
    ("options", "algorithm", "more"),
    [
        ((), Auto(), {}),
        (("--prior", "c=1,a=2,b=5"), Auto(prior=[2, 5, 1]), {}),
        (FIXED, FixedShare("1/2", "1/20"), {}),
        (("--eta", "1/2"), FixedShare("1/2", "1/100"), {}),
        ((*FIXED, "--block", "4"), FixedShare("1/2", "1/20"), {"blocks": 4}),
        (("--block", "day"), Auto(), {"blocks": 5}),
        (("--delay", "3"), Auto(), {"delay": 3}),
        (("--block", "4", "--delay", "2"), Auto(), {"blocks": 4, "delay": 2}),
        (("--loss", "pinball:0.9", "--no-gradient"), Auto(), {"loss": "pinball:0.9", "gradient": False}),
    ],
)
def test_rows_match_the_reference_across_batches(tmp_path, monkeypatch, options, algorithm, more):
    monkeypatch.setattr(ordering, "SORTED_ROWS", 1)
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 1)  # the first batch ends after 50 rows, in a pending stretch
    rows = forecasts(63, holes=0.2)
    rows[48][1] = rows[49][1] = rows[62][1] = None
    rows[7][2:] = [None] * 3
    result = cli("run", write_csv(tmp_path / "in.csv", HEADER, rows), "--outcome", "y", *options)
    assert table(result.out)[0] == ["date", "prediction", "a", "b", "c"]
    assert [row[0] for row in table(result.out)[1:]] == [row[0] for row in rows]
    close(numbers(result.out), expected(algorithm, rows, **more))


@pytest.mark.parametrize("name", sampled("flipflop", "opera-boa", any_losses=True))
def test_no_prediction_depends_on_its_own_or_a_later_row(tmp_path, name):
    rows = forecasts(12)
    changed = [*rows[:7], [rows[7][0], 1000, *rows[7][2:]]]
    whole, part = (
        cli("run", write_csv(tmp_path / "in.csv", HEADER, each), "--outcome", "y", "--algorithm", name)
        for each in (rows, changed)
    )
    close(numbers(whole.out)[:8], numbers(part.out))
    assert ("left out" in whole.err) == families()[name]().has_tuning


def test_a_parameter_may_not_use_the_length_of_the_file(file):
    result = cli("run", file, "--outcome", "y", "--eta", "1/sqrt(T)")
    assert (result.status, result.out) == (2, "")
    assert "eta uses T" in result.err


def test_losses_and_prices(tmp_path):
    losses = cli(
        "run", write_csv(tmp_path / "l.csv", "ab", [[0, 1], [1, 1]]), "--eta", "log(3)", "--alpha", 0
    )
    assert table(losses.out)[0] == ["a", "b"]
    close(numbers(losses.out, 0), [[1 / 2, 1 / 2], [3 / 4, 1 / 4]])
    prices = write_csv(tmp_path / "p.csv", "ab", [[1.5, 8.5], [4.5, 8.5], [9, 8.5]])
    held = cli("run", prices, "--input", "prices", "--eta", 1, "--alpha", 0, "--json")
    close(numbers(held.out, 0), [[1 / 2, 1 / 2], [3 / 4, 1 / 4]])
    close(json.loads(held.err)["mean_loss"], -np.log((6 + 1) / 2) / 2)
    assert "--input losses" in cli("run", prices).err


def test_interleaved_series_are_each_on_their_own(tmp_path):
    series = {name: forecasts(rows, rows, 0.1) for name, rows in (("n", 20), ("s", 17), ("w", 18), ("e", 2))}
    long = sorted(([*row, name] for name, rows in series.items() for row in rows), key=lambda row: row[0])
    file = write_csv(tmp_path / "in.csv", [*HEADER, "site"], long)
    result = cli("run", file, "--outcome", "y", "--by", "site", "--block", "day")
    assert [row[:2] for row in table(result.out)[1:]] == [[row[0], row[-1]] for row in long]
    for name, rows in series.items():
        close(numbers(result.out, 2)[[row[-1] == name for row in long]], expected(Auto(), rows, blocks=5))


def test_summary_counts_and_compares(tmp_path):
    rows = [[1, 2, 5], [4, 3, None], [None, 1, 1], [3, None, None], [2, 2, 4]]
    file, output = write_csv(tmp_path / "in.csv", "yab", rows), tmp_path / "out.csv"
    found = cli("run", file, "--outcome", "y", "--output", output, "--json").json
    counts = [found[name] for name in ("rows", "scored_rows", "pending_rows", "empty_rows", "sleeping_cells")]
    assert counts == [5, 3, 1, 1, 1]
    assert found["best_expert"] == "a"
    predictions = numbers(output.read_text(), 0)[[0, 1, 4], 0]
    means = [found[name] for name in ("mean_loss", "average_mean_loss", "best_expert_mean_loss")]
    close(means, [np.mean((predictions - [1, 4, 2]) ** 2), (2.5**2 + 1 + 1) / 3, 2 / 3])


@pytest.mark.parametrize(("row", "column"), [(0, 1), (14, 1), (29, 3), (None, None)])
def test_a_wild_cell_is_pointed_out(tmp_path, row, column):
    rows = forecasts(30)
    if row is not None:
        rows[row][column] *= 1000
    result = cli(
        "run", write_csv(tmp_path / "in.csv", HEADER, rows), "--outcome", "y", "--json", "--allow-wild"
    )
    found = [(cell["row"], cell["column"]) for cell in json.loads(result.err)["wild_cells"]]
    assert found == ([] if row is None else [(row + 2, HEADER[column])])


def test_names_and_labels_stay_text(tmp_path):
    file = tmp_path / "in.csv"
    file.write_text('name,y,=1+1,prediction\n@SUM(A1),1.5,2,3\n"a,""b""",2,1,2.5\n-5,1,1,2\n-x+1,1,1,2\n')
    result = cli("run", file, "--outcome", "y")
    rows = table(result.out)
    assert rows[0] == ["name", "combined_prediction", "'=1+1", "prediction"]
    assert [row[0] for row in rows[1:]] == ["'@SUM(A1)", 'a,"b"', "-5", "'-x+1"]


def test_numbers_are_written_with_every_digit(tmp_path):
    values = np.random.default_rng(1).normal(size=40) * 10.0 ** np.linspace(-140, 140, 40)
    file = write_csv(tmp_path / "in.csv", "ya", [[0, repr(value)] for value in values.tolist()])
    assert (numbers(cli("run", file, "--outcome", "y").out, 0)[:, 0] == values).all()


@pytest.mark.parametrize("option", ["--output", "--state"])
def test_an_input_is_never_overwritten(file, option):
    before = file.read_bytes()
    assert cli("run", file, "--outcome", "y", option, file).status == 2
    assert file.read_bytes() == before


@pytest.mark.parametrize("accident", [None, KeyboardInterrupt])
def test_a_run_that_stops_leaves_the_old_output(tmp_path, monkeypatch, accident):
    monkeypatch.setattr(sheet, "_BLOCK_CELLS", 1)
    rows = forecasts(120)
    if accident:
        monkeypatch.setattr("regretlab.runner.runner.Runner.finish", mock.Mock(side_effect=accident))
    else:
        rows[-1][2] = "inf"
    file, output = write_csv(tmp_path / "in.csv", HEADER, rows), tmp_path / "out.csv"
    output.write_text("old")
    assert cli("run", file, "--outcome", "y", "--output", output).status == (130 if accident else 2)
    assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("sink", "status"), [("pipe", 141), ("/dev/full", 2)])
def test_output_that_goes_nowhere_leaves_no_state_and_no_traceback(file, sink, status):
    if sink == "pipe":
        reader, descriptor = os.pipe()
        os.close(reader)
    else:
        descriptor = os.open(sink, os.O_WRONLY)
    state = file.with_name("state.json")
    command = [sys.executable, "-m", "regretlab", "run", "-", "--outcome", "y", "--state", state]
    done = subprocess.run(command, input=file.read_bytes(), stdout=descriptor, stderr=subprocess.PIPE)
    os.close(descriptor)
    assert (done.returncode, state.exists()) == (status, False)
    assert b"Traceback" not in done.stderr
    assert b"Exception" not in done.stderr


@needs_shared
@pytest.mark.parametrize(
    ("name", "outcome", "opera"),
    [
        ("opera_load", "x", 2048948),
        ("trump_approval", "five_thirty_eight", 0.28313),
        ("opera_regional_load", "Load", 1117135),
    ],
)
def test_auto_beats_opera_by_the_documented_figures(tmp_path, name, outcome, opera):
    file, output = SHARED / "data" / f"{name}.csv", tmp_path / "out.csv"
    found = cli("run", file, "--outcome", outcome, "--output", output, "--json").json
    truth, predicted = (list(csv.DictReader(io.StringIO(each.read_text()))) for each in (file, output))
    errors = [float(a[outcome]) - float(b["prediction"]) for a, b in zip(truth, predicted, strict=True)]
    close(found["mean_loss"], np.mean(np.square(errors)))
    assert found["mean_loss"] < opera
    assert found["wild_count"] == 0
    documented = re.search(rf"`{name}.csv`[^|]*\|(.*)\|", (ROOT / "docs/forecasts.md").read_text())[1]
    measured = [found["mean_loss"], opera, found["average_mean_loss"], found["best_expert_mean_loss"]]
    assert list(map(float, documented.split("|"))) == pytest.approx(measured, rel=2e-5)


def test_a_rate_that_is_left_out_follows_the_scale_of_the_data(tmp_path):
    def last_weights(scale):
        rows = [[date, *(scale * cell for cell in cells)] for date, *cells in forecasts(30)]
        table = write_csv(tmp_path / "scaled.csv", HEADER, rows)
        return np.array(
            cli("run", table, "--outcome", "y", "--algorithm", "hedge").out.split(",")[-3:], float
        )

    assert last_weights(1) == pytest.approx(last_weights(1000), rel=1e-9)
    assert 0.01 < last_weights(1).min() < 0.33


def test_a_rate_is_asked_for_where_no_row_gives_the_scale(tmp_path):
    table = write_csv(tmp_path / "pending.csv", HEADER, [["2024-03-01", None, 1.5, 2.5, 3.5]])
    result = cli("run", table, "--outcome", "y", "--algorithm", "hedge")
    assert (result.status, result.out) == (2, "")
    assert "give --eta" in result.err
