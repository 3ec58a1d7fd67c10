"""Against R opera 1.2.2 and river 0.28.0 on real forecasts."""

import golden
import numpy as np
import pytest
from algorithm_names import IS_QUICK
from support import SHARED, cli, needs_shared

from regretlab import fast, reference, verify

pytestmark = needs_shared
LOAD = [
    SHARED / "data" / "opera_load.csv",
    "--outcome",
    "x",
    "--loss",
    "square",
    "--no-gradient",
    "--eta",
    "1e-7",
]


def test_the_manifests_have_all_their_runs():
    assert (len(golden.runs()), len(golden.adaptive_runs())) == (28, 12)


@pytest.mark.parametrize("file", golden.runs())
@pytest.mark.parametrize("side", [reference, fast], ids=["reference", "fast"])
def test_both_implementations_match_opera(side, file):
    algorithm, forecasts, options = golden.arguments(file)
    predictions, weights = golden.logged(file)
    run = side.combine(algorithm, forecasts, **options)
    assert abs(run.weights.astype(float) - weights.astype(float)).max() < 1e-12
    assert run.predictions.astype(float) == pytest.approx(predictions, rel=1e-12)
    assert float(run.total_loss) / len(forecasts) == pytest.approx(
        float(golden.runs()[file]["mean_loss"]), rel=1e-11
    )


@pytest.mark.parametrize("file", golden.runs())
def test_operas_logs_conform_and_meet_the_bounds(file):
    algorithm, forecasts, options = golden.arguments(file)
    audit = verify.audit(algorithm, forecasts, weights=golden.logged(file)[1], **options)
    assert (audit.conformance.conforms, audit.claim("theorem-2").verdict, audit.exit_status) == (
        True,
        "holds",
        0,
    )
    assert float(audit.mean_loss) == pytest.approx(float(golden.runs()[file]["mean_loss"]), rel=1e-11)


@pytest.mark.parametrize("file", [file for file in golden.runs() if "FS_square" in file])
def test_a_log_that_is_off_by_a_millionth_is_caught_in_that_round(file):
    algorithm, forecasts, options = golden.arguments(file)
    weights = golden.logged(file)[1].astype(float)
    rounded = np.char.mod("%.4f", weights).astype(object)
    weights[59, weights[59].argmax()] -= 1e-6
    assert verify.audit(algorithm, forecasts, weights=weights, **options).conformance.departure.round == 60
    assert verify.audit(algorithm, forecasts, weights=rounded, **options).conformance.conforms


@pytest.mark.parametrize("file", golden.adaptive_runs())
@pytest.mark.parametrize("side", [reference, fast], ids=["reference", "fast"])
def test_both_implementations_match_operas_adaptive_rules(side, file):
    algorithm, forecasts, options = golden.arguments(file)
    predictions, weights = golden.logged(file)
    run = side.combine(algorithm, forecasts, **options)
    assert abs(run.weights.astype(float) - weights.astype(float)).max() < 1e-11
    assert run.predictions.astype(float) == pytest.approx(predictions, rel=1e-11)
    assert float(run.mean_loss) == pytest.approx(float(golden.adaptive_runs()[file]["mean_loss"]), rel=1e-11)


@pytest.mark.parametrize(
    "file", [each for each in golden.adaptive_runs() if not (IS_QUICK and "trump" in each)]
)
def test_the_logs_of_operas_adaptive_rules_conform_but_not_when_off_by_a_millionth(file):
    algorithm, forecasts, options = golden.arguments(file)
    weights = golden.logged(file)[1]
    assert verify.audit(algorithm, forecasts, weights=weights, **options).conformance.conforms
    weights = weights.astype(float)
    weights[59, weights[59].argmax()] -= 1e-6
    assert verify.audit(algorithm, forecasts, weights=weights, **options).conformance.departure.round == 60


@pytest.mark.parametrize(("name", "eta"), [("load", "1e-7"), ("trump", "0.01")])
def test_rivers_logs_are_caught_in_round_1(name, eta):
    file, outcome = golden.FILES[name]
    log = SHARED / "golden" / f"river_{name}_EWA_square_grad0.csv"
    result = cli(
        "audit",
        SHARED / "data" / file,
        "--outcome",
        outcome,
        "--no-gradient",
        "--algorithm",
        "hedge",
        "--eta",
        eta,
        "--weights",
        log,
        "--json",
    )
    assert (result.status, result.json["conformance"]["departure"]["round"]) == (1, 1)


def test_an_opera_log_passes_from_the_command_line():
    result = cli(
        "audit", *LOAD, "--alpha", "0.01", "--weights", SHARED / "golden" / "load_FS_square_grad0.csv"
    )
    assert result.status == 0
    assert "agrees in every round" in result.out


@pytest.mark.parametrize("name", golden.FILES)
@pytest.mark.parametrize("loss", ["square", "absolute", "pinball"])
def test_best_paths_match_operas_oracle(name, loss):
    forecasts, outcomes = golden.data(name)
    oracle = golden.rows(SHARED / "golden" / "oracle_shifting.csv")
    expected = [float(row["mean_loss"]) for row in oracle if (row["data"], row["loss"]) == (name, loss)]
    audit = verify.audit(
        "hedge",
        forecasts,
        outcomes=outcomes,
        loss=golden.loss_name(loss),
        gradient=False,
        switches=10,
        claims=[],
    )
    assert [
        float(total) / len(outcomes) for total in audit.regret["shifting"].loss_by_switches
    ] == pytest.approx(expected, rel=1e-12)


def test_the_audit_of_the_load_data():
    arguments = ["audit", *LOAD, "--algorithm", "fixed-share", "--alpha", "0.01", "--switches", "3"]
    shown, found = cli(*arguments), cli(*arguments, "--json").json
    assert shown.status == 0
    assert "mean 2051438.93422757" in shown.out
    assert "mean 1881515.54872233" in shown.out
    assert {claim["id"]: claim["verdict"] for claim in found["claims"]}["theorem-2"] == "holds"
