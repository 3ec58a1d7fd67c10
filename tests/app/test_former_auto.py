"""Whatever a release stored as auto goes on meaning share-pool.

The files in former-auto/ were written by the last release with that meaning, the states from the first five of
these rows. Never rewrite them.
"""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import cli, write_csv

import regretlab
import regretlab.runner.tuning  # or it would bind the stand-in below for good
from regretlab import Algorithm, Forecaster, SharePool, certificates, reference
from regretlab.certificates.notation import digest
from regretlab.fast.saving import sealed
from regretlab.reference import theorems
from regretlab.reference.algorithms import auto, families
from regretlab.reference.claims import Bound
from regretlab.reference.errors import InputError

OLD = Path(__file__).with_name("former-auto")
ROWS = [[f"2024-01-{t + 1:02}", 3.0 + t % 4, 2.5, 7 - t / 2, 1.5 + t] for t in range(9)]


class NewAuto(Algorithm):
    """It never learns, so nothing that it plays can pass for share-pool's."""

    __module__, name = auto.__name__, "auto"

    def init(self, ops, prior):
        return prior

    def weights(self, ops, state):
        return state

    def update(self, ops, state, p, loss):
        return state

    def own_kinds(self):
        return ("stand-in",)


@pytest.fixture(autouse=True)
def with_another_auto(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(OLD / "rules.txt", "rules.py")
    monkeypatch.setitem(families(), "auto", NewAuto)
    monkeypatch.setitem(theorems.catalogue(), "auto", Bound("auto", "U", algorithms=("stand-in",)))
    monkeypatch.setitem(vars(regretlab), "Auto", NewAuto)
    monkeypatch.setitem(vars(auto), "Auto", NewAuto)


@pytest.fixture(scope="module")
def expected():
    run = reference.combine(SharePool(), [row[2:] for row in ROWS], [row[1] for row in ROWS])
    return run.predictions.astype(float)


def sent(rows, *options):
    write_csv(Path("in.csv"), ["when", "y", "a", "b", "c"], rows)
    outcome = cli("run", "in.csv", "--outcome", "y", "--state", "state.json", *options)
    return [float(line["prediction"]) for line in csv.DictReader(io.StringIO(outcome.out))], outcome


@pytest.mark.parametrize("name", [None, "auto", "share-pool", "rules.py:Mine"])
def test_a_scheduled_job_goes_on_as_share_pool_and_says_so_once(name, expected):
    shutil.copy(OLD / "state-format-2.json", "state.json")
    options = ("--algorithm", name) if name else ()
    # The second is a retry, which is played from the old state again.
    for first, last, notices in ((5, 7, 1), (5, 7, 0), (7, 8, 0), (8, 9, 0)):
        predictions, outcome = sent(ROWS[first:last], *options)
        assert predictions == pytest.approx(expected[first:last], rel=1e-12), outcome.err
        assert outcome.err.count("To move to the new auto") == notices
    assert json.loads(Path("state.json").read_text())["algorithm"] == {"name": "share-pool"}


def test_a_new_state_means_the_new_names():
    predictions = sent(ROWS[:3])[0] + sent(ROWS[3:5], "--algorithm", "auto")[0]
    assert predictions == pytest.approx([np.mean(row[2:]) for row in ROWS[:5]])
    assert sent(ROWS[5:], "--algorithm", "share-pool")[1].status == 2
    Path("state.json").unlink()
    sent(ROWS[:3], "--algorithm", "share-pool")
    assert "the state is of share-pool, not auto" in sent(ROWS[3:], "--algorithm", "auto")[1].err


class Renamed(NewAuto):
    name = "renamed"


@pytest.mark.parametrize("given", [None, NewAuto(), NewAuto, SharePool(), SharePool, Renamed()], ids=repr)
def test_a_saved_forecaster_goes_on_however_often_it_is_saved(given, expected):
    saved = json.loads((OLD / "forecaster-format-1.json").read_text())
    if isinstance(given, Renamed):
        saved = sealed(saved | {"algorithm": {"name": "renamed"}})
    Path("saved.json").write_text(json.dumps(saved))
    for row, prediction in zip(ROWS[5:], expected[5:], strict=True):
        forecaster = Forecaster.load("saved.json", given)
        assert forecaster.algorithm == SharePool()
        assert forecaster.predict(row[2:]) == pytest.approx(prediction, rel=1e-12)
        forecaster.update(row[2:], row[1])
        forecaster.save("saved.json")


def test_a_forecaster_is_not_continued_by_another_rule():
    class Changed(NewAuto):
        def weights(self, ops, state):
            return state * state

    saved = json.loads((OLD / "forecaster-format-1.json").read_text())
    with pytest.raises(InputError, match="derive it from SharePool"):
        Forecaster.from_json(sealed(saved | {"algorithm": Changed().to_json()}), Changed)
    with pytest.raises(InputError, match="the state is of share-pool"):
        Forecaster.from_json(saved, NewAuto(prior=[1, 2, 3]))
    with pytest.raises(InputError, match="the state is of share-pool"):
        Forecaster.from_json(Forecaster(SharePool(), 3).to_json(), NewAuto())
    assert Forecaster.from_json(Forecaster(NewAuto(), 3).to_json()).algorithm == NewAuto()


@pytest.mark.parametrize("name", ["catalogue", "counterexample", "own-claims", "subclass"])
def test_an_old_certificate_is_still_right(name):
    result = certificates.recheck(OLD / f"certificate-{name}.json", code=["rules.py"])
    assert result.is_right, result.faults
    assert regretlab.Auto is auto.Auto is families()["auto"] is NewAuto


def test_an_old_certificate_is_wrong_under_the_new_format():
    document = json.loads((OLD / "certificate-counterexample.json").read_text())
    Path("c.json").write_text(json.dumps(document | {"regretlab-certificate": 3}))
    assert certificates.recheck("c.json").faults


@pytest.mark.parametrize(
    ("is_old", "dropped", "is_right"),
    [(False, "rwm", True), (False, "share-pool", False), (True, "rwm", False)],
)
def test_a_whole_catalogue_needs_the_first_claims_that_speak_of_its_algorithm(is_old, dropped, is_right):
    shutil.copy(OLD / "certificate-catalogue.json", "c.json")
    if not is_old:
        audit = regretlab.verify.audit(SharePool(), [[0, 1], [1, 0]], digits=8)
        certificates.save("c.json", [certificates.record_audit(audit)])
    document = json.loads(Path("c.json").read_text())
    for record in document["audits"][0].values():
        record["claims"] = [each for each in record["claims"] if each["id"] != dropped]
    document["sha256"] = digest({"kind": "audit", "questions": [document["audits"][0]["question"]]})
    Path("c.json").write_text(json.dumps(document))
    lacking = [] if is_right else [f"it is an audit of every claim, but lacks {dropped}"]
    assert certificates.recheck("c.json").faults == lacking
