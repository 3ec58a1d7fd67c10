import subprocess
import sys
from fractions import Fraction

import pytest
from support import ROOT, cli, write_csv

EXAMPLE = ROOT / "docs" / "examples" / "losses.csv"
RULES = ROOT / "docs" / "examples" / "my_rule.py"


@pytest.fixture
def table(tmp_path):
    return lambda *rows, header="ab", name="losses.csv": write_csv(
        tmp_path / name, header and list(header), rows
    )


def claim_of(result, name):
    return next(claim for claim in result.json["claims"] if claim["id"] == name)


def value(number):
    return round(float(number["lo"]), 11)


def test_the_summary_says_where_left_out_parameters_came_from():
    result = cli("audit", EXAMPLE)
    assert result.status == 0
    assert "eta and alpha left out, so chosen by Corollary 1, for 5 switches" in result.out
    assert claim_of(cli("audit", EXAMPLE, "--json"), "corollary-1")["verdict"] == "holds"


@pytest.mark.parametrize(
    ("claim", "rows", "options", "left", "right"),
    [
        ("lemma-2", [[0, 1]], "--eta 1 --alpha 1/2", 0.31606027941, -0.20787443228),
        ("corollary-3", [[0, 1]], "--m0 4 --u0 4 --l0 1/100", 2, 1.95338915877),
        ("corollary-3", [[0, 1]], "--m0 4 --u0 4 --l0 1/100 --eta 3 --alpha 0.2", 2, 1.95338915877),
        (
            "theorem-4",
            [[0, 1]] * 2,
            "--algorithm time-varying --eta 2,2 --alpha 2/3,1/100",
            0.87306764067,
            0.85159875821,
        ),
        (
            "theorem-4",
            [[0, 0]] * 2,
            "--algorithm time-varying --eta 1,1/10 --alpha 9/10,9/10",
            0,
            -6.37486424973,
        ),
    ],
)
def test_the_printed_forms_fail_on_their_counterexamples_and_the_corrected_ones_hold(
    table, claim, rows, options, left, right
):
    arguments = ["audit", table(*rows), *options.split(), "--json"]
    printed, default = cli(*arguments, "--claim", f"{claim}-printed"), cli(*arguments)
    found = claim_of(printed, f"{claim}-printed")
    assert (printed.status, found["verdict"]) == (1, "violated")
    assert (value(found["witness"]["regret"]), value(found["witness"]["bound"])) == (left, right)
    assert (default.status, claim_of(default, claim)["verdict"]) == (0, "holds")


@pytest.mark.parametrize(
    ("claim", "options"),
    [
        ("corollary-2", "--window 20 --tune-for window"),
        ("discounted", "--discount 0.95 --tune-for discount"),
        ("corollary-3", "--tune-for small-loss"),
        ("corollary-3", "--l0 40 --switches 2"),
    ],
)
def test_each_tuning_makes_its_corollary_apply(claim, options):
    result = cli("audit", EXAMPLE, *options.split(), "--claim", claim, "--json")
    assert (result.status, claim_of(result, claim)["verdict"]) == (0, "holds")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (None, ["a", "b", "b"]),
        (["expert"], ["a", "b", "b"]),
        (["t", "expert", "note"], [[1, "A", "ok"], [2, "B", "ok"], [3, "B", "ok"]]),
        (["t", "B", "A"], [[1, 0, 1], [2, 1, 0], [3, 1, 0]]),
        ("ba", [[0, 1], [1, 0], [1, 0]]),
        (None, [[1, 0], [0, 1], [0, 1]]),
    ],
)
def test_a_comparator_is_a_path_of_names_or_a_table(table, header, rows):
    comparator = table(*rows, header=header, name="u.csv")
    found = cli("audit", table([0, 1], [1, 0.25], [0, 1]), "--comparator", comparator, "--json").json[
        "regret"
    ]["generalized"]
    assert {name: number["exact"] for name, number in found["totals"].items()} == {
        "u1": "1/1",
        "m": "1/1",
        "n": "2/1",
        "U": "3/1",
        "L": "5/4",
    }


@pytest.mark.parametrize("header", [None, "ab"])
def test_masses_that_count_upward_are_not_taken_for_a_counter(table, header):
    comparator = table(*([t, 0] for t in range(1, 9)), header=header, name="u.csv")
    found = cli("audit", table(*[[0, 1]] * 8, header=header), "--comparator", comparator, "--json").json
    assert found["regret"]["generalized"]["totals"]["U"]["exact"] == "36/1"


def test_a_discount_may_be_a_file_of_weights(table):
    losses = table([0, 1], [1, 0], [0, 1])
    by_file, by_rate = (
        cli("audit", losses, "--discount", each, "--json").json
        for each in (table([0.25], [0.5], [1], header=["beta"], name="b.csv"), "0.5")
    )
    assert by_file["regret"]["discounted"] == by_rate["regret"]["discounted"]


def test_parameters_may_be_formulas_or_herbster_and_warmuths(table):
    found = cli(
        "audit",
        table([0, 1], [1, 0], [1, 0]),
        "--eta",
        "d/T",
        "--share",
        "0.1",
        "--prior",
        "b=3,a=1",
        "--json",
    ).json
    assert found["algorithm"] == {
        "name": "fixed-share",
        "eta": "2/3",
        "alpha": "1/5",
        "prior": ["1/4", "3/4"],
    }


def test_a_rule_and_a_claim_from_outside_the_package():
    result = cli(
        "audit",
        EXAMPLE,
        "--algorithm",
        f"{RULES}:floor_share",
        "--eta",
        1,
        "--param",
        "floor=0.05",
        "--claim",
        f"{RULES}:FLOOR_BOUND",
        "--json",
    )
    assert (result.status, result.json["claims"][0]["verdict"]) == (0, "holds")


def test_each_series_of_a_long_table_is_audited_on_its_own(table):
    long = table(["x", 0, 1], ["y", 1, 1], ["x", 0, 1], ["y", 0, 0], header=["shop", "a", "b"])
    found = cli("audit", long, "--by", "shop", "--algorithm", "rwm", "--epsilon", "1/4", "--json").json[
        "audits"
    ]
    assert {each["series"]: each["learner_loss"]["exact"] for each in found} == {"x": "13/14", "y": "1/1"}


def test_days_of_23_and_25_hours_are_one_block_each(table):
    hours = {"2025-03-30": [0, 1, *range(3, 24)], "2025-10-26": [0, 1, 2, *range(2, 24)]}
    rows = [[f"{day} {hour:02}:00", 2, 1.5, 3.5] for day in hours for hour in hours[day]]
    result = cli("audit", table(*rows, header=["time", "y", "a", "b"]), "--outcome", "y", "--block", "day")
    assert "48 rows in 2 blocks" in result.out


def test_prices_are_never_guessed(table):
    prices = table([100.5, 10.5], [201, 10.5])
    assert "--outcome COLUMN" in cli("audit", prices).err
    assert "--input prices or --input relatives" in cli("audit", prices, "--loss", "log-wealth").err
    loss = cli("audit", prices, "--input", "prices", "--json").json["learner_loss"]
    assert float(Fraction(loss["lo"])) == pytest.approx(-0.4054651081081644)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, "", "losses.csv"),
        ("a,b\n0,1\n0.5,x\n1,0\n", "", "row 3, column 'b'"),
        ("a,b\n0,1\n0,1,1\n1,0\n", "", "row 3"),
        ("a,b\n", "", "no rows"),
        ("a,b\n0,inf\n", "", "row 2, column 'b'"),
        ("a,b\n0,1\n", "--eta -1", "eta must be greater than 0"),
        ("a,b\n0,1\n", "--alpha 1.5", "alpha must be between 0 and 1"),
        ("a,b\n0,1\n", "--eta 9**9**9", "limit"),
        ("a,b\n0,1\n", "--gamma 1", "fixed-share has no parameter gamma"),
        ("a,b\n0,1\n", "--algorithm nope", "unknown algorithm"),
        ("a,b\n0,1\n", "--algorithm missing.py:rule", "no such file"),
        ("a,b\n0,1\n", "--m0 3 --u0 2", "m0 <= U0"),
        ("a,b\n0,1\n", "--block 0", "at least 1 row"),
        ("a,b\n0,1\n", "--tune-for window", "needs the window"),
        ("y,a,b\n2,1,3\n0,1,1\n", "--outcome y --loss percentage", "row 3, the outcome"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(tmp_path, text, options, message):
    if text is not None:
        (tmp_path / "losses.csv").write_text(text)
    result = cli("audit", tmp_path / "losses.csv", *options.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_a_claim_asked_for_that_does_not_apply_is_status_3():
    result = cli("audit", EXAMPLE, "--claim", "theorem-1")
    assert result.status == 3
    assert "stated for projected" in result.out


def test_names_stay_text_in_the_terminal(table):
    shown = cli("audit", table([0, 1], header=["[red]a[/]:smile:", "b\u202e"])).out
    assert "[red]a[/]:smile:" in shown
    assert "b\\u202e" in shown


def test_claims_lists_source_conditions_formula_and_status():
    listed = {claim["id"]: claim for claim in cli("claims", "--json").json["claims"]}
    assert listed["theorem-4-printed"]["status"] == "false as printed"
    assert listed["rwm"]["conditions"] == [
        "rwm",
        "losses in [0, 1], or of any range S",
        "epsilon < 1/2",
        "non-negative losses",
    ]
    assert all(name in cli("claims").out for name in ("Theorem 2", "eta/8", "corrected"))


def test_an_audit_imports_neither_jax_nor_hypothesis():
    command = [sys.executable, "-X", "importtime", "-m", "regretlab", "audit", "-"]
    process = subprocess.run(command, input=EXAMPLE.read_text(), capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "flint" in imported
    assert not imported & {"jax", "hypothesis", "matplotlib"}


def test_each_series_takes_its_own_rows_of_one_weight_log(table):
    long = table(["x", 0, 1], ["y", 0, 1], ["x", 0, 1], ["y", 0, 1], header=["shop", "a", "b"])
    log = table([0.5, 0.5], [0.75, 0.25], [0.25, 0.75], [1, 0], name="log.csv")
    found = cli("audit", long, "--by", "shop", "--weights", log, "--json").json["audits"]
    assert {each["series"]: value(each["learner_loss"]) for each in found} == {"x": 1.25, "y": 0.25}
