"""Each expert's loss, the coverage and the blend, in summaries, reports and certificates."""

import copy
import json
from fractions import Fraction
from pathlib import Path

import pytest
from support import cli, write_csv

from regretlab import Hedge, certificates, verify

# With eta = 0 the forecast is the mean of the awake experts: 2, 2, 1, 4 and 3.
TABLE = "site,y,a,b\nn,2,1,3\nn,3,0,4\nn,0,1,\ns,5,2,6\ns,1,2,4\ns,,1,1\n"
OPTIONS = ("t.csv", "--outcome", "y", "--loss", "pinball:0.75", "--algorithm", "hedge", "--eta", "1e-300")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)


def value(number):
    return Fraction(number["exact"] if isinstance(number, dict) else number)


@pytest.mark.parametrize("command", ["audit", "run --output out.csv", "tune"])
def test_each_experts_loss_and_the_coverage(command):
    arguments = (*command.split(), *OPTIONS, "--label", "none")
    found = cli(*arguments, "--json").json
    found = found.get("score", found)
    losses = {name: (each["rows"], value(each["loss"])) for name, each in found["expert_losses"].items()}
    assert losses == {"a": (5, Fraction(23, 4)), "b": (4, Fraction(3, 2))}
    assert (found["coverage"]["covered"], value(found["coverage"]["level"])) == (3, Fraction(3, 4))
    text = cli(*arguments).out
    listed = text.partition("Mean loss of each expert\n")[2].splitlines()[:2]
    assert [line.split(None, 1) for line in listed] == [["b", "0.375, in its 4 rows of 5"], ["a", "1.15"]]
    assert command == "tune" or "60.00% at level 75%" in text


def test_coverage_by_series():
    arguments = ("run", *OPTIONS, "--by", "site", "--output", "out.csv")
    series = cli(*arguments, "--json").json["series"]
    assert {name: each["coverage"]["share"] for name, each in series.items()} == {"n": 2 / 3, "s": 1 / 2}
    assert "coverage 66.67%" in cli(*arguments).out


def test_a_tie_that_balls_cannot_decide_stalls_nothing():
    def audited(first):
        forecasts = [[0, 1, 5], [3, 3, 3], [0, 1, 2]]
        return verify.audit(
            Hedge("1/3", prior=[1, 2, 4]),
            forecasts,
            outcomes=[first, 3, 9],
            loss="pinball:0.5",
            claims="theorem-2",
        )

    tied, clear = audited("22/7"), audited(3)
    assert (tied.coverage.covered + tied.coverage.undecided, tied.coverage.undecided <= 1) == (2, True)
    assert tied.coverage.share.lo <= Fraction(2, 3) <= tied.coverage.share.hi
    assert (tied.exit_status, tied.precision_bits) == (0, clear.precision_bits)
    certificates.save("c.json", [certificates.record_audit(tied)])
    assert certificates.recheck("c.json").is_right


def test_many_experts_are_cut_in_text_but_not_in_json():
    write_csv(Path("t.csv"), [f"e{j}" for j in range(30)], [[(30 - j) / 100 for j in range(30)]])
    listed = cli("audit", "t.csv").out.partition("each expert\n")[2].partition("\n\n")[0].splitlines()
    assert [line.split()[0] for line in listed] == [*(f"e{j}" for j in range(29, 19, -1)), "...", "e0"]
    assert "19 more" in listed[-2]
    assert len(cli("audit", "t.csv", "--json").json["expert_losses"]) == 30


def test_an_edit_to_any_of_them_is_caught():
    # The experts have names that are also keys of a certificate.
    Path("t.csv").write_text("y,lo,hi,reason\n2,1,3,1\n3,0,4,0\n1,2,4,2\n3,1,7,1\n")
    cli("audit", *OPTIONS[:-1], "1", "--claim", "theorem-2", "--label", "none", "--certificate", "c.json")
    document = json.loads(Path("c.json").read_text())

    def faults(edit):
        edited = copy.deepcopy(document)
        edit(edited["audits"][0]["findings"])
        Path("edited.json").write_text(json.dumps(edited))
        return certificates.recheck("edited.json").faults

    def to_its_copy(findings):
        weights = findings["blend"]["weights"]
        weights.update(lo=weights["reason"], reason=weights["lo"])

    assert not faults(to_its_copy)
    edits = [
        lambda f: f["blend"]["weights"].update(lo="0.5", hi="0.5", reason="0"),
        lambda f: f["blend"]["weights"].update(reason="0.1"),
        lambda f: f["blend"]["loss"].update(lo="0"),
        lambda f: f["blend"].update(regret=f["blend"]["loss"]),
        lambda f: f["blend"].update(mean_loss=f["blend"]["loss"]),
        lambda f: f["blend"].update(digits=31),
        lambda f: f["blend"].clear(),
        lambda f: f.update(blend=None),
        lambda f: f.pop("blend"),
        lambda f: f["expert_losses"].update(reason=f["expert_losses"]["hi"]),
        lambda f: f["expert_losses"]["lo"].update(rows=3),
        lambda f: f["coverage"].update(covered=0),
        lambda f: f["coverage"].update(share={"lo": "0", "hi": "0"}),
        lambda f: f["coverage"].update(level={"lo": "0.5", "hi": "0.5"}),
    ]
    assert [index for index, edit in enumerate(edits) if not faults(edit)] == []
