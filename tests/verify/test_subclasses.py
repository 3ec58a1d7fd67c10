"""A user's subclass of a built-in algorithm runs as itself everywhere, or is refused."""

import shlex
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import textbook
from support import cli, write_csv

from regretlab import (
    Auto,
    FixedShare,
    Hedge,
    PastPosteriors,
    Projected,
    RandomizedWeightedMajority,
    TimeVarying,
    fast,
    reference,
    verify,
)
from regretlab.reference.algorithms.base import UNIT, Mixing, Parameter, parameter
from regretlab.reference.errors import InputError, PrecisionError

SIX = [[0, 1]] * 3 + [[1, 0]] * 3


@dataclass(frozen=True)
class SharesTwice(FixedShare):
    def mixing(self, numbers, prior, sequences):
        share = super().mixing(numbers, prior, sequences)
        return share._replace(
            psi=lambda y, total, memory, t: (share.psi(y, total, memory, t)[0] + prior * total, memory)
        )


def test_a_subclass_with_its_own_mixing_is_its_own_algorithm():
    algorithm = SharesTwice(2, "1/10")
    # Half of (9/10 v + 1/10 prior + prior) is Fixed Share at alpha = 11/20.
    expected = np.array(textbook.run("fixed-share", SIX, 2, "11/20")[0], float)
    for side in (reference, fast):
        np.testing.assert_allclose(side.run(algorithm, SIX).weights.astype(float), expected, rtol=1e-14)
    swept = fast.sweep(SharesTwice, SIX, eta=2, alpha=[0, "1/10"]).total_loss[1]
    assert swept == pytest.approx((expected[:-1] * SIX).sum(), rel=1e-14)
    audit = verify.audit(algorithm, SIX)
    assert {each.id for each in audit.claims if each.verdict != "not-applicable"} == {"lemma-1", "lemma-2"}
    assert (audit.regret["shifting"].bound, audit.algorithm.name) == (None, "SharesTwice")


def test_a_subclass_with_its_own_loss_update_inherits_no_lemma():
    class Gains(RandomizedWeightedMajority):
        def decay(self, numbers, losses, rate):
            return 1 / super().decay(numbers, losses, rate)

    assert verify.audit(Gains("1/4"), SIX).exit_status == 3
    with pytest.raises(InputError, match="only the reference can run it"):
        fast.run(Gains("1/4"), SIX)


def test_a_subclass_that_changes_nothing_is_its_parent():
    class Described(Hedge):
        def describe(self):
            return Mixing

    assert verify.audit(Described(1), SIX).claim("theorem-2").verdict == "holds"


class AddsThePrior(Hedge):
    def mixing(self, numbers, prior, sequences):
        return Mixing(lambda y, total, memory, t: (y + prior, memory))


def test_a_mixing_sees_the_same_pre_weights_on_both_sides():
    expected = np.array(textbook.run("fixed-share", SIX, 2, "1/2")[0], float)
    for side in (reference, fast):
        np.testing.assert_allclose(side.run(AddsThePrior(2), SIX).weights.astype(float), expected, rtol=1e-14)


class StartsElsewhere(AddsThePrior):
    def first_weights(self, experts):
        return Fraction(1, 4), Fraction(3, 4)


class DoublesItsRate(Hedge):
    def constant(self, name, numbers):
        return 2 * super().constant(name, numbers)


class KeepsMore(AddsThePrior):
    def __post_init__(self):
        super().__post_init__()
        object.__setattr__(self, "half", self.eta / 2)


def calling_super(parent):
    class Child(parent):
        def mixing(self, numbers, prior, sequences):
            return super().mixing(numbers, prior, sequences)

    return Child


@pytest.mark.parametrize(
    "algorithm",
    [
        StartsElsewhere(1),
        DoublesItsRate(1),
        KeepsMore(1),
        calling_super(Projected)(1, "0.1"),
        calling_super(PastPosteriors)(1, "0.1", "decaying"),
    ],
)
def test_what_fast_cannot_run_as_itself_is_refused(algorithm):
    assert len(reference.run(algorithm, SIX).weights) == 7
    for call in (
        lambda: fast.run(algorithm, SIX),
        lambda: fast.Forecaster(algorithm, 2, loss=None).update([0, 1]),
    ):
        with pytest.raises(InputError, match="only the reference can run it"):
            call()


def test_a_changed_rate_inherits_no_lemma():
    assert {each.verdict for each in verify.audit(DoublesItsRate(1), SIX).claims} == {"not-applicable"}


def test_a_subclass_of_a_subclass_is_another_algorithm_again():
    claim = reference.Bound("x", "U", algorithms=("AddsThePrior",))
    verdicts = [
        verify.audit(each(1), SIX, claims=[claim]).claims[0].verdict
        for each in (AddsThePrior, StartsElsewhere)
    ]
    assert (StartsElsewhere.name, verdicts) == ("StartsElsewhere", ["holds", "not-applicable"])


def test_a_class_that_changes_its_settings_cannot_be_built_from_them():
    class Halves(Hedge):
        def __post_init__(self):
            super().__post_init__()
            object.__setattr__(self, "eta", self.eta / 2)

    assert verify.audit(Halves(2), SIX).algorithm.eta == 1
    with pytest.raises(InputError, match="its constructor changes them"):
        verify.audit(Halves, SIX, eta=2)


FIELDS = """
from dataclasses import dataclass
from regretlab import Hedge
from regretlab.reference.algorithms.base import Mixing

@dataclass(frozen=True)
class Powered(Hedge):
    reset: bool = False
    power: int = 2

    def mixing(self, numbers, prior, sequences):
        return Mixing(lambda y, total, memory, t: (prior if self.reset else y * sum([y] * self.power), memory))
"""


def test_fields_survive_a_replay_and_a_certificate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(FIELDS)
    named = ("--algorithm", "own.py:Powered")
    found = cli(
        "falsify",
        *named,
        "--bound",
        "T/2 + 1",
        "--comparators",
        "fixed",
        "--cases",
        30000,
        "--json",
        "--save",
        "find",
    )
    assert cli(*shlex.split(found.json["replay"])[1:], "--certificate", "c.json").status == 1
    assert "wrong" not in cli("recheck", "c.json", "--code", "own.py", "--code", "find/claim.py").out
    table = write_csv(Path("six.csv"), "ab", SIX)
    assert "reset cannot be 'perhaps'" in cli("audit", table, *named, "--param", "reset=perhaps").err


def test_a_pasted_test_names_the_class():
    claim = reference.Bound("x", "0")
    test = (
        verify.self_check(AddsThePrior, claims=[claim], examples=[{"losses": SIX, "parameters": {"eta": 1}}])
        .failures[0]
        .test
    )
    scope = {"AddsThePrior": AddsThePrior, "my_claim": claim}
    exec(test, scope)
    with pytest.raises(AssertionError, match="x fails"):
        scope["test_x"]()


@dataclass(frozen=True)
class HedgeThatShares(Hedge):
    alpha: Parameter = parameter(UNIT)

    def mixing(self, numbers, prior, sequences):
        alpha = self.constant("alpha", numbers)
        return Mixing(lambda y, total, memory, t: ((1 - alpha) * y + alpha * total * prior, memory))


def test_a_parameter_that_a_subclass_adds_is_its_own():
    expected = np.array(textbook.run("fixed-share", SIX, 1, "1/2")[0], float)
    np.testing.assert_allclose(
        reference.run(HedgeThatShares(1, "1/2"), SIX).weights.astype(float), expected, rtol=1e-14
    )
    claim = reference.Bound("x", "log(d)/eta + eta*T/8", against="fixed")
    assert verify.falsify(claim, HedgeThatShares, alpha="1/2", cases=20_000).refuted


@pytest.mark.parametrize(("parent", "method"), [(TimeVarying, "schedule"), (Auto, "mixing")])
def test_an_override_that_a_run_would_not_follow_is_refused(parent, method):
    with pytest.raises(InputError, match=f"overrides {method}"):
        type("Child", (parent,), {method: lambda self, *arguments: None})()


def test_a_decay_may_not_guess_at_a_tie():
    class Clips(Hedge):
        def decay(self, numbers, losses, rate):
            x = losses.numerators * rate() / losses.denominator
            return np.where(x <= 1, 1 - x / 2, numbers.exp(-x))

    assert float(reference.run(Clips("1/20"), [[0, 10]]).weights[1, 0]) == pytest.approx(4 / 7)
    with pytest.raises(PrecisionError, match="too close to tell"):
        reference.run(Clips("1/10"), [[0, 10]])
