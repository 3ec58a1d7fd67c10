"""Convex losses, sleepers and blocks, on both sides and in the audit."""

from fractions import Fraction

import jax.numpy as jnp
import numpy as np
import pytest
import textbook
from algorithm_names import ADAPTIVE, sampled
from hypothesis import given, settings
from hypothesis import strategies as st
from support import encloses
from textbook import dot, exp, ln, mp, normalised, real

from regretlab import FixedShare, Hedge, InputError, fast, reference, verify

both_sides = pytest.mark.parametrize("side", [reference, fast], ids=["reference", "fast"])
LOSSES = {
    "square": (lambda x, y: (x - y) ** 2, lambda x, y: 2 * (x - y)),
    "absolute": (lambda x, y: abs(x - y), lambda x, y: mp.sign(x - y)),
    "percentage": (lambda x, y: abs(x - y) / y, lambda x, y: mp.sign(x - y) / y),
    "pinball:0.9": (lambda x, y: ((y < x) - real("0.9")) * (x - y), lambda x, y: (y < x) - real("0.9")),
    "log": (lambda x, y: -ln(x if y else 1 - x), lambda x, y: -1 / x if y else 1 / (1 - x)),
    "brier": (lambda x, y: (x - y) ** 2, lambda x, y: 2 * (x - y)),
    "exp(x - y) - x": (lambda x, y: exp(x - y) - x, lambda x, y: exp(x - y) - 1),
}


def by_hand(forecasts, outcomes, loss, gradient, block, eta="1/2", alpha="1/10"):
    """Each row's prediction and loss under Fixed Share."""
    value, slope = LOSSES[loss]
    d, eta, alpha = len(forecasts[0]), real(eta), real(alpha)
    p, predictions, losses = [real(1) / d] * d, [], []
    for start in range(0, len(forecasts), block):
        fed = []
        for row, outcome in zip(forecasts[start : start + block], outcomes[start:], strict=False):
            awake = [(weight, real(x)) for weight, x in zip(p, row, strict=True) if x is not None]
            f = dot(normalised([weight for weight, _ in awake]), [x for _, x in awake]) if awake else None
            predictions.append(f)
            losses.append(None if f is None or outcome is None else value(f, real(outcome)))
            if losses[-1] is not None:
                xs = [f if x is None else real(x) for x in row]
                fed.append([slope(f, real(outcome)) * x if gradient else value(x, real(outcome)) for x in xs])
        if fed:
            v = normalised(
                [
                    weight * exp(-eta * sum(column))
                    for weight, column in zip(p, zip(*fed, strict=True), strict=True)
                ]
            )
            p = [alpha / d + (1 - alpha) * x for x in v]
    return predictions, losses


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("gradient", [False, True])
@settings(max_examples=15)
@given(
    forecasts=textbook.tables((1, 7), (3, 3), st.sampled_from(["0.1", "0.35", "0.8", "0.93", None])),
    block=st.integers(1, 3),
    data=st.data(),
)
def test_predictions_and_losses_match_a_run_by_hand(loss, gradient, forecasts, block, data):
    outcome = st.sampled_from([0, 1, None] if loss in ("log", "brier") else ["0.2113", "0.7717", None])
    outcomes = data.draw(st.lists(outcome, min_size=len(forecasts), max_size=len(forecasts)))
    predictions, losses = by_hand(forecasts, outcomes, loss, gradient, block)
    options = {"outcomes": outcomes, "loss": loss, "gradient": gradient, "blocks": block}
    for side in (reference, fast):
        run = side.combine(FixedShare("1/2", "1/10"), forecasts, **options)
        for got, expected in ((run.predictions, predictions), (run.losses, losses)):
            np.testing.assert_allclose(got.astype(float), np.array(expected, float), rtol=1e-12)
    if any(each is not None for each in losses):
        audit = verify.audit(FixedShare("1/2", "1/10"), forecasts, **options)
        assert audit.exit_status == 0, str(audit)
        assert encloses(audit.learner_loss, sum(each for each in losses if each is not None))
        against = [
            sum(
                own - LOSSES[loss][0](real(row[j]), real(y))
                for own, row, y in zip(losses, forecasts, outcomes, strict=True)
                if own is not None and row[j]
            )
            for j in range(3)
            if any(own is not None and row[j] for own, row in zip(losses, forecasts, strict=True))
        ]
        assert encloses(audit.regret["static"].value, max(against))


@pytest.mark.parametrize("name", sampled("flipflop", "regret-matching-plus", any_losses=True))
def test_every_algorithm_combines_and_is_audited(name):
    source = np.random.default_rng(3)
    outcomes = source.normal(50, 5, 90)
    forecasts = outcomes[:, None] + source.normal(0, [1, 2, 3], (90, 3))
    forecasts[:20, 0] = forecasts[70:, 2] = np.nan
    audit = verify.audit(name, forecasts, outcomes=outcomes, blocks=2)
    assert (audit.rounds, audit.setting.rounding_bits) == (45, 192)
    # No claim covers opera's rules, and some others need losses of range 1.
    assert audit.exit_status == 0 or (
        name in ADAPTIVE and {each.verdict for each in audit.claims} <= {"not-applicable"}
    )
    exact, quick = (
        side.combine(audit.algorithm, forecasts, outcomes, blocks=2) for side in (reference, fast)
    )
    np.testing.assert_allclose(quick.weights, exact.weights.astype(float), rtol=1e-11)
    assert float(audit.learner_loss) == pytest.approx(quick.total_loss, rel=1e-12)


@both_sides
def test_the_sign_of_an_exact_tie_is_zero(side):
    run = side.combine(
        FixedShare(1, "0.3"), [["0.1"] * 3, [1, 2, 3], [1, 2, 3]], ["0.1", 2, 2], loss="absolute"
    )
    assert (run.weights.astype(float) == run.weights.astype(float)[:, :1]).all()


def test_log_wealth_at_eta_1_is_buy_and_hold_and_meets_its_tight_lemma():
    prices = [[100, 10], [110, 8], [99, 13], [120, 12]]
    audit = verify.audit(Hedge(1), reference.relatives(prices), loss="log-wealth")
    assert encloses(audit.learner_loss, -ln(real("1.2")))
    assert audit.claim("lemma-1-exp-concave").verdict == "holds"
    assert audit.claim("lemma-1-exp-concave").slack.hi < 1e-50
    assert audit.claim("theorem-2-exp-concave").verdict == "holds"
    assert fast.combine(Hedge(1), reference.relatives(prices), loss="log-wealth").total_loss == pytest.approx(
        -np.log(1.2)
    )


def test_exp_concave_claims_need_their_rate():
    forecasts, outcomes = [["0.9", "0.2"], ["0.6", "0.5"]], [1, 0]
    slack = (
        verify.audit(Hedge(1), forecasts, outcomes=outcomes, loss="log").claim("theorem-2-exp-concave").slack
    )
    # For Bayes' rule the slack is -ln of the largest posterior weight so far.
    assert encloses(slack, -ln(real("9/11")))
    assert (
        verify.audit(Hedge("1.01"), forecasts, outcomes=outcomes, loss="log")
        .claim("theorem-2-exp-concave")
        .verdict
        == "not-applicable"
    )


def test_a_users_loss_is_differentiated_by_sympy_or_jax():
    forecasts, outcomes = [[1, 3], [2, 5], [0, 1]], [1.5, 4, 0]
    exact = reference.combine(
        Hedge("0.1"), forecasts, outcomes, loss=lambda x, y: (x - y) ** 4
    ).weights.astype(float)
    quick = fast.combine(
        Hedge("0.1"), forecasts, outcomes, loss=lambda x, y: jnp.square(jnp.square(x - y))
    ).weights
    np.testing.assert_allclose(quick, exact, rtol=1e-13)
    assert exact[1, 0] == pytest.approx(1 / (1 + np.exp(-0.1 * 4 * 0.5**3 * 2)))


@both_sides
@pytest.mark.parametrize(
    ("forecasts", "outcomes", "loss", "message"),
    [
        ([[1, 2]], [0], "percentage", "row 1, the outcome: an outcome of 0"),
        ([[0.5, 0.5]], [0.5], "brier", "must be 0 or 1"),
        ([[0.5, 1.5]], [1], "log", "column 'expert2': a forecast must be a probability"),
        ([[0.5, 0]], [1], "log", "infinite log loss"),
        ([[1, 0]], None, "log-wealth", "must be positive"),
        ([[1, np.inf]], [1], "square", "row 1, column 'expert2'"),
        ([[1, 2]], [1, 2], "square", "outcomes"),
        ([[1, 2]], None, "square", "needs outcomes"),
        ([[1, 2]], [1], "pinball:2", "between 0 and 1"),
        ([[1, 2]], [1], "squared", "unknown loss"),
    ],
)
def test_a_loss_refuses_what_it_cannot_score(side, forecasts, outcomes, loss, message):
    with pytest.raises(InputError, match=message):
        side.combine(Hedge(1), forecasts, outcomes, loss=loss)


class TestFaultsSeenInOtherTools:
    @both_sides
    @pytest.mark.parametrize(
        ("losses", "expected"),
        [
            ([[0, 1600]] + [[1600, 0]] * 3, [0, 1]),
            ([[0, 100, 10000]], [1, np.exp(-100), 0]),
            ([[1600, 1681]], [1, np.exp(-81)]),
        ],
    )
    def test_extreme_losses(self, side, losses, expected):
        np.testing.assert_allclose(
            side.run(FixedShare(1, 0), losses).weights[-1].astype(float), expected, rtol=1e-13
        )

    @both_sides
    def test_agreeing_experts_give_their_forecast(self, side):
        assert float(side.combine(Hedge(1), [[10, 10]], [3]).predictions[0]) == 10

    @both_sides
    def test_weights_depend_on_earlier_rounds_only(self, side):
        first, second = (
            side.combine(Hedge("0.1"), [[1, 2]] * 3, [1, y, 2]).weights.astype(float) for y in (0, 5)
        )
        assert (first[:2] == second[:2]).all()
        assert (first[2] != second[2]).all()

    @both_sides
    def test_a_missing_forecast_sleeps_that_round(self, side):
        run = side.combine(Hedge(1), [[1, np.nan], [1, 3]], [0, 0])
        assert run.weights[:2].astype(float).tolist() == [[1, 0], [0.5, 0.5]]

    @both_sides
    def test_a_round_with_no_forecast_has_no_prediction_and_no_update(self, side):
        forecasts = [[0, 1], [None, None], [0, 1]]
        run = side.combine(FixedShare(1, "1/2"), forecasts, [0, 0, 0])
        assert np.isnan(run.predictions.astype(float)[1])
        assert float(run.weights[2, 0]) == pytest.approx(0.25 + 0.5 / (1 + np.exp(-1)))
        assert verify.audit(Hedge(1), forecasts, outcomes=[0, 0, 0]).setting.skipped_rows == 1

    @both_sides
    @pytest.mark.parametrize("tiny", [1e-15, 1e-300])
    def test_weights_are_renormalised_on_the_awake(self, side, tiny):
        assert side.run(Hedge(1, prior=[1, tiny]), [[None, 1]]).weights[0].astype(float) == pytest.approx(
            [0, 1], abs=1e-15
        )

    def test_the_best_path_keeps_to_awake_experts(self):
        audit = verify.audit(Hedge(1), [[3, 1, 3], [0, None, 0], [2, 3, 2]], switches=1)
        assert audit.regret["shifting"].loss.exact == 3

    def test_a_path_may_not_exist(self):
        shifting = verify.audit(Hedge(1), [[0, None], [None, 1]], switches=0).regret["shifting"]
        assert (shifting.value, shifting.loss_by_switches) == (None, (None,))

    def test_eta_given_without_alpha_is_used(self):
        algorithm = verify.audit(FixedShare, [[0, 1]] * 12, eta="0.3").algorithm
        assert (algorithm.eta, algorithm.alpha) == (Fraction(3, 10), Fraction(1, 2))


def test_logged_weights_that_break_the_bound_are_a_violation_with_no_tolerance():
    audit = verify.audit(Hedge(1), [[0, 1]] * 3, weights=[[1, 1], [1, 3], [0, 2]])
    assert encloses(audit.learner_loss, Fraction(9, 4))
    assert encloses(audit.claim("theorem-2").slack, ln(2) + real("3/8") - real("9/4"))
    assert (audit.claim("theorem-2").verdict, audit.conformance.departure.round, audit.exit_status) == (
        "violated",
        1,
        1,
    )


def test_a_float32_log_conforms_only_as_float32():
    losses = np.random.default_rng(0).random((200, 4))
    log = fast.run(FixedShare(2, "0.05"), losses, dtype="float32").weights
    found = [
        verify.audit(FixedShare(2, "0.05"), losses, weights=log, dtype=dtype).conformance.conforms
        for dtype in ("float32", "float64")
    ]
    assert found == [True, False]


def test_a_check_that_could_no_longer_fail_does_not_pass_a_log():
    losses = [[0, 1], [1, 0]] * 2000
    log = fast.run(Hedge(1), losses).weights
    log[3000:] = [0.99, 0.01]
    audit = verify.audit(Hedge(1), losses, weights=log, dtype="float32", claims="theorem-2")
    assert (audit.conformance.conforms, audit.exit_status) == (None, 3)
    assert verify.audit(Hedge(1), losses, weights=log, claims="theorem-2").conformance.departure.round == 3001


def test_the_linear_form_of_rwm_is_never_rescaled():
    audit = verify.audit(
        "rwm", [["0", "0.3"]] * 100, outcomes=[0] * 100, loss="brier", epsilon="0.1", linear=True
    )
    assert encloses(audit.claim("rwm").witness.bound, 10 * ln(2))


def test_the_rounding_of_prices_is_inside_every_enclosure():
    audit = verify.audit(Hedge(1), reference.relatives([[3], [1], [3]]), loss="log-wealth")
    for nothing in (audit.learner_loss, audit.regret["static"].loss, audit.regret["shifting"].value):
        assert encloses(nothing, 0, within=0)


def test_a_fractional_power_of_zero_error():
    audit = verify.audit(Hedge(1), [[1, 3, 2]] * 2, outcomes=[2, 2], loss="abs(x - y)**1.5")
    assert encloses(audit.learner_loss, 0)


def test_an_expert_that_is_never_awake_is_no_witness():
    audit = verify.audit(Hedge(1), [["0.1", "-0.1", None], ["-0.1", "0.1", None]], outcomes=[0, 0], window=1)
    assert encloses(audit.regret["static"].value, Fraction(-2, 100))
    assert encloses(audit.regret["adaptive"].value, Fraction(-1, 100))
