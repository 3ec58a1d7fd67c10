import importlib
import json
from dataclasses import replace

import numpy as np
import pytest
import sympy
from algorithm_names import IS_QUICK, sampled

from regretlab import GeneralizedShare, fast, reference, verify
from regretlab.reference.claims import Status
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.family import Family
from regretlab.verify.cases.case import Case
from regretlab.verify.cases.tolerances import tolerance
from regretlab.verify.harness import drawing
from regretlab.verify.harness.jobs import Examiner, Job, work
from regretlab.verify.harness.report import SelfCheck

TRUE_CLAIMS = [claim for claim in reference.catalogue().values() if claim.status != Status.FALSE]
CHECKED = [name for name in sampled("ml-prod") if name != "auto" or not IS_QUICK]
EXAMPLE = {"losses": [[0, 1], [1, 0]], "parameters": {"eta": 1}}


@pytest.fixture(scope="module")
def everything():
    return verify.self_check(CHECKED if IS_QUICK else None, cases=2)


def test_every_algorithm_agrees_and_every_true_claim_is_reached(everything):
    assert everything, everything
    assert not everything.skipped
    assert {name for name, _ in everything.agreement} == set(CHECKED)
    assert all(tally.decided for tally in everything.claims.values())
    assert IS_QUICK or everything.claims.keys() == {claim.id for claim in TRUE_CLAIMS}


def test_the_default_is_every_algorithm_with_fewer_cases_for_each(monkeypatch):
    jobs = []
    module = importlib.import_module("regretlab.verify.harness.self_check")
    monkeypatch.setattr(module, "work", lambda job: jobs.append(job) or SelfCheck(0))
    verify.self_check("hedge")
    alone, jobs[:] = jobs[0].cases, []
    verify.self_check()
    assert {job.family.label for job in jobs} == reference.algorithms.families().keys()
    assert {claim.id for job in jobs for claim in job.claims} == {claim.id for claim in TRUE_CLAIMS}
    assert 0 < jobs[0].cases < alone


def test_a_case_with_a_rate_for_each_expert_is_shrunk_by_expert():
    false = reference.Bound("mine", "0", against="fixed")
    examiner = Examiner(Family.of("ml-prod"), [false], 0)
    examiner.judge(Case(np.tile(np.eye(4)[0], (9, 1)), {"eta": ["1/2", "1/4", "1/8", "1/16"]}))
    examiner.shrink(5)
    assert examiner.finish().failures[0].case.losses.shape == (1, 2)


def test_the_rounding_of_a_weights_logarithm_is_no_disagreement():
    example = {"losses": [[0, 1], [1, 0]], "parameters": {"eta": 10**6, "alpha": "1/8"}}
    assert verify.self_check("variable-share", claims=[], examples=[example])


def test_a_tiny_weight_from_an_exact_state_is_no_disagreement():
    assert verify.self_check(
        "anytime-hedge", claims=[], examples=[{"losses": [[1, 0]], "parameters": {"c": 10**6}}]
    )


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
    one, two = (verify.self_check("projected", cases=4, seed=3, jobs=jobs).to_json() for jobs in (1, 2))
    assert one == two


@pytest.mark.parametrize("options", [{"cases": 0}, {"seconds": -1}, {"claims": "none"}, {"algorithms": 3}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        verify.self_check(**options)
