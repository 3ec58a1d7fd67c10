"""regretlab run --state: however the rows are sent, the result is that of one pass, or a message."""

import csv
import io
import json
import shutil
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from algorithm_names import sampled
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, cli, write_csv

from regretlab import SharePool, reference
from regretlab.fast.saving import sealed
from regretlab.reference.algorithms import families
from regretlab.runner import state, window
from regretlab.tables import ordering

HEADER = ["when", "y", "a", "b", "c"]
START = datetime(2024, 1, 1)
LABELS = {
    "days": lambda t: (START + timedelta(t)).date().isoformat(),
    "hours": lambda t: (START + timedelta(hours=6 * t)).isoformat(),
    "slashes": lambda t: (START + timedelta(t)).strftime("%d/%m/%Y"),
    "shared-days": lambda t: (START + timedelta(t // 4)).date().isoformat(),
    "counter": lambda t: t + 1,
    "cycle": lambda t: t % 24,
    "shuffled": lambda t: t * 7919 % 1009,
    "text": lambda t: f"game-{t * 7919 % 1009}",
}


def made(rows, label="days", seed=0, holes=0.0):
    random = np.random.default_rng(seed)
    numbers = (5000 + random.normal(size=(rows, 4))).round(3).astype(object)
    numbers[random.random((rows, 4)) < holes] = None
    return [[LABELS[label](t), *numbers[t]] for t in range(rows)]


def pending(rows):
    return [[row[0], None, *row[2:]] for row in rows]


class Job:
    def __init__(self, folder, *options, header=HEADER):
        self.folder, self.options, self.header = folder, options, header
        self.state, self.output = folder / "state.json", folder / "out.csv"

    def attempt(self, rows, *more, header=None):
        file = write_csv(self.folder / "in.csv", header or self.header, rows)
        return cli("run", file, "--output", self.output, "--json", *more)

    def run(self, rows, *more, header=None):
        """The output's numbers, a row of the file to a row."""
        self.last = self.attempt(rows, *more, header=header)
        assert self.last.status == 0, self.last.err
        names, *lines = csv.reader(io.StringIO(self.output.read_text()))
        labels = sum(name in ("when", "step", "site") for name in names)
        return [[float(cell or "nan") for cell in line[labels:]] for line in lines]

    def once(self, rows):
        return self.run(rows, *self.options)

    def send(self, rows, *more, header=None):
        """The options are given only the first time."""
        options = () if self.state.exists() else self.options
        return self.run(rows, "--state", self.state, *options, *more, header=header)

    @property
    def repeats(self):
        return {kind: found["count"] for kind, found in self.last.json["repeats"].items()}


def labelled(folder, label, *options):
    counts = isinstance(LABELS[label](0), int)
    options += ("--block", "2") * (label == "shared-days" and "--block" not in options)
    return Job(folder, "--outcome", "y", *options, header=["step" if counts else "when", *HEADER[1:]])


def close(left, right):
    assert np.shape(left) == np.shape(right)
    np.testing.assert_allclose(left, right, rtol=1e-12, atol=1e-12)


def in_pieces(job, rows, cuts, *more):
    return [line for a, b in pairwise([0, *cuts, len(rows)]) for line in job.send(rows[a:b], *more)]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, "--outcome", "y")


@pytest.mark.parametrize(
    "options",
    [
        *(("--algorithm", name) for name in sampled("flipflop", "opera-boa", any_losses=True)),
        ("--algorithm", "past-posteriors", "--past", "decaying"),
        ("--block", "3", "--prior", "1,2,3", "--share", "1/10", "--eta", "sqrt(log(d))"),
        ("--block", "day", "--loss", "pinball:0.9"),
        ("--delay", "3"),
        ("--block", "3", "--delay", "2"),
        ("--block", "when", "--loss", "(x-y)**4", "--no-gradient"),
    ],
    ids=" ".join,
)
def test_any_split_equals_one_pass(tmp_path, options):
    label = "shared-days" if {"day", "when"} & set(options) else "days"
    job, rows = labelled(tmp_path, label, *options), made(15, label, holes=0.25)
    rows[0] = made(1, label)[0]  # a rate that is left out needs one whole row to take its scale from
    close(in_pieces(job, rows, [1, 2, 3, 6, 8, 9, 13], "--keep", 1), job.once(rows))


@pytest.mark.parametrize("label", LABELS)
def test_no_new_row_is_taken_for_a_repeat(tmp_path, label):
    job, rows = labelled(tmp_path, label), made(300, label)
    close(in_pieces(job, rows, [3, 4, 5, 26, 27, 200, 201, 250]), job.once(rows))


def test_a_counter_that_starts_again_in_each_file(tmp_path):
    job = labelled(tmp_path, "counter")
    rows = [*made(200, "counter"), *made(200, "counter", seed=1)]
    close(in_pieces(job, rows, [200]), job.once(rows))


@pytest.mark.parametrize("step", [60, 15])
def test_the_hour_that_happens_twice(job, step):
    minutes = [*range(60, 180, step), *range(120, 240, step)]
    rows = [
        [f"2024-10-27 {m // 60:02}:{m % 60:02}", *row[1:]] for m, row in zip(minutes, made(20), strict=False)
    ]
    whole = job.once(rows)
    close(in_pieces(job, rows, range(1, len(rows))), whole)
    assert job.send(rows) == []
    job.state.unlink()
    close([line for end in range(len(rows)) for line in job.send(rows[max(end - 6, 0) : end + 1])], whole)


@pytest.mark.parametrize(
    "options", [(), ("--block", "3"), ("--input", "prices", "--block", "2")], ids=" ".join
)
def test_tables_without_outcomes_or_labels(tmp_path, options):
    cells = np.random.default_rng(0).integers(1, 3, (14, 2)) / 2
    rows = cells.tolist()
    rows[5], rows[6], rows[9][0] = ["NA", "NA"], ["NA", "NA"], "NA"
    job = Job(tmp_path, *options, header=["a", "b"])
    close(in_pieces(job, rows, range(1, 14)), job.once(rows))


def test_series_may_come_late_and_be_repeated(tmp_path):
    job = Job(tmp_path, "--outcome", "y", "--by", "site", "--block", "2", header=[*HEADER, "site"])
    starts = {"north": 0, "south": 0, "east": 5}
    rows = [[*row, name] for seed, name in enumerate(starts) for row in made(9, seed=seed)[starts[name] :]]
    rows.sort(key=lambda row: row[0])
    close(job.send(rows[:5]) + job.send(rows[2:14]) + job.send(rows), job.once(rows))


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("history", [0, 5, 1000])
def test_rolling_exports_learn_each_row_once(tmp_path, label, history):
    job, rows = labelled(tmp_path, label, "--block", "3"), made(160, label)
    whole = job.once(rows)
    for done, known in pairwise([0, 10, 11, 140, 142, 147]):
        export = [*rows[max(done - history, 0) : known], *pending(rows[known : known + 4])]
        lines = job.send(export)
        # A pending row in a later block is predicted without the outcomes that its block will have.
        sure = known - done + -known % 3
        close(lines[:sure], whole[done : done + sure])
        assert len(lines) == known - done + 4
    close(job.send(rows[147:]), whole[147:])


@pytest.mark.parametrize("label", ["days", "text"])
def test_outcomes_may_lag_two_files_behind(tmp_path, label):
    job, rows = labelled(tmp_path, label, "--block", "2"), made(10, label)
    whole = job.once(rows)
    job.send(pending(rows[:4]))
    for first in (0, 2, 4):
        close(job.send(rows[first : first + 2]), whole[first : first + 2])
        job.send(pending(rows[first + 4 : first + 6]))


def test_a_retry_gives_the_same_output_and_keeps_both_states(job):
    rows = made(9)
    for piece in (rows[:4], [*rows[2:8], *pending(rows[8:])]):
        job.send(piece)
        before = {path: path.read_bytes() for path in job.folder.iterdir()}
        job.send(piece)
        assert {path: path.read_bytes() for path in job.folder.iterdir()} == before
    tomorrow = job.send(piece)[-1:]
    state.companions(job.state)[0].unlink()
    close(job.send(piece), tomorrow)


@pytest.mark.parametrize("label", LABELS)
def test_a_retry_of_an_older_file_learns_nothing(tmp_path, label):
    job, rows = labelled(tmp_path, label), made(200, label)
    in_pieces(job, rows, [10, 150, 190], "--keep", 60)
    before = job.state.read_bytes()
    for old in (rows[:10], rows[10:150], rows[155:160], *[rows[3:7]] * (label in ("days", "counter"))):
        assert job.send(old) == []
        assert job.state.read_bytes() == before


@pytest.mark.parametrize("label", ["days", "slashes", "counter", "text"])
def test_late_and_revised_rows_are_learned_in_their_place(tmp_path, label):
    job, rows = labelled(tmp_path, label), made(9, label)
    job.send([*rows[:2], *pending(rows[2:3]), *rows[3:6]])
    rows[4:6] = [[rows[4][0], 5001.5, *rows[4][2:]], [rows[5][0], 5001.5, 5002.5, 4999.5, 5000.5]]
    whole = job.once(rows)
    close(job.send(rows[:8]), [whole[2], *whole[4:8]])
    assert job.repeats == {"repeated": 3, "late": 1, "revised": 2}
    assert "(row 4) with a late outcome" in job.last.err
    close(job.send([rows[8], rows[2]]), whole[8:])


@pytest.mark.parametrize("label", ["days", "counter"])
def test_a_missed_row_is_learned_in_its_place(tmp_path, label):
    job, rows = labelled(tmp_path, label), made(9, label)
    job.send([*rows[:2], *rows[3:8]])
    job.send(rows[2:3])
    assert job.repeats == {"out-of-order": 1}
    close(job.send(rows[8:]), job.once(rows)[8:])


@pytest.mark.parametrize("header", [HEADER, HEADER[:2]])
def test_an_outcome_may_come_alone(job, header):
    rows = made(4)
    job.send([*rows[:2], *pending(rows[2:3])])
    job.send([[*rows[2][:2], None, None, None][: len(header)]], header=header)
    close(job.send(rows[3:]), job.once(rows)[3:])


def test_one_late_hour_of_a_day(tmp_path):
    job, rows = labelled(tmp_path, "hours", "--block", "day"), made(12, "hours")
    job.send([*rows[:2], *pending(rows[2:3]), *rows[3:8]])
    close(job.send([rows[2], *rows[8:]])[1:], job.once(rows)[8:])


@pytest.mark.parametrize(("more", "age"), [((), 35), (("--keep", 50), 50)])
def test_rows_older_than_the_window_are_skipped_and_counted(job, more, age):
    rows = made(101)
    job.send(rows[:100], *more)
    changed = [[row[0], 5003, *row[2:]] for row in rows[98 - age : 100 - age]]
    rows[99 - age] = changed[1]
    whole = job.once(rows)
    close(job.send([*changed, rows[100]])[1:], whole[100:])
    assert job.repeats == {"older": 1, "revised": 1}


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        (HEADER, ["Total", 5000, 5000, 5000, 5000], "no row has a time"),
        (HEADER, ["2024-01-32", 5000, 5000, 5000, 5000], "is no date"),
        (["when", "actual", *HEADER[2:]], made(7)[6], "it may be the outcome"),
        ([*HEADER, "heat"], [*made(7)[6], 12.5], "'heat' stays far"),
        (HEADER, ["2024-01-07", None, -999, None, -999], "-999 is far"),
    ],
)
def test_one_row_is_judged_by_what_the_state_knows(job, header, row, cause):
    job.send(made(6))
    result = job.attempt([row], "--state", job.state, header=header)
    assert (result.status, cause in result.err) == (2, True)


def test_an_outcome_is_corrected_in_an_hour_that_happens_twice_elsewhere(job):
    rows = [[f"2024-10-27 {hour:02}:00", *row[1:]] for hour, row in enumerate(made(4))]
    job.send(rows[:3])
    rows[2][1] += 1
    job.send([rows[2][:2]], header=HEADER[:2])
    close(job.send(rows[3:]), job.once(rows)[3:])


def test_a_series_is_the_same_when_pandas_writes_it_as_a_float(tmp_path):
    job, rows = Job(tmp_path, "--outcome", "y", "--by", "site", header=[*HEADER, "site"]), made(4)
    job.send([[*row, 17] for row in rows[:3]])
    close(job.send([[*rows[3], 17.0]]), job.once([[*row, 17] for row in rows])[3:])


@pytest.mark.parametrize("label", ["days", "counter", "text", "cycle"])
def test_a_history_of_many_batches_may_be_sent_again(tmp_path, monkeypatch, label):
    monkeypatch.setattr(ordering, "_CHUNK_ROWS", 30)
    job = Job(tmp_path, header=[labelled(tmp_path, label).header[0], "a", "b"])
    rows = [[row[0], *(int(cell > 5000) for cell in row[1:3])] for row in made(130, label)]
    whole = job.once(rows)
    close(job.send(rows[:120], "--keep", 8), whole[:120])
    if label != "cycle":  # losses of 0 and 1 under a recurring label cannot be told from repeats
        close(job.send(rows), whole[120:])


def test_another_stores_row_is_no_correction(tmp_path):
    job = Job(tmp_path, "--outcome", "y", "--block", "day", header=[*HEADER, "site"])
    north, south = ([[*row, site] for row in made(3, seed=seed)] for seed, site in enumerate("ns"))
    job.send(north)
    assert "--label when,site" in job.attempt(south[:2], "--state", job.state).err
    job.send(south[:2], "--label", "when,site")
    close(
        job.send(pending([[*made(4)[3], "n"]]))[0][1:],
        job.once([*north, *south[:2], [*made(4)[3], "n"]])[-1][1:],
    )


def test_a_small_count_does_not_make_two_rows_one(tmp_path):
    job, rows = labelled(tmp_path, "counter"), [[0, 4, 2, 3, 5], [0, 4, 5, 2, 6], [0, 3, 1, 4, 4]]
    whole = job.once(rows)
    close(in_pieces(job, rows, [1, 2]), whole)


def test_a_slip_in_a_year_pushes_no_row_out(job):
    rows = made(8)
    job.send([*rows[:6], ["2042-01-07", *rows[6][1:]]])
    close(job.send(rows[6:]), job.once(rows)[6:])


SENDINGS = st.sampled_from(["whole", "pending", "outcome alone", "typo"])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    options=st.sampled_from([(), ("--block", "day"), ("--block", "3", "--delay", "2")]),
    history=st.sampled_from([0, 80]),
    early=st.lists(st.tuples(st.integers(0, 23), SENDINGS), max_size=30),
    order=st.permutations(range(24)),
    cuts=st.sets(st.integers(1, 53), max_size=4),
)
def test_any_order_of_late_repeated_and_corrected_rows_equals_one_pass(
    tmp_path_factory, options, history, early, order, cuts
):
    """Two series of four rows a day. Each row may come early in any form, and comes right at last."""
    job = Job(
        tmp_path_factory.mktemp("job"), "--outcome", "y", "--by", "site", *options, header=[*HEADER, "site"]
    )
    series = [
        [[*row, site] for row in made(history // 2 + 13, "hours", seed)] for seed, site in enumerate("ns")
    ]
    rows = [row for pair in zip(*series, strict=True) for row in pair]
    forms = {
        "whole": lambda row: row,
        "pending": lambda row: pending([row])[0],
        "outcome alone": lambda row: [*row[:2], None, None, None, row[-1]],
        "typo": lambda row: [row[0], *(cell + 1 for cell in row[1:5]), row[-1]],
    }
    sendings = [
        (place, forms[form](rows[history + place]))
        for place, form in [*early, *((each, "whole") for each in order)]
    ]
    if history:
        job.send(rows[:history], "--keep", 4)
    file = {}
    for number, (place, row) in enumerate(sendings):
        if file and (place in file or number in cuts):
            job.send(list(file.values()))
            file = {}
        file[place] = row
    job.send(list(file.values()))
    close(job.send(rows[-2:]), job.once(rows)[-2:])


@pytest.mark.parametrize("name", sampled("flipflop", "opera-boa", any_losses=True))
def test_a_new_expert_joins_as_if_it_had_slept(tmp_path, name):
    """While the window reaches back to the first row, that is all there is to the rule."""
    rates = {"eta", "epsilon"} & families()[name].declarations.keys()
    rate = (f"--{min(rates)}", "1/4") if rates else ()
    job = Job(tmp_path, "--outcome", "y", "--algorithm", name, *rate, header=HEADER)
    rows = [[*row[:4], None if t < 4 else row[4]] for t, row in enumerate(made(8))]
    job.send([row[:4] for row in rows[:4]], header=HEADER[:4])
    lines = job.send(rows[4:6]) + job.send(rows[6:])
    close(lines, job.once(rows)[4:])


def test_a_new_expert_enters_the_checkpoint_with_the_average_weight(tmp_path):
    job = Job(
        tmp_path, "--algorithm", "hedge", "--eta", "log(3)", "--prior", "1,1", header=["when", "a", "b"]
    )
    job.send([["2024-01-01", 0, 1], ["2024-01-02", 0, 0]], "--keep", 0)
    close(job.send([["2024-01-03", 0, 0, 0]], header=["when", "a", "b", "c"]), [[1 / 2, 1 / 6, 1 / 3]])
    assert "joining" in job.last.err


def test_a_date_may_be_spelled_another_way(job):
    rows = made(4)
    job.send(rows[:3])
    assert len(job.send([[f"{row[0]} 00:00:00", *row[1:]] for row in rows])) == 1


def test_a_day_may_have_more_rows_than_the_cap(tmp_path, monkeypatch):
    monkeypatch.setattr(window, "MOST_CELLS", 4 * 128)
    job = Job(tmp_path, "--outcome", "y", "--block", "day")
    rows = [[f"2024-01-0{1 + t // 200}", *row[1:]] for t, row in enumerate(made(400))]
    lines = job.send(rows[:350]) + job.send(rows[:5]) + job.send(rows[100:370]) + job.send(rows[370:])
    close(lines, job.once(rows))


def test_a_renumbered_index_does_not_hide_a_repeat(tmp_path):
    job, rows = Job(tmp_path, "--outcome", "y", header=["", *HEADER]), made(8)
    for part in (rows[:5], rows[3:]):
        result = job.attempt([[n, *row] for n, row in enumerate(part)], *job.options, "--state", job.state)
    assert (result.json["rounds"], result.json["rows"]) == (8, 3)


def test_unlabelled_rows_are_learned_again_with_a_warning(tmp_path):
    job = Job(tmp_path, "--outcome", "y", "--label", "none")
    job.send(made(3))
    job.send(made(3))
    assert job.last.json["rounds"] == 6
    assert "learned again" in job.last.err


def test_columns_are_matched_by_name(tmp_path):
    job, rows = Job(tmp_path, "--outcome", "y", header=["when", "y", "A", "a", "c"]), made(7)
    rows[5][2] = rows[6][1] = None
    whole = job.once(rows)
    lines = job.send(rows[:4])
    lines += job.send([[rows[4][j] for j in (4, 3, 2, 1, 0)]], header=["C", "a", "A", "Y", "When"])
    lines += job.send([[rows[5][j] for j in (0, 1, 3, 4)]], header=["when", "y", "a", "c"])
    lines += job.send([[rows[6][j] for j in (0, 2, 3, 4)]], header=["when", "A", "a", "c"])
    close(lines, whole)


def test_the_state_does_not_grow(job):
    rows = made(2000)
    job.send(rows[:40])
    size = job.state.stat().st_size
    job.send(rows[40:])
    assert job.state.stat().st_size < 1.05 * size


@pytest.mark.parametrize(
    ("more", "header", "cause"),
    [
        (("--delay", "2"), None, "no --delay"),
        ((), ["note", *HEADER[1:]], "apart by 'when'"),
        (("--eta", "2"), None, "eta = 1/2, not 2"),
        (("--gamma", "2"), None, "fixed-share has no parameter gamma"),
        (("--algorithm", "hedge"), None, "not hedge"),
        (("--prior", "1,2,3"), None, "prior"),
        (("--outcome", "y", "--loss", "absolute"), None, "--loss square"),
        (("--no-gradient",), None, "gradient"),
        (("--block", "2"), None, "no --block"),
        (("--outcome", "a"), None, "--outcome y"),
        (("--experts", "a,b"), None, "--experts a,b,c"),
        (("--input", "prices"), None, "--input"),
    ],
)
def test_what_does_not_fit_is_refused(job, more, header, cause):
    job.send(made(3), "--eta", "0.5")
    before = job.state.read_bytes(), job.output.read_bytes()
    result = job.attempt(made(5), "--state", job.state, *more, header=header)
    assert result.status == 2
    assert cause in result.err
    assert (job.state.read_bytes(), job.output.read_bytes()) == before


def test_the_same_options_may_be_spelled_otherwise(job):
    job.send(made(3), "--eta", "0.5")
    same = (
        "--outcome Y --loss square --gradient --eta 1/2 --alpha 0.01 --experts c,b,a --algorithm fixed-share"
    )
    assert len(job.send(made(5), *same.split())) == 2


def resealed(**changes):
    return lambda text: json.dumps(sealed(json.loads(text) | changes))


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: "[]",
        lambda text: text[: len(text) // 2],
        lambda text: text.replace('"rounds": 3', '"rounds": 4'),
        resealed(format=4),
        resealed(series={"": {}}),
        resealed(columns=3),
        resealed(options={"outcome": 3, "colour": "red"}),
        resealed(options={"outcome": "y", "loss": "__import__('os').mkdir('ran')"}),
        resealed(algorithm={"name": "rule.py:psi"}),
    ],
)
def test_a_damaged_state_is_refused_and_runs_nothing(job, monkeypatch, damage):
    monkeypatch.chdir(job.folder)
    Path("rule.py").write_text("import os; os.mkdir('ran')")
    job.send(made(3))
    job.state.write_text(damage(job.state.read_text()))
    assert job.attempt(made(5), "--state", job.state).status == 2
    assert not Path("ran").exists()


def test_a_rule_of_ones_own_must_be_named_again(tmp_path):
    (tmp_path / "rule.py").write_text("def psi(ops, step, alpha):\n    return step.v + alpha / step.t\n")
    rule = ("--algorithm", f"{tmp_path / 'rule.py'}:psi")
    job, rows = Job(tmp_path, "--outcome", "y", *rule, "--eta", "1"), made(6)
    lines = job.send(rows[:3])
    assert "name it again" in job.attempt(rows[3:], "--state", job.state).err
    close(lines + job.send(rows[3:], *rule), job.once(rows))


@pytest.mark.parametrize("survived", [0, 1, 2])
def test_a_job_stopped_between_its_writes_can_be_run_again(job, survived):
    rows = made(8)
    whole = job.once(rows)
    job.send(rows[:4])
    before, replace, written = job.state.read_bytes(), Path.replace, []

    def fragile(draft, target):
        if len(written) == survived:
            raise KeyboardInterrupt
        written.append(target.name)
        return replace(draft, target)

    with mock.patch.object(Path, "replace", fragile):
        assert job.attempt(rows[4:], "--state", job.state).status == 130
    assert written == ["out.csv", "state.json.previous"][:survived]
    assert job.state.read_bytes() == before
    close(job.send(rows[4:]), whole[4:])
    assert state.companions(job.state)[0].read_bytes() == before


def test_a_second_job_is_kept_out(job, monkeypatch):
    monkeypatch.setattr(state, "LOCK_SECONDS", 0)
    with state.locked(job.state):
        result = job.attempt(made(3), "--outcome", "y", "--state", job.state)
    assert (result.status, job.output.exists()) == (2, False)
    assert "another job" in result.err


def test_a_state_of_format_1_is_still_read(job):
    """The fixture was written once, from six of these rows, the last without its outcome. Never rewrite it."""
    rows = [
        [f"2024-01-0{t // 2 + 1} {t % 2 * 12:02}:00", 3 + t % 4, 2.5, 7 - t / 2, 1.5 + t] for t in range(9)
    ]
    shutil.copy(ROOT / "tests/app/state-format-1.json", job.state)
    run = reference.combine(SharePool(), [row[2:] for row in rows], [row[1] for row in rows], blocks=2)
    close(job.send(rows[3:]), np.column_stack([run.predictions, run.weights[:-1]]).astype(float)[5:])
    assert job.repeats == {"older": 2}
    assert json.loads(job.state.read_text())["format"] == 3
    assert job.send(rows[:8]) == []


def test_a_corrected_last_day_is_not_learned_twice(job):
    rows = made(4)
    job.send(rows[:3])
    corrected = [rows[2][0], *(cell + 0.5 for cell in rows[2][1:])]
    resumed = job.send([corrected, *pending(rows[3:])])
    assert job.repeats == {"revised": 1}
    close(resumed, job.once([*rows[:2], corrected, *pending(rows[3:])])[2:])
