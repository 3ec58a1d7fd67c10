"""Every programme against brute force, and every formula against the textbook's."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import textbook
from algorithm_names import ADAPTIVE
from hypothesis import given, settings
from hypothesis import strategies as st
from support import encloses
from textbook import dot, exp, ln, mp, real

from regretlab import FixedShare, Hedge, RandomizedWeightedMajority, TimeVarying, reference, verify
from regretlab.reference import Bound, Budget, tune
from regretlab.reference.algorithms import built_in, families

SHARES = st.sampled_from(["0", "1e-300", "1/50", "1/2", "19/20", "1"])
RATES = st.sampled_from(["1/1000", "1/2", "3", "40"])
LINEAR = [
    ("theorem-1", "projected", {}),
    ("theorem-2", "fixed-share", {}),
    ("theorem-2-sharp", "fixed-share", {}),
    ("corollary-3-linear", "fixed-share", {}),
    ("theorem-3", "sparse-share", {"gamma": "0"}),
    ("theorem-3", "sparse-share", {"gamma": "1/10"}),
    ("theorem-3", "past-posteriors", {}),
    ("past-posteriors", "past-posteriors", {}),
    ("past-posteriors", "past-posteriors", {"past": "decaying"}),
    ("theorem-4", "time-varying", {}),
]


def draw_parameters(data, name, rounds):
    if name != "time-varying":
        return {"eta": data.draw(RATES), "alpha": data.draw(SHARES)}
    etas, alphas = (
        data.draw(st.lists(each, min_size=rounds, max_size=rounds))
        for each in (RATES, SHARES.filter(Fraction))
    )
    return {"eta": sorted(etas, key=Fraction, reverse=True), "alpha": alphas}


def slack_function(claim, name, losses, parameters, prior=None):
    ps, _, sums = textbook.run(name, losses, prior=prior, **parameters)
    Z = max(sums[:-1]) if name == "sparse-share" else max(len(losses) - 1, 1)
    return lambda u, d=None: (
        textbook.bound(claim, u, losses, Z=Z, d=d, **parameters) - textbook.regret(ps, losses, u)
    )


@pytest.mark.parametrize(("claim", "name", "fixed"), LINEAR)
@given(losses=textbook.tables(), data=st.data())
def test_the_worst_comparator_matches_brute_force(claim, name, fixed, losses, data):
    rounds, experts = len(losses), len(losses[0])
    parameters = draw_parameters(data, name, rounds) | fixed
    prior = [5, 1, 2][:experts] if name != "time-varying" and data.draw(st.booleans()) else None
    slack = slack_function(claim, name, losses, parameters, prior)
    sizes = [Fraction(sum(prior), mass) for mass in prior] if prior else [None] * experts
    least = min(slack(u, sizes[j]) for j, u in textbook.on_off_comparators(rounds, experts))

    audit = verify.audit(built_in(name)(prior=prior, **parameters), losses, claims=claim)
    (result,) = audit.claims
    assert result.verdict == "holds"
    assert encloses(result.slack, least)
    witness = np.zeros((rounds, experts), int)
    for segment in result.witness.segments:
        witness[segment.first - 1 : segment.last, j := audit.experts.index(segment.expert)] = 1
    assert encloses(result.slack, slack(witness.tolist(), sizes[j]), Fraction(1, 10**35))


@pytest.mark.parametrize(("claim", "name", "fixed"), LINEAR)
@given(losses=textbook.tables(), data=st.data())
def test_no_real_comparator_beats_the_worst_one(claim, name, fixed, losses, data):
    rounds, experts = len(losses), len(losses[0])
    parameters = draw_parameters(data, name, rounds) | fixed
    u = data.draw(
        textbook.tables((rounds, rounds), (experts, experts), st.fractions(0, 5, max_denominator=50))
    )
    (result,) = verify.audit(built_in(name)(**parameters), losses, claims=claim, comparator=u).claims
    expected = slack_function(claim, name, losses, parameters)(u)
    if expected == mp.inf:
        assert result.comparator.verdict == "vacuous"
    else:
        assert encloses(result.comparator.slack, expected)
        # u is an integral of on/off comparators, of total weight n.
        assert expected >= textbook.totals(u, losses)[-1] * real(Fraction(result.slack.lo)) * (
            1 - mp.mpf(10) ** -40
        )


@given(losses=textbook.tables((1, 6), (2, 3)), price=st.sampled_from(["0", "1/10", "1/2"]))
def test_a_false_bound_is_violated_by_the_truly_worst_comparator(losses, price):
    conjecture = Bound("too-cheap", f"{price}*m + n/3 + U/50")
    ps = textbook.run("fixed-share", losses, 1, "1/10")[0]

    def slack(u):
        _, m, _, U, _, n = textbook.totals(u, losses)
        return real(price) * m + n / 3 + U / 50 - textbook.regret(ps, losses, u)

    least = min(slack(u) for _, u in textbook.on_off_comparators(len(losses), len(losses[0])))
    (result,) = verify.audit(FixedShare(1, "1/10"), losses, claims=conjecture).claims
    assert encloses(result.slack, least)
    assert result.verdict == ("holds" if least > 0 else "violated")


def test_a_constant_term_does_not_save_a_bound_for_all_comparators():
    losses, bound = [[0, 1]], "log(d)/eta + eta*T/8"
    verdicts = [
        verify.audit(Hedge(1), losses, claims=Bound("b", bound, against=kind)).claims[0]
        for kind in ("all", "fixed")
    ]
    assert [result.verdict for result in verdicts] == ["violated", "holds"]
    assert verdicts[0].witness.segments[0].mass / 2 > np.log(2) + 1 / 8


def largest_within_budget(ps, losses, limits):
    """Every vertex of the linear programme: some intervals, and as many budgets that they use up."""
    columns = []
    for j, first, last in textbook.intervals(len(losses), len(losses[0])):
        spent = sum(real(row[j]) for row in losses[first : last + 1])
        gain = sum(dot(ps[t], losses[t]) for t in range(first, last + 1)) - spent
        columns += [(gain, [1, last - first + 1, spent][: len(limits)])] * (gain > 0)
    best = mp.mpf(0)
    for size in range(1, len(limits) + 1):
        for chosen in combinations(columns, size):
            for tight in combinations(range(len(limits)), size):
                matrix = mp.matrix([[use[row] for _, use in chosen] for row in tight])
                if abs(np.linalg.det(np.array(matrix.tolist(), float))) > 1e-9:
                    masses = list(mp.inverse(matrix) * mp.matrix([limits[row] for row in tight]))
                    used = [dot(masses, [use[row] for _, use in chosen]) for row in range(len(limits))]
                    if min(masses) >= 0 and all(
                        a <= b + 1e-50 * b + mp.mpf(10) ** -50 for a, b in zip(used, limits, strict=True)
                    ):
                        best = max(best, dot(masses, [gain for gain, _ in chosen]))
    return best


@settings(max_examples=60)
@given(
    losses=textbook.tables((1, 4), (2, 2)),
    m0=st.sampled_from([Fraction(1, 2), 1, 2]),
    U0=st.integers(2, 5),
    L0=st.sampled_from([None, Fraction(1, 10), 2]),
)
def test_budgeted_corollaries_match_the_linear_programme(losses, m0, U0, L0):
    alpha = real(m0) / U0
    B = real(m0) * ln(2) + U0 * textbook.entropy(alpha)
    if L0 is None:
        claim, eta, bound = "corollary-1", mp.sqrt(8 * B / U0), mp.sqrt(U0 * B / 2)
    else:
        claim, eta, bound = "corollary-3", ln(1 + mp.sqrt(2 * B / real(L0))), mp.sqrt(2 * real(L0) * B) + B
    worst = largest_within_budget(
        textbook.run("fixed-share", losses, eta, alpha)[0], losses, [real(x) for x in (m0, U0, L0) if x]
    )
    (result,) = verify.audit(FixedShare, losses, budget=Budget(m0, U0, L0), claims=claim).claims
    assert result.verdict == "holds"
    assert encloses(result.slack, bound - worst)


@given(losses=textbook.tables(), eta=RATES, alpha=SHARES)
def test_the_lemmas_match_their_statements_cell_by_cell(losses, eta, alpha):
    ps, vs, _ = textbook.run("fixed-share", losses, eta, alpha)
    rate, cells = real(eta), [(t, j) for t in range(len(losses)) for j in range(len(losses[0]))]
    small = (1 - exp(-rate)) / rate
    slacks = {
        "lemma-1": lambda t, j: ln(vs[t + 1][j] / ps[t][j]) / rate + rate / 8 - dot(ps[t], losses[t]),
        "lemma-2": lambda t, j: ln(vs[t + 1][j] / ps[t][j]) / rate - small * dot(ps[t], losses[t]),
        "lemma-2-printed": lambda t, j: ln(vs[t][j] / ps[t + 1][j]) / rate - small * dot(ps[t], losses[t]),
    }
    for name in ["lemma-1", "lemma-2"] + ["lemma-2-printed"] * any(losses[0]) * all(map(any, losses)):
        (result,) = verify.audit(FixedShare(eta, alpha), losses, claims=name).claims
        assert encloses(result.slack, min(slacks[name](t, j) + real(losses[t][j]) for t, j in cells))
        assert result.verdict == "holds" or name == "lemma-2-printed"


@given(losses=textbook.tables(), data=st.data())
def test_the_time_varying_lemma_matches_its_statement(losses, data):
    parameters = draw_parameters(data, "time-varying", len(losses))
    ps, vs, _ = textbook.run("time-varying", losses, **parameters)
    etas, d = [real(eta) for eta in parameters["eta"][:1] + parameters["eta"]], len(losses[0])
    least = min(
        -ln(ps[t][j]) / etas[t]
        + ln(vs[t + 1][j]) / etas[t + 1]
        + (1 / etas[t + 1] - 1 / etas[t]) * ln(d)
        + etas[t] / 8
        - dot(ps[t], row)
        + real(row[j])
        for t, row in enumerate(losses)
        for j in range(d)
    )
    assert encloses(
        verify.audit(TimeVarying(**parameters), losses).claim("lemma-1-time-varying").slack, least
    )


@given(losses=textbook.tables((1, 8), cell=st.integers(0, 1)))
def test_rwm_and_its_potential(losses):
    audit = verify.audit(RandomizedWeightedMajority("1/4"), losses)
    mistakes = np.vstack([np.zeros(len(losses[0]), int), np.cumsum(losses, axis=0)]).tolist()
    weights = [[Fraction(3, 4) ** count for count in row] for row in mistakes]
    expected = sum(
        sum(w * x for w, x in zip(row, cells, strict=True)) / sum(row)
        for row, cells in zip(weights, losses, strict=False)
    )
    best = min(mistakes[-1])
    assert audit.learner_loss.exact == expected
    assert audit.regret["static"].value.exact == expected - best
    assert encloses(audit.claim("rwm").slack, real(Fraction(5, 4) * best - expected) + 4 * ln(len(losses[0])))
    assert encloses(audit.claim("rwm-potential").slack, ln(real(sum(weights[-1]) / Fraction(3, 4) ** best)))
    assert encloses(audit.claim("rwm-step").slack, 0)
    assert audit.exit_status == 0


@given(
    losses=textbook.tables((2, 5), (2, 3)),
    shift=st.integers(2, 9),
    scale=st.sampled_from([3, Fraction(1, 7)]),
)
def test_losses_of_any_range_scale_the_claim(losses, shift, scale):
    losses[0][:2] = [0, 1]
    moved = [[scale * cell + shift * (t + 1) for cell in row] for t, row in enumerate(losses)]
    slack = slack_function("theorem-2", "fixed-share", losses, {"eta": Fraction(2) * scale, "alpha": "1/10"})
    audit = verify.audit(FixedShare(2, "1/10"), moved)
    assert audit.loss_range.exact == scale
    assert encloses(
        audit.claim("theorem-2").slack,
        real(scale) * min(slack(u) for _, u in textbook.on_off_comparators(len(losses), len(losses[0]))),
    )
    assert audit.exit_status == 0


EDGES = {
    "one expert": [["0.3"], [0], [1]],
    "one expert that never loses": [[0], [0]],
    "one round": [[0, 1]],
    "zeros": [[0, 0, 0]] * 3,
    "ties outside the unit interval": [[7, 7], [-2, -2]],
    "a perfect expert": [[0, 1]] * 300,
    "a nearly perfect expert": [[0, "0.5", 1]] * 300,
}
EXTREMES = [
    {},
    {"eta": "1e6", "alpha": 0},
    {"eta": "1e-9", "alpha": 1},
    {"eta": 30, "alpha": "1e-300"},
    {"epsilon": "0.49"},
]


@pytest.mark.parametrize("name", [name for name in families() if name not in ADAPTIVE])
@pytest.mark.parametrize("edge", EDGES)
def test_edge_cases_get_a_verdict(name, edge):
    losses, known = EDGES[edge], built_in(name)().parameter_names()
    for parameters in {
        tuple((key, value) for key, value in each.items() if key in known) for each in EXTREMES
    }:
        nothing = np.zeros((len(losses), len(losses[0])), int)
        audit = verify.audit(name, losses, window=2, discount="1/2", comparator=nothing, **dict(parameters))
        assert audit.exit_status == 0, str(audit)
        assert audit.precision_bits <= 2048
        assert audit.regret["generalized"].value.exact == 0
        assert {result.comparator.verdict for result in audit.claims if result.comparator} <= {"holds"}


@pytest.mark.parametrize(
    ("claim", "algorithm", "options"),
    [
        ("corollary-1", tune.for_switches(3, 40, 2), {}),
        ("corollary-2", tune.for_window(3, 6), {"window": 6}),
        ("discounted", tune.for_discount(3, 40, "0.9999999"), {"discount": "0.9999999"}),
        ("discounted", tune.for_discount(3, 40, [1, 0] * 20), {"discount": [1, 0] * 20}),
        ("corollary-3", tune.for_small_loss(3, 40, 2, 5), {"budget": Budget(3, 40, 5)}),
    ],
)
def test_a_corollary_applies_at_its_tuning_and_nowhere_near_it(claim, algorithm, options):
    losses = np.random.default_rng(1).integers(0, 2, (40, 3))
    assert verify.audit(algorithm, losses, **options).claim(claim).verdict == "holds"
    near = verify.audit(FixedShare(float(algorithm.eta), algorithm.alpha), losses, claims=claim, **options)
    assert (near.claims[0].verdict, near.exit_status) == ("not-applicable", 3)
    assert "tuning eta" in near.claims[0].reason


def test_an_exact_tie_that_no_structure_settles_is_undecided():
    # R = 1/(1 + e) - 0 in round 2, and the bound says just that.
    tie = Bound("tie", "1/2 + 1/(1 + exp(eta))", against="fixed")
    audit = verify.audit(Hedge(1), [[0, 1], [0, 1]], claims=tie)
    assert (audit.claims[0].verdict, audit.exit_status, audit.precision_bits) == ("undecided", 3, 2**16)


@pytest.mark.parametrize(("margin", "verdict"), [("+ 1e-200", "holds"), ("- 1e-200", "violated")])
def test_no_tolerance_enters_a_verdict(margin, verdict):
    close = Bound("close", f"1/2 + 1/(1 + exp(eta)) {margin}", against="fixed")
    assert verify.audit(Hedge(1), [[0, 1], [0, 1]], claims=close).claims[0].verdict == verdict


def test_infinite_and_trivial_bounds_are_marked():
    infinite = Bound("infinite", "U*log(d/alpha)")
    assert verify.audit(Hedge(1), [[0, 1]], claims=infinite).claims[0].verdict == "vacuous"
    # The worst weights lose 1 a round; the bound is ln 2 + T/8.
    assert not verify.audit(Hedge(1), [[0, 1]]).claim("theorem-2").trivial
    assert verify.audit(Hedge(1), [[0, "0.8"]]).claim("theorem-2").trivial


def test_the_false_claims_are_checked_only_on_request():
    printed = {name for name in reference.catalogue() if name.endswith("-printed")}
    assert len(printed) == 3
    assert not printed & {result.id for result in verify.audit(FixedShare, [[0, 1]]).claims}


@pytest.mark.parametrize(
    ("algorithm", "claim", "verdict"),
    [
        (Hedge(1), Bound("tie", "2*U/3 + 1"), "undecided"),
        (Hedge(1), Bound("below-zero", "2*U/3 - 1"), "violated"),
        (
            FixedShare(1, 1),
            Bound("spelled-out", "(u1*log(d) + m*log(d/alpha) + (U - u1 - m)*log(1/(1 - alpha)))/eta + U"),
            "holds",
        ),
        (Hedge(1), reference.RoundInequality("infinite", "log(d/alpha)/eta"), "vacuous"),
        (Hedge(1), reference.RoundInequality("as-text", "log(v_next/p_jt)/eta + eta/8"), "holds"),
    ],
)
def test_users_claims_at_their_edges(algorithm, claim, verdict):
    assert verify.audit(algorithm, [[0, 1, 1]], claims=claim, comparator=[0]).claims[0].verdict == verdict


def test_a_tie_on_the_users_comparator_follows_the_verdict_on_all():
    audit = verify.audit(RandomizedWeightedMajority("0.1"), [[0, 1], [0, 0]], comparator=[0, 1])
    assert {result.comparator.verdict for result in audit.claims if result.comparator} == {"holds", "vacuous"}


def test_losses_beyond_the_floats():
    assert verify.audit(FixedShare, [["1e400", 0], [0, "1e400"]], window=np.int64(2)).exit_status == 0
