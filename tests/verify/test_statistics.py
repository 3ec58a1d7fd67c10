"""Bounds that depend on the data, against brute force in mpmath."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy
import textbook
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import cli, encloses, write_csv
from textbook import dot, exp, ln, mp, real

from regretlab import (
    Algorithm,
    FixedShare,
    Hedge,
    InputError,
    NormalHedge,
    certificates,
    reference,
    reports,
    verify,
)
from regretlab.reference import Bound, ProofStep
from regretlab.reference.algorithms import families
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import working_precision
from regretlab.reference.claims.evidence import in_units_of
from regretlab.reference.formulas import by_round, statistics
from regretlab.reference.problems.table import Table
from regretlab.reference.protocol.family import Family
from regretlab.reference.simulation import invariances
from regretlab.reference.simulation.tracing import trace
from regretlab.verify.audits.results import comparator_of

ETA, ALPHA, CLOSE = Fraction(3, 2), Fraction(1, 10), Fraction(1, 10**35)
sqrt = mp.sqrt


class Run:
    """Fixed Share, with each statistic written out."""

    def __init__(self, losses, prior=None):
        self.l = [[*map(real, row)] for row in losses]
        self.p = textbook.run("fixed-share", losses, ETA, ALPHA, prior=prior)[0]
        self.T, self.d = len(losses), len(losses[0])
        self.r = [[dot(p, row) - x for x in row] for p, row in zip(self.p, self.l, strict=False)]
        self.var = [dot(p, [x * x for x in row]) for p, row in zip(self.p, self.r, strict=False)]
        self.S = max(max(row) - min(row) for row in self.l)

    def letters(self, u):
        def total(cell):
            return sum(real(u[t][j]) * cell(t, j) for t, j in product(range(self.T), range(self.d)))

        first = next((row for row in u if any(row)), [])
        return {
            "R": total(lambda t, j: self.r[t][j]),
            "V": total(lambda t, j: self.r[t][j] ** 2),
            "Var": total(lambda t, j: self.var[t]),
            "L": total(lambda t, j: self.l[t][j]),
            "U": total(lambda t, j: 1),
            "path": total(lambda t, j: (self.l[t][j] - (self.l[t - 1][j] if t else 0)) ** 2),
            "m": real(sum(textbook.entering(u))),
            "KL": max(
                sum(real(q) * ln(real(q) / pi) for q, pi in zip(first, self.p[0], strict=False) if q), 0
            ),
            "S": self.S,
        }

    def comparators(self, against):
        corners, T = np.eye(self.d, dtype=int).tolist(), self.T
        if against == "mixtures":
            steps = {2: 120, 3: 24}[self.d]
            grid = (each for each in product(range(steps + 1), repeat=self.d) if sum(each) == steps)
            return [[[Fraction(x, steps) for x in q]] * T for q in grid]
        if against == "intervals":
            spans = textbook.intervals(T, self.d)
            return [[corners[j] if a <= t <= b else [0] * self.d for t in range(T)] for j, a, b in spans]
        if against == "all":
            return [u for _, u in textbook.on_off_comparators(T, self.d)]
        return [[each] * T for each in corners] if against == "fixed" else list(product(corners, repeat=T))


UNSWITCHED = ("fixed", "mixtures", "intervals")
# The formula, the same in Python, and the classes against which it must be decided.
FORMULAS = [
    ("KL + V/2", lambda KL, V, **_: KL + V / 2, UNSWITCHED),
    ("sqrt(V*(KL + 1/10))", lambda KL, V, **_: sqrt(V * (KL + real("1/10"))), UNSWITCHED),
    ("sqrt(2*L*KL) + KL", lambda KL, L, **_: sqrt(2 * L * KL) + KL, UNSWITCHED),
    ("sqrt(V)*(1 + sqrt(KL))", lambda KL, V, **_: sqrt(V) * (1 + sqrt(KL)), UNSWITCHED),
    ("sqrt(U*KL/2)", lambda KL, U, **_: sqrt(U * KL / 2), UNSWITCHED),
    ("sqrt(Var) + peak(s)*KL", lambda KL, Var, S, **_: sqrt(Var) + S * KL, UNSWITCHED),
    ("min(V, 1/2) + log(1 + L)", lambda V, L, **_: min(V, 0.5) + ln(1 + L), UNSWITCHED),
    ("V - KL/4 + 1/2", lambda KL, V, **_: V - KL / 4 + 0.5, UNSWITCHED),
    ("sqrt(sum((l - l_prev)**2))", lambda path, **_: sqrt(path), UNSWITCHED),
    ("m + V + Var/2", lambda m, V, Var, **_: m + V + Var / 2, (*UNSWITCHED, "paths", "all")),
    ("sqrt(Var*(m + 1))", lambda m, Var, **_: sqrt(Var * (m + 1)), (*UNSWITCHED, "paths")),
    ("V**2 + KL**2 + max(KL, L)", lambda KL, V, L, **_: V**2 + KL**2 + max(KL, L), ("fixed", "intervals")),
    ("log(1 + exp(KL))*(V + 1/4)", lambda KL, V, **_: ln(1 + exp(KL)) * (V + 0.25), ("fixed", "intervals")),
]


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(by_round, "_CELLS_A_BLOCK", 5)


@pytest.mark.usefixtures("short_blocks")
@pytest.mark.parametrize(("text", "formula", "decided"), FORMULAS, ids=[each[0] for each in FORMULAS])
@settings(max_examples=settings.default.max_examples // 4, phases=[Phase.generate])
@given(losses=textbook.tables((1, 4), (2, 3)), data=st.data())
def test_a_verdict_on_statistics_matches_brute_force(text, formula, decided, losses, data):
    against = data.draw(st.sampled_from(sorted({"mixtures", *decided})))
    factor = data.draw(st.sampled_from([Fraction(9, 8), Fraction(3, 10), Fraction(7, 10), Fraction(3)]))
    prior = data.draw(st.sampled_from([None, [1, 5, 2][: len(losses[0])]]))
    claim, run = Bound("mine", f"{factor}*({text})", against=against, any_prior=True), Run(losses, prior)

    def slack(u):
        letters = run.letters(u)
        return real(factor) * formula(**letters) - letters["R"]

    audit = verify.audit(FixedShare(ETA, ALPHA, prior=prior), losses, claims=claim)
    (result,), least = audit.claims, min(map(slack, run.comparators(against)))
    if result.verdict == "undecided":
        assert (against not in decided and least > -1e-3) or abs(least) < 1e-25
        return
    found = comparator_of(result.witness.segments, audit.run.evidence.losses)
    u = np.zeros((run.T, run.d), object)
    u[:, found.experts] = found.mass.fractions()
    assert found.belongs_to(against)
    assert encloses(result.slack, slack(u.tolist()), Fraction(1, 10**25))
    assert result.verdict == "violated" or least > -1e-25
    if against != "mixtures" or (result.verdict == "holds" and against in decided):
        assert slack(u.tolist()) <= least + 1e-6


@pytest.mark.parametrize("margin", [Fraction(1, 10**12), -Fraction(1, 10**12)])
def test_a_root_of_kl_is_decided_next_to_its_best_constant(margin):
    losses = [[0, 1], [Fraction(1, 2), 1], [1, Fraction(3, 4)]]
    run = Run(losses)

    def ratio(q):
        letters = run.letters([[q, 1 - q]] * 3)
        return letters["R"] / sqrt(letters["V"] * (letters["KL"] + real("1/10")))

    best = mp.findroot(lambda q: mp.diff(ratio, q), (0.7, 0.99), solver="anderson")
    assert ratio(best) > max(ratio(mp.one), ratio(best - 0.01))
    constant = Fraction(str(ratio(best))) * (1 + margin)
    claim = Bound("mine", f"{constant}*sqrt(V*(KL + 1/10))")
    (result,) = verify.audit(FixedShare(ETA, ALPHA), losses, claims=claim).claims
    assert result.verdict == ("holds" if margin > 0 else "violated")


@pytest.mark.usefixtures("short_blocks")
def test_each_letter_has_its_meaning():
    losses = [
        [Fraction(x, 10) for x in row] for row in np.random.default_rng(1).integers(0, 11, (7, 3)).tolist()
    ]
    run, cells = Run(losses, [1, 2, 3]), list(product(range(7), range(3)))
    l, p, r = run.l, run.p, run.r  # noqa: E741
    expected = {
        "peak(abs(r))": max(abs(r[t][j]) for t, j in cells),
        "peak(t*p*l_prev)": max((t + 1) * p[t][j] * l[t - 1][j] for t, j in cells if t),
        "sum(lhat - lowest(l) + total(p*prior))": sum(
            dot(p[t], l[t]) - min(l[t]) + dot(p[t], p[0]) for t in range(7)
        ),
        "final(past(highest(l)*l))": max(sum(max(l[t]) * l[t][j] for t in range(6)) for j in range(3)),
        "peak(behind(past(l)) + p_next + s)": max(
            sum(row[j] for row in l[:t])
            - min(sum(row[i] for row in l[:t]) for i in range(3))
            + p[t + 1][j]
            + max(l[t])
            - min(l[t])
            for t, j in cells
        ),
        "sum(gap[t])": sum(ln(dot(p[t], [exp(real(ETA) * x) for x in r[t]])) / real(ETA) for t in range(7)),
        "sum(total(1))": 21,
    }
    claims = [Bound(text, text, against="fixed", any_prior=True) for text in expected]
    for result in verify.audit(FixedShare(ETA, ALPHA, prior=[1, 2, 3]), losses, claims=claims).claims:
        assert encloses(result.witness.bound, mp.mpf(expected[result.id]), CLOSE)


def test_statistics_follow_the_losses_when_they_are_rescaled():
    claim = Bound("mine", "KL/eta + eta*V + sum(gap[t])")
    wide = verify.audit(Hedge(Fraction(1, 3)), np.array([[0, 3], [2, 1], [3, 3]]), claims=claim).claims[0]
    unit = verify.audit(Hedge(1), np.array([[0, 3], [2, 1], [3, 3]]) * Fraction(1, 3), claims=claim).claims[0]
    assert encloses(wide.slack, 3 * Fraction(unit.slack.lo), Fraction(1, 10**30))


@pytest.mark.parametrize("name", [name for name, kind in families().items() if kind().ignores_scale])
def test_what_an_algorithm_publishes_has_its_declared_unit(name):
    algorithm, table = Family.of(name).sample(), Table.of([[0, 3, 1], [2, 0, 1], [0, 2, 2], [3, 0, 1]])
    halved, half_table, _ = invariances.rescaled(algorithm, table, Fraction(2))
    with working_precision(128):
        converted = in_units_of(Fraction(2), algorithm, trace(algorithm, table, BALLS), BALLS)
        for statistic, values in trace(halved, half_table, BALLS).sequences.items():
            assert np.allclose(converted[f"{statistic}[]"][1:].astype(float), values[1:].astype(float)), (
                statistic
            )


TIES = {
    "constant": [["0.3"] * 3] * 4,
    "constant, then the mean": [["0.3"] * 3, [0, "0.5", 1], ["0.1"] * 3, ["0.2", 0, "0.1"]],
    "one expert": [["0.1"], ["0.7"]],
    "equal leaders": [["0.1", "0.3", 1], ["0.2", 0, 1], [0, 1, 1], [1, 0, 0]],
    "turns": [[0, 1], [1, 0]] * 6,
    "run-off": [[0, 1, 1]] * 400,
}
RULES = "ftl halving anytime-hedge optimistic-hedge adahedge flipflop polynomial regret-matching-plus prod ml-poly "
RULES += "variable-share ml-prod boa adapt-ml-prod adaptive-boa squint normalhedge adanormalhedge coin-betting hedge"


@pytest.mark.parametrize("name", RULES.split())
def test_ties_get_a_verdict_at_once(name):
    for losses in TIES.values():
        losses = losses[:60] if name == "normalhedge" else losses
        audit = verify.audit(name, losses, digits=8, switches=0)
        assert not {"violated", "undecided"} & {result.verdict for result in audit.claims}
        assert audit.certified
        assert audit.precision_bits < 2000


def test_a_tie_in_a_mistake_bound_holds():
    losses = [[0, 0, 1, 1], [0, 1, 0, 0]]
    result = verify.audit("halving", losses).claim("weighted-majority")
    assert (result.verdict, result.slack.exact, result.witness.regret.exact) == ("holds", 0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bound": "r"}, "must stand inside"),
        ({"bound": "avg(l)"}, "must stand inside"),
        ({"bound": "sum(V)"}, "cannot stand inside"),
        ({"bound": "peak(KL*l)"}, "KL cannot stand inside"),
        ({"bound": "KL", "against": "paths"}, "with KL is against fixed, mixtures or intervals"),
        ({"bound": "1", "lower": "V"}, "other than R"),
    ],
)
def test_a_misplaced_letter_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Bound("mine", **arguments)


def test_a_statistic_with_no_value_is_undecided():
    (result,) = verify.audit(Hedge(1), [[0, 1]], claims=Bound("mine", "sum(1/l)", against="fixed")).claims
    assert (result.verdict, "1/l has no finite value" in result.reason) == ("undecided", True)


class Counting(Algorithm):
    ignores_shifts = True

    def init(self, ops, prior):
        return 0 * prior

    def weights(self, ops, regrets):
        return ops.maximum(regrets, 0)

    def update(self, ops, regrets, p, loss):
        return regrets + ops.sum(p * loss) - loss

    def statistics(self, ops, regrets):
        return {"own": regrets, "top": ops.max(regrets)}


def test_an_algorithm_of_your_own_publishes_statistics():
    losses = [[0, 1], [1, 0], [1, 0]]  # it plays (1/2, 1/2), (1, 0) and (1/2, 1/2)
    claims = [
        Bound("top", "top[T]", against="mixtures"),
        ProofStep("own", "own[t]", lower="past(r) + r"),
        ProofStep("late", "own[t - 1]", lower="own[t]", conditions="t > 2"),
    ]
    top, own, late = verify.audit(Counting(), losses, claims=claims).claims
    assert (top.verdict, top.witness.bound.exact, own.verdict, own.slack.exact) == ("holds", 1, "holds", 0)
    assert (late.verdict, late.slack.exact, late.witness.segments[0].first) == (
        "violated",
        Fraction(-1, 2),
        3,
    )
    assert (
        "no known unit" in verify.audit(Counting(), np.array(losses) + 5, claims=claims[0]).claims[0].reason
    )


@pytest.mark.parametrize("name", ["squint", "flipflop", "regret-matching-plus", "coin-betting", "hedge"])
def test_an_audit_of_statistics_is_rechecked_and_drawn(name, tmp_path):
    random = np.random.default_rng(2)
    forecasts, outcomes = random.integers(0, 32, (12, 3)) / 64, random.integers(0, 32, 12) / 64
    forecasts[:3, 1] = np.nan
    for audit in (verify.audit(name, forecasts, outcomes=outcomes), verify.audit(name, forecasts[3:])):
        certificates.save(tmp_path / "c.json", [certificates.record_audit(audit)])
        assert (audit.exit_status, certificates.recheck(tmp_path / "c.json").faults) == (0, [])
    if name == "squint":
        assert "what it has charged so far" in reports.audit_page([("", audit)])


def test_a_false_bound_in_the_data_is_refuted_and_replayed(tmp_path):
    bound, certificate = "KL/eta + eta*Var/2", tmp_path / "c.json"
    found = cli(
        "falsify",
        "--algorithm",
        "hedge",
        "--bound",
        bound,
        "--cases",
        300,
        "--jobs",
        1,
        "--save",
        tmp_path,
        "--certificate",
        certificate,
    )
    assert (found.status, cli("recheck", certificate).status) == (1, 0)
    table = write_csv(tmp_path / "l.csv", "abc", [[0, 1, 1]])
    claim = f"{tmp_path / 'claim.py'}:CLAIM"
    assert cli("audit", table, "--algorithm", "hedge", "--eta", 1, "--claim", claim).status == 1


@pytest.mark.parametrize("against", ["fixed", "mixtures", "intervals", "paths"])
def test_a_branch_that_is_first_taken_in_a_later_block_counts(against, short_blocks):
    losses = [[0, 0]] * 40 + [[0, 1]] * 10
    late = statistics.summed(sympy.Piecewise((statistics.r, statistics.t > 40), (0, True)))  # this is R

    def verdict(bound, **more):
        claim = Bound("late", bound, against=against, **more)
        return verify.audit(Hedge(eta=1), losses, claims=[claim]).claims[0].verdict.value

    assert verdict(late + 1) == "holds"
    assert verdict(2 * late + 1) == "violated"  # the second expert has R < -9
    if against != "paths":
        assert verdict(late + 1, lower="0") == "violated"


@pytest.mark.parametrize("against", UNSWITCHED)
def test_under_a_prior_d_counts_the_experts_outside_the_bound(against):
    def verdict(bound, **more):
        claim = Bound("prior", bound, against=against, any_prior=True, **more)
        return verify.audit(Hedge(eta=1, prior=[9, 1]), [[1, 0]] * 6, claims=[claim]).claims[0].verdict.value

    # Against the second expert R is 2.7 and 1/pi_j is 10.
    assert verdict("log(d)/10", conditions="U >= d") == "violated"
    assert verdict("log(d)", lower="sum(r) - d + 2") == "violated"


def test_the_witness_of_a_step_is_its_tightest_cell_where_floats_see_a_tie():
    step = ProofStep("weight", "2", lower="p")
    witness = verify.audit(Hedge(eta=1), [[0, 1]] * 60, claims=[step]).claims[0].witness
    assert [(each.first, each.last) for each in witness.segments] == [(60, 60)]


def test_a_root_of_kl_is_decided_where_one_expert_is_far_behind():
    assert verify.audit(Hedge(eta=1), [[0, 200]]).exit_status == 0


def test_a_log_in_floats_is_not_held_to_an_equality():
    rule, losses = NormalHedge(), [[0, 1], [1, 0]] * 4 + [[0, 1]]
    weights = np.array(reference.run(rule, losses).weights, float)
    result = verify.audit(rule, losses, weights=weights)
    assert result.exit_status == 0
    assert {each.id: each.verdict.value for each in result.claims}["normalhedge-scale"] == "not-applicable"


@pytest.mark.parametrize("size", [10**7, 10**25])
def test_an_astronomical_bound_does_not_stop_an_audit(size):
    losses = [[0, size], [size, 0]]
    assert verify.audit(Hedge(eta=1), losses).exit_status == 0
    own = Bound("vast", "exp(peak(s))", against="fixed", losses=(None, None))
    assert "cannot be written out" in verify.audit(Hedge(eta=1), losses, claims=[own]).claims[0].reason
