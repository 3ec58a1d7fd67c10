"""Rules and claims defined outside the package."""

import numpy as np
import pytest
from sympy import log

from regretlab import (
    FixedShare,
    Forecaster,
    GeneralizedShare,
    InputError,
    PastPosteriors,
    SparseShare,
    fast,
    reference,
    verify,
)
from regretlab.reference import Bound, RoundInequality
from regretlab.reference.symbols import eta, p, v_next

LOSSES = np.random.default_rng(4).integers(0, 9, (40, 3)) / 8


def own_fixed_share(ops, step, *, alpha):
    return alpha / step.d + (1 - alpha) * step.v


def running_maximum(ops, step):
    return ops.maximum(step.memory, step.v)


def uniform_past(ops, step, *, alpha):
    return (1 - alpha) * step.v + alpha * step.memory / (step.t - 1), step.memory + step.v


def decaying_past(ops, step, *, alpha):
    past = ops.sum(step.past / (step.t - step.past_rounds))
    return (1 - alpha) * step.v + alpha * past / ops.sum(past)


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        (GeneralizedShare(own_fixed_share, 2, alpha="0.1"), FixedShare(2, "0.1")),
        (GeneralizedShare(weights=running_maximum, eta=2, alpha="0.1"), SparseShare(2, "0.1")),
        (GeneralizedShare(uniform_past, 2, alpha="0.1"), PastPosteriors(2, "0.1")),
        (GeneralizedShare(decaying_past, 2, alpha="0.1", history=True), PastPosteriors(2, "0.1", "decaying")),
    ],
    ids=lambda each: each.name,
)
def test_a_rule_written_once_runs_everywhere(own, built_in):
    expected = reference.run(built_in, LOSSES).weights
    assert all(abs(gap) < 1e-30 for gap in (reference.run(own, LOSSES).weights - expected).flat)
    np.testing.assert_allclose(fast.run(own, LOSSES).weights, expected.astype(float), rtol=1e-12)
    forecaster = Forecaster(own, 3, loss=None)
    for row in LOSSES:
        forecaster.update(row)
    np.testing.assert_allclose(
        Forecaster.from_json(forecaster.to_json(), own).weights, expected[-1].astype(float), rtol=1e-12
    )
    assert verify.audit(own, LOSSES).claim("lemma-1").verdict == "holds"


def test_theorem_3_applies_to_own_weights_only_under_conditions_12():
    def theorem_3(algorithm):
        return verify.audit(algorithm, LOSSES).claim("theorem-3")

    own, built_in = (
        theorem_3(GeneralizedShare(weights=running_maximum, eta=2, alpha="0.1")),
        theorem_3(SparseShare(2, "0.1")),
    )
    assert (own.verdict, own.slack.shown(28)) == ("holds", built_in.slack.shown(28))
    for weights in (lambda ops, step: step.v / 2, lambda ops, step: step.v + 1):
        broken = theorem_3(GeneralizedShare(weights=weights, eta=2, alpha="0.1"))
        assert (broken.verdict, broken.reason) == (
            "not-applicable",
            "conditions (12) need v_t <= w_t <= 1, which fails in round 2",
        )


def test_own_claims_of_each_kind_get_verdicts():
    claims = [
        Bound("loose", "(u1*log(d) + m*log(d/alpha) + K*log(1/(1 - alpha)))/eta + eta*U"),
        Bound("no-entry-price", "u1*log(d)/eta + eta*U/8"),
        RoundInequality("no-hoeffding-term", log(v_next / p) / eta),
        Bound("not-linear", "sqrt(U*log(d))"),
    ]
    audit = verify.audit(GeneralizedShare(own_fixed_share), LOSSES, claims=claims, eta=1)
    assert [result.verdict for result in audit.claims] == ["holds", "violated", "violated", "violated"]
    assert audit.tuned == ("alpha",)


@pytest.mark.parametrize("side", [reference, fast], ids=["reference", "fast"])
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda ops, step: step.v[:2], "shape"),
        (lambda ops, step: step.v - 1, "negative weight"),
        (lambda ops, step: step.nothing, "AttributeError"),
        (own_fixed_share, "needs a value for alpha"),
    ],
)
def test_a_faulty_rule_is_named_as_the_cause(side, rule, message):
    with pytest.raises(InputError, match=message):
        side.run(GeneralizedShare(rule, 1), LOSSES)


def test_a_rules_name_does_not_turn_on_a_built_in_theorem():
    def projected(ops, step, *, alpha):
        return step.v * 0 + 1

    audit = verify.audit(GeneralizedShare(projected, 1, alpha="0.01"), [[0, 1]] * 30)
    assert audit.claim("theorem-1").verdict == "not-applicable"
