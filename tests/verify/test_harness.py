import json
from dataclasses import replace

import numpy as np
import pytest
import sympy

from regretlab import GeneralizedShare, fast, reference, verify
from regretlab.reference.claims import Status
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.family import Family
from regretlab.verify.cases.tolerances import tolerance
from regretlab.verify.harness import drawing
from regretlab.verify.harness.jobs import Job, work

TRUE_CLAIMS = [claim for claim in reference.catalogue().values() if claim.status != Status.FALSE]
EXAMPLE = {"losses": [[0, 1], [1, 0]], "parameters": {"eta": 1}}


@pytest.fixture(scope="module")
def everything():
    return verify.self_check(cases=2)


def test_every_algorithm_agrees_and_every_true_claim_is_reached(everything):
    assert everything, everything
    assert not everything.skipped
    assert {name for name, _ in everything.agreement} == reference.algorithms.families().keys()
    assert all(everything.claims[claim.id].decided for claim in TRUE_CLAIMS)


def test_the_search_comes_within_one_percent_of_theorem_2(everything):
    by_id = {each["id"]: each for each in json.loads(json.dumps(everything.to_json()))["claims"]}
    assert 0.99 <= by_id["theorem-2"]["nearest"]["ratio"] <= 1


def test_the_tolerance_is_at_most_1e_9_in_the_promised_range():
    assert tolerance(1000, 100, least_prior=1e-300) <= 1e-9


def test_the_rounding_of_a_tiny_priors_logarithm_is_no_disagreement():
    example = {"losses": [[0, 0]], "parameters": {"eta": 1, "prior": [1, 10**100]}}
    assert verify.self_check("hedge", claims=[], examples=[example])


def test_the_extremes_hold_an_expert_that_falls_10_000_behind_and_returns():
    case = next(drawing.extremes(Family.of("hedge")))
    lead = case.parameters["eta"] * np.cumsum(case.losses[:, 1] - case.losses[:, 0])
    assert lead.max() >= 10_000
    assert lead[-1] < 0


def test_a_bound_two_percent_too_small_is_exceeded():
    true = reference.claim("theorem-2")
    false = replace(true, id="mine", bound=true.bound * sympy.Rational(98, 100))
    report = work(Job(Family.of("hedge"), [false], "drawn", 0, cases=2))
    assert [failure.check for failure in report.failures] == ["mine"]


def test_a_false_claim_is_shrunk_saved_replayed_and_pasted(tmp_path):
    report = verify.self_check("fixed-share", claims="lemma-2-printed", cases=2)
    (failure,) = report.failures
    assert failure.case.losses.size <= 4
    report.save(tmp_path / "saved.json")
    assert [each.fault for each in verify.self_check(replay=tmp_path / "saved.json").failures] == [
        failure.fault
    ]
    exec(failure.test, defined := {})
    with pytest.raises(AssertionError, match="lemma-2-printed fails"):
        defined["test_lemma_2_printed"]()


@pytest.mark.parametrize("field", ["weights", "losses"])
def test_an_error_of_1e_11_in_fast_is_a_disagreement(monkeypatch, field):
    def skewed(*arguments, run=fast.run):
        result = run(*arguments)
        return replace(result, **{field: getattr(result, field) * (1 + 1e-11)})

    monkeypatch.setattr(fast, "run", skewed)
    assert [each.check for each in verify.self_check("hedge", examples=[EXAMPLE]).failures] == ["fast.run"]


def test_a_users_rule_is_checked():
    def halves(ops, step, alpha):
        return (1 - alpha) * step.v + alpha * step.prior

    example = {**EXAMPLE, "parameters": {"eta": 1, "alpha": 0.25}}
    report = verify.self_check(GeneralizedShare(halves), examples=[example])
    assert report.passed
    assert report.claims["lemma-1"].decided == report.agreement["halves", "fast.scan"].decided == 1


def test_a_named_claim_that_never_applies_is_undecided():
    assert verify.self_check("hedge", claims="theorem-1", examples=[EXAMPLE]).exit_status == 3


def test_two_processes_give_the_result_of_one():
    one, two = (verify.self_check("hedge", cases=6, seed=3, jobs=jobs).to_json() for jobs in (1, 2))
    assert one == two


@pytest.mark.parametrize("options", [{"cases": 0}, {"seconds": -1}, {"claims": "none"}, {"algorithms": 3}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        verify.self_check(**options)
