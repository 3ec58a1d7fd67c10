import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, cli

EXAMPLES = ROOT / "docs" / "examples"
SMALL = ("--cases", 20, "--rounds", 20, "--experts", 6)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_failure_is_saved_and_replays_until_it_is_mended(tmp_path):
    wrong, right = (f"{EXAMPLES}/my_fixed_share.py:{name}" for name in ("as_printed", "in_logarithms"))
    outcome = cli("verify", "--implementation", wrong, *SMALL, "--json")
    (saved,) = tmp_path.iterdir()
    assert (outcome.status, outcome.json["passed"]) == (1, False)
    assert f"--replay {saved.name}" in outcome.err
    assert cli("verify", "--implementation", wrong, "--replay", saved).status == 1
    assert cli("verify", "--implementation", right, "--replay", saved).status == 0
    assert cli("verify", "--replay", saved).status == 2


def test_a_fresh_process_leaves_nothing_behind(tmp_path):
    shutil.copy(EXAMPLES / "my_fixed_share.py", tmp_path)
    words = [
        "verify",
        "--implementation",
        "my_fixed_share.py:in_logarithms",
        *("--cases", "45", "--rounds", "20", "--experts", "6"),
    ]
    subprocess.run([sys.executable, "-m", "regretlab", *words], check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["my_fixed_share.py"]


def test_the_example_adapter_is_hedge_and_not_fixed_share():
    command = ("verify", "--command", shlex.join([sys.executable, str(EXAMPLES / "adapter.py")]), *SMALL)
    assert cli(*command, "--algorithm", "hedge").status == 0
    assert cli(*command, "--algorithm", "fixed-share").status == 1


@pytest.mark.parametrize(("function", "check"), [("ewa", "simplex"), ("ewa_from_round_2", "recovery")])
def test_rivers_faults_are_found(function, check):
    pytest.importorskip("river")
    domain = (
        "--algorithm",
        "hedge",
        "--losses",
        "0:10000",
        "--experts",
        "2:6",
        "--rounds",
        20,
        "--cases",
        12,
    )
    outcome = cli("verify", "--implementation", f"{EXAMPLES}/river_ewa.py:{function}", *domain, "--json")
    assert check in [failure["check"] for failure in outcome.json["failures"]]


def test_a_users_false_claim_is_found_and_replays(tmp_path):
    (tmp_path / "mine.py").write_text(
        'from regretlab.reference import Bound\nMINE = Bound("mine", "u1*log(d)/eta", algorithms=("hedge",))\n'
    )
    options = ("verify", "--claim", "mine.py:MINE")
    outcome = cli(*options, "--algorithm", "hedge", "--cases", 3, "--jobs", 1, "--save", "found.json")
    assert (outcome.status, "mine fails" in outcome.out) == (1, True)
    assert cli(*options, "--replay", "found.json").status == 1
    assert cli("verify", "--replay", "found.json").status == 2


def test_export_names_its_file(tmp_path):
    outcome = cli("verify", "--export", "vectors", "--algorithm", "rwm", "--binary", *SMALL)
    assert len((tmp_path / outcome.out.strip()).read_text().splitlines()) == 20


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--eta", "1"], "--eta has no meaning"),
        (["--eta", "0", "--export", "x"], "eta must be greater than 0"),
        (["--losses", "1", "--export", "x"], "range of losses"),
        (["--command", "./absent"], "cannot start"),
        (["--command", "x", "--export", "x"], "do not go together"),
        (["--implementation", "absent.py:f"], "no such file"),
        (["--replay", "absent.json"], "absent.json"),
        (["--seconds", "nan"], "seconds must be"),
    ],
)
def test_bad_usage_names_its_cause(words, cause):
    outcome = cli("verify", *words)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
