import shlex

import pytest
from support import cli

RULE = "def lazy(ops, step, pull):\n    return step.v * (1 - pull) + step.prior * pull\n"
CLAIMS = """
from dataclasses import replace
from regretlab import reference
def shrunk(name):
    claim = reference.claim(name)
    return replace(claim, bound=claim.bound / 4)
WINDOW, DISCOUNT, CURVED = map(shrunk, ("corollary-2", "discounted", "theorem-2-exp-concave"))
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.py").write_text(RULE)
    (tmp_path / "claims.py").write_text(CLAIMS)


@pytest.mark.parametrize(
    "arguments",
    [
        "--claim corollary-3-printed",
        "--claim theorem-4-printed",
        "--claim claims.py:WINDOW",
        "--claim claims.py:DISCOUNT",
        "--claim claims.py:CURVED",
        "--bound 'sqrt(U0*m0)/4' --alpha m0/U0 --where 'm <= 1'",
        "--bound 'sqrt(k + 1)' --alpha 'k/T' --eta 'sqrt(log(d)/T)'",
        "--bound 'U/3' --algorithm rwm --linear",
        "--bound 'U*pull' --algorithm rule.py:lazy --param pull=1/3",
    ],
)
def test_a_find_replays_in_an_audit(arguments, tmp_path):
    outcome = cli(
        "falsify", *shlex.split(arguments), "--cases", 20_000, "--jobs", 1, "--save", "find", "--json"
    )
    assert outcome.status == 1, outcome.err
    replayed = cli(*shlex.split(outcome.json["replay"])[1:], "--json")
    assert replayed.status == 1, replayed.err
    assert replayed.json["claims"][0]["slack"] == outcome.json["counterexample"]["slack"]
    assert {each.name for each in tmp_path.iterdir()} == {"rule.py", "claims.py", "find"}


def test_the_statement_is_printed_in_full():
    outcome = cli("falsify", "--bound", "U0", "--eta", "1/T", "--where", "alpha < 1/2", "--cases", 256)
    assert outcome.status == 0
    assert outcome.out.splitlines()[1:7] == [
        "  for every d >= 2, T >= 1 and losses in [0, 1]",
        "  for fixed-share with eta = 1/T, every alpha between 0 and 1, from the uniform prior",
        "  for every positive U0",
        "  whenever alpha < 1/2, eta is greater than 0",
        "  for every u in R_+^(d x T) with U <= U0:",
        "    R <= U0",
    ]


def test_two_processes_give_the_result_of_one():
    one, two = (
        cli(
            "falsify",
            "--claim",
            "theorem-2",
            "--where",
            "T <= 4",
            "--cases",
            40_000,
            "--jobs",
            jobs,
            "--json",
        )
        for jobs in (1, 2)
    )
    assert one.status == 0
    assert one.json == two.json


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either --claim ID or --bound"),
        ("--bound 'open(1)'", "not allowed"),
        ("--claim theorem-1 --algorithm hedge", "stated for projected"),
        ("--claim corollary-1 --eta 1", "sets eta"),
        ("--claim lemma-1 --comparators paths", "cannot be chosen"),
        ("--bound U --save rule.py", "is not a folder"),
    ],
)
def test_bad_input(arguments, message):
    outcome = cli("falsify", *shlex.split(arguments))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_an_earlier_find_is_not_overwritten(tmp_path):
    (tmp_path / "losses.csv").write_text("mine")
    assert cli("falsify", "--bound", "0", "--save", ".").status == 2
    assert (tmp_path / "losses.csv").read_text() == "mine"


def test_a_claim_with_no_text_is_replayed_against_the_comparators_that_were_searched(tmp_path):
    (tmp_path / "own.py").write_text(
        "from sympy import Piecewise\n"
        "from regretlab.reference import Bound\n"
        "from regretlab.reference.symbols import T\n"
        "CLAIM = Bound('own', Piecewise((T, T < 5), (T + 1, True)), against='fixed')\n"
    )
    options = ("--comparators", "all", "--cases", 20000, "--json", "--save", tmp_path / "find")
    found = cli("falsify", "--claim", f"{tmp_path}/own.py:CLAIM", *options)
    assert cli(*shlex.split(found.json["replay"])[1:]).status == 1
