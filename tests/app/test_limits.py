"""Each limit of docs/certified.md, refused within caps that the work itself would break."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from capped import ending, start
from support import cli

HERE = Path(__file__).parent
HUGE = "1e999999999"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.csv").write_text("a,b\n0,1\n1,0\n")


def require_refusal(*arguments, cause="limit", **caps):
    status, messages = ending(start(*arguments, **caps))
    assert (status, cause in messages) == (2, True), messages


@pytest.mark.parametrize(
    "options",
    [
        "--digits 1000000000",
        f"--eta {HUGE}",
        f"--discount {HUGE}",
        "--eta 9**9**9",
        pytest.param("--eta " + "1+" * 1000 + "1", id="long"),
        pytest.param("--eta " + "sqrt(" * 50 + "2" + ")" * 50, id="deep"),
    ],
)
def test_options(options):
    require_refusal("audit", "small.csv", *options.split())


def test_a_constant_out_of_range():
    require_refusal("audit", "small.csv", "--eta", "exp(exp(exp(9)))", cause="outside 1e-2400 to 1e2400")


def test_a_bound():
    require_refusal("falsify", "--bound", "U*9**9**9")


@pytest.mark.parametrize("cell", [HUGE, pytest.param("0." + "3" * 5000, id="long")])
def test_a_cell(cell):
    Path("table.csv").write_text(f"a,b\n0,1\n1,{cell}\n")
    require_refusal("audit", "table.csv")


def test_cells():
    np.lib.format.open_memmap("table.npy", "w+", np.uint8, (5_000_001, 10)).flush()  # a sparse file
    require_refusal("audit", "table.npy", cause="50,000,000")


def test_cells_times_bits():
    """Denominators that share few factors."""
    cells = (f"1/{10**60 + 2 * n},1/{10**60 + 2 * n + 1}\n" for n in range(12_000))
    Path("table.csv").write_text("a,b\n" + "".join(cells))
    require_refusal("audit", "table.csv", cause="common denominator")


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--algorithm past-posteriors --past decaying", "rounds^2"), ("--switches 99999", "best path")],
)
def test_the_quadratic_parts(options, cause):
    Path("table.csv").write_text("a,b\n" + "0,1\n1,0\n" * 10_000)
    require_refusal("audit", "table.csv", *options.split(), cause=cause)


def test_a_state():
    assert cli("run", "small.csv", "--eta", "12345", "--alpha", "0.1", "--state", "state.json").status == 0
    Path("state.json").write_text(Path("state.json").read_text().replace('"12345"', f'"{HUGE}"'))
    require_refusal("run", "small.csv", "--state", "state.json", cause="state.json", RLIMIT_AS=None)


@pytest.mark.parametrize(
    "edit",
    [
        lambda question, _: question["problem"]["cells"]["numerators"][0].__setitem__(0, HUGE),
        lambda question, _: question["algorithm"]["parameters"].update(eta="9**9**9"),
        lambda question, _: question["problem"].update(rounding_bits=10**12),
        lambda question, _: question.update(digits=10**9),
        lambda _, findings: findings["learner_loss"].update(hi=HUGE),
    ],
    ids=["cell", "parameter", "bits", "digits", "enclosure"],
)
def test_a_certificate(edit):
    document = json.loads((HERE / "certificate-format-1.json").read_text())
    edit(*document["audits"][0].values())
    Path("c.json").write_text(json.dumps(document))
    require_refusal("recheck", "c.json")


@pytest.mark.parametrize(
    "options",
    [
        "--block +-3",
        pytest.param("--block " + "9" * 5000, id="long block"),
        "--experts 'a\nz'",
        *(
            f"--{name} ''"
            for name in ("algorithm", "loss", "by", "m0", "weights", "comparator", "certificate")
        ),
    ],
)
def test_odd_values_are_bad_input(options):
    assert cli("audit", "small.csv", *shlex.split(options)).status == 2


@pytest.mark.parametrize(("option", "rounds"), [("--switches", 2), ("--window", 2), ("--block", 1)])
def test_a_count_beyond_the_table_covers_all_of_it(option, rounds):
    outcome = cli("audit", "small.csv", option, 10**30, "--json")
    assert (outcome.status, outcome.json["rounds"]) == (0, rounds)
