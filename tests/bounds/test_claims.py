"""For each claim of the catalogue: no adversary exceeds it, and the same test fails once it is weakened.

docs/bound-checking.md lists the weakenings, and this file reads them from there.
"""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pytest
import sympy
from hypothesis import Phase, example, given, settings, target
from hypothesis import strategies as st
from support import ROOT
from tight_games import TIGHT

from regretlab import reference, verify
from regretlab.reference import Budget, BudgetedBound, tune
from regretlab.reference.algorithms import families
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import working_precision
from regretlab.reference.claims import Status
from regretlab.reference.claims.discount_bound import DiscountBound
from regretlab.reference.claims.window_bound import WindowBound
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.comparators.discount import Discount
from regretlab.reference.protocol.family import Family
from regretlab.verify import strategies
from regretlab.verify.harness.properties import nearness
from regretlab.verify.strategies.adversaries import ambushed

CLAIMS = reference.catalogue()
TRUE = [name for name, claim in CLAIMS.items() if claim.status != Status.FALSE]
IS_QUICK = settings.default.derandomize
ROUNDS = st.integers(1, 10) | st.integers(1, 60) if IS_QUICK else strategies.ROUNDS
EXPERTS = st.integers(1, 4) | st.integers(2, 10) if IS_QUICK else st.integers(1, 4) | st.integers(1, 40)
LONGEST_HISTORY = 100


@dataclass
class Game:
    """The arguments of one audit. For an exp-concave claim, the losses are scored as forecasts."""

    algorithm: Any
    losses: np.ndarray
    options: dict = field(default_factory=dict)


def forms(claim):
    """Each family and variant that the claim speaks of, at arbitrary parameters."""
    for kind in families().values():
        for variant in Family.of(kind).variants():
            sample = Family.of(kind).sample(**variant)
            if claim.speaks_of(sample) and (sample.updates_exponentially or claim.algorithms):
                yield kind, variant


def tuned(claim, kind, experts, budget, weights):
    """The algorithm at the claim's own tuning, and the question that makes the claim apply."""
    if isinstance(claim, DiscountBound):
        budget, question = Discount.of(weights, len(weights)).budget, {"discount": weights}
    elif isinstance(claim, WindowBound):
        budget, question = Budget.for_window(int(budget.U0)), {"window": int(budget.U0)}
    else:
        budget = budget if claim.limits_loss else Budget(budget.m0, budget.U0)
        question = {"budget": budget}
    return tune.for_budget(experts, budget, family=kind), question


def as_forecasts(algorithm, losses):
    """Price relatives whose log-wealth is about 12 times the losses. It is exp-concave up to eta = 1."""
    return Game(algorithm, 2.0 ** np.round(-16 * losses), {"loss": "log-wealth"})


@st.composite
def games(draw, claim):
    kind, variant = draw(st.sampled_from(list(forms(claim))))
    T, d = draw(ROUNDS), max(draw(EXPERTS), 2 if claim.tuning else 1)
    T = min(T, LONGEST_HISTORY) if "decaying" in variant.values() else T
    if claim.tuning:
        m0, U0 = sorted(draw(st.integers(1, T + 1)) for _ in range(2))
        budget = Budget(m0, U0, Fraction(draw(st.integers(1, 4 * T)), draw(st.sampled_from([4, 400]))))
        weights = draw(strategies.comparators(T, 1))[:, 0].clip(0, 1)
        algorithm, options = tuned(claim, kind, d, budget, [*weights[:-1].tolist(), 1])
    else:
        rates = (
            {"eta": st.integers(1, 8).map(lambda eighths: Fraction(eighths, 8))} if claim.exp_concave else {}
        )
        rates = {name: each for name, each in rates.items() if name in kind().parameter_names()}
        prior = d if claim.any_prior else None
        algorithm, options = (
            draw(strategies.algorithms(kind, rounds=T, experts=prior, **variant, **rates)),
            {},
        )
    losses = draw(strategies.losses(T, d, algorithm))
    losses = losses.round() if claim.losses.kind == "binary" else losses
    game = as_forecasts(algorithm, losses) if claim.exp_concave else Game(algorithm, losses, options)
    if T * d <= 1000:
        game.options["comparator"] = draw(strategies.comparators(T, d))
    return game


def tight_games(claim):
    """Long games in which the steps of the proofs are nearly equalities. Chance would rarely draw them."""
    if claim.id in TIGHT:
        losses, parameters = TIGHT[claim.id]
        yield Game(Family.of(claim.algorithms[0], parameters), losses)
        return
    kind, variant = next(forms(claim))

    def at(rate, alpha, **more):
        usual = {"eta": rate, "epsilon": rate, "alpha": alpha, "gamma": 0}
        return kind(**{name: usual[name] for name in kind().parameter_names()}, **variant, **more)

    if claim.tuning:
        small_loss = isinstance(claim, BudgetedBound) and claim.limits_loss
        T, d, run_off = (3000, 20, 30) if small_loss else (300, 30, 10)
        algorithm, options = tuned(claim, kind, d, Budget(1, T, T // d), [0] * 100 + [1] * T)
        yield Game(algorithm, ambushed(algorithm, 100 + T, d, 100, run_off, small_loss), options)
    elif claim.exp_concave:
        yield as_forecasts(at(1, "1e-9"), ambushed(None, 9, 2, 0, 9))
    else:
        yield Game(at("1/200", "1e-9"), ambushed(None, 1400, 2, 0, 1400))
        yield Game(algorithm := at("1/20", "1e-9"), ambushed(algorithm, 1400, 2, 0, 100))
        if claim.any_prior and not kind().parameter_names():  # with no rate to lower, make the entry dear
            yield Game(at(None, None, prior=[1, 10**55]), ambushed(None, 400, 2, 0, 400))


def check(claim, **changes):
    verdicts = set()

    @settings(report_multiple_bugs=False, **changes)
    @given(games(claim))
    def test(game):
        (result,) = verify.audit(
            game.algorithm, game.losses, claims=claim, digits=8, switches=0, **game.options
        ).claims
        verdicts.add(result.verdict)
        assert result.verdict != "violated", f"{claim.id} is exceeded: {result.witness}"
        assert result.comparator is None or result.comparator.verdict != "violated", f"{claim.id} is exceeded"
        is_tie = claim.id not in TIGHT and result.slack and result.slack.lo <= 0 <= result.slack.hi
        assert result.verdict != "undecided" or is_tie, result.reason
        target(nearness(result) or 0.0)

    for game in tight_games(claim):
        test = example(game)(test)
    test()
    assert "holds" in verdicts


@pytest.mark.parametrize("name", TRUE)
def test_no_adversary_exceeds_the_claim(name):
    check(CLAIMS[name], **{"max_examples": 5} if IS_QUICK and name in TIGHT else {})


@pytest.mark.parametrize("name", [name for name in TRUE if CLAIMS[name].rewritten is not None])
def test_a_rewritten_slack_is_the_slack(name):
    claim, losses = CLAIMS[name], np.random.default_rng(0).random((12, 3))
    losses = losses.round() if claim.losses.kind == "binary" else losses
    for kind, _ in forms(claim):
        run = verify.audit(Family.of(kind).sample(), losses, claims=claim).run.evidence
        with working_precision(192):
            if claim.is_within_round:
                gaps = run.statistics.table(claim.bound - claim.left - claim.rewritten)
                gaps = gaps[
                    :, [each != 0 for each in run.trace.sequences.get("temperature", [1] * 13)[1:]]
                ].flat
            else:
                other = replace(claim, bound=claim.rewritten)
                pairs = (
                    [each.sides(run, Comparator.of([j] * 12, run.losses)) for each in (claim, other)]
                    for j in range(3)
                )
                gaps = [BALLS.number(sides.slack) - BALLS.number(again.right) for sides, again in pairs]
            assert all(abs(gap) * 10**30 < 1 for gap in gaps)


def weakenings():
    """By claim: the term of the bound that is made smaller, or None for all of it, and the factor."""
    page = (ROOT / "docs" / "bound-checking.md").read_text()
    rows = re.findall(r"^\| (`.*`) \| (.*) \| (0\.\d+) \|$", page, re.MULTILINE)
    return {
        name: (next(iter(re.findall("`(.*)`", term)), None), sympy.Rational(factor))
        for names, term, factor in rows
        for name in re.findall("`(.*?)`", names)
    }


def weakened(claim, term, factor):
    sides = sympy.Tuple(claim.bound, claim.left)
    part = next(each for each in sympy.preorder_traversal(sides) if str(each) == (term or str(claim.bound)))
    side = "bound" if claim.bound.has(part) else "lower"
    return replace(claim, **{side: getattr(claim, side).xreplace({part: factor * part})})


@pytest.mark.parametrize("name", TRUE)
def test_the_test_fails_on_a_weakened_claim(name):
    with pytest.raises(AssertionError, match="is exceeded"):
        check(weakened(CLAIMS[name], *weakenings()[name]), phases=[Phase.explicit, Phase.generate])
