"""SymPy proves the algebra between the catalogue's own formulas."""

import numpy as np
import pytest
import sympy
from sympy import Rational, Symbol, exp, log, sqrt

from regretlab import FixedShare, RandomizedWeightedMajority, reference
from regretlab.reference import claim, tune
from regretlab.reference.algorithms.algorithm_1 import Step
from regretlab.reference.algorithms.tunings import B
from regretlab.reference.arithmetic.symbolic import Symbolic
from regretlab.reference.simulation.learner import Learner
from regretlab.reference.symbols import (
    L0,
    U0,
    D,
    K,
    L,
    T,
    U,
    alpha,
    alphas,
    d,
    eta,
    etas,
    m,
    m0,
    norm,
    tau0,
    u1,
)

x, total, cost, loss, rest = (Symbol(name, positive=True) for name in ("x", "total", "cost", "loss", "rest"))
# The comparator that uses up both budgets and enters late.
AT_THE_BUDGET = {u1: 0, m: m0, K: U0 - m0, U: U0}


def vanishes(expression):
    return sympy.simplify(sympy.expand_log(sympy.expand_func(expression), force=True)) == 0


def bracket_at_the_tuning(name):
    """The claim's linear bound at the budget and at its alpha, with B as one positive letter."""
    linear = claim(name).bound.subs(AT_THE_BUDGET)
    bracket = m0 * log(d / alpha) + (U0 - m0) * log(1 / (1 - alpha))
    assert vanishes(bracket.subs(alpha, claim("corollary-1").tuning["alpha"]) - B)
    assert linear.has(bracket)
    return linear.subs(bracket, cost)


def test_corollary_1_is_theorem_2_at_its_tuning_which_is_the_best_eta():
    corollary, letters = (
        claim("corollary-1"),
        lambda formula: formula.subs(h_term(), cost - m0 * log(d)).subs(U0, total),
    )
    linear, rate = bracket_at_the_tuning("theorem-2").subs(U0, total), letters(corollary.tuning["eta"])
    assert vanishes(linear.subs(eta, rate) - letters(corollary.bound))
    assert vanishes(linear.diff(eta).subs(eta, rate))
    assert not vanishes(linear.subs(eta, 2 * rate) - letters(corollary.bound))


def h_term():
    return B - m0 * log(d)


def test_corollary_1s_alpha_minimises_the_bracket():
    assert vanishes(claim("theorem-2").bound.subs(AT_THE_BUDGET).diff(alpha).subs(alpha, m0 / U0))


def test_corollary_2_is_as_printed():
    printed = tau0 / 2 * (tau0 * (-log(1 / tau0) / tau0 - (1 - 1 / tau0) * log(1 - 1 / tau0)) + log(d))
    assert vanishes(claim("corollary-2").bound ** 2 - printed)
    assert vanishes(claim("corollary-2").tuning["eta"] ** 2 - 16 * printed / tau0**2)


def test_corollary_3_follows_from_its_linear_bound():
    corollary, letters = (
        claim("corollary-3"),
        lambda formula: formula.subs(h_term(), cost - m0 * log(d)).subs(L0, loss),
    )
    linear = (
        bracket_at_the_tuning("corollary-3-linear").subs(L, loss).subs(eta, letters(corollary.tuning["eta"]))
    )
    margin = (letters(corollary.bound) - linear).subs(cost, x**2 * loss / 2)
    # The margin is this multiple of sinh(eta) - eta, which is positive.
    assert vanishes(margin - loss * (1 + x) / x * ((1 + x - 1 / (1 + x)) / 2 - log(1 + x)))


def test_theorem_1s_alpha_minimises_its_bound():
    assert vanishes(claim("theorem-1").bound.subs(AT_THE_BUDGET).diff(alpha).subs(alpha, m0 / (eta * U0)))


@pytest.mark.parametrize(
    ("family", "name", "value"), [("projected", "theorem-1", 204.55), ("fixed-share", "theorem-2", 233.49)]
)
def test_tuned_bounds_have_their_known_values(family, name, value):
    tuned = tune.for_window(2, 10**4, family=family)
    bound = (
        claim(name)
        .bound.subs(AT_THE_BUDGET)
        .subs({d: 2, m0: 1, U0: 10**4, eta: tuned.eta, alpha: tuned.alpha})
    )
    assert round(float(bound), 2) == value


def test_rwms_tuning_gives_twice_the_root():
    tuned = tune.for_small_loss(4, 1000, 0, 100, family="rwm")
    assert vanishes(
        claim("rwm").bound.subs({d: 4, L: 100, reference.symbols.epsilon: tuned.epsilon})
        - 2 * sqrt(100 * log(4))
    )


@pytest.mark.parametrize("rounds", [2, 5])
def test_theorem_4_with_constant_parameters_is_theorem_2_sharp(rounds):
    constant = {
        sequence[t]: value for t in range(rounds + 1) for sequence, value in ((etas, eta), (alphas, alpha))
    }
    mass, entered = sum(norm[t] for t in range(1, rounds + 1)), sum(D[t] for t in range(2, rounds + 1))
    sharp = claim("theorem-2-sharp").bound.subs(
        {m: entered, U: mass, K: mass - norm[1] - entered, u1: norm[1]}
    )

    def with_constants(name):
        return claim(name).bound.subs(T, rounds).doit().subs(constant).subs({u1: norm[1], m: entered})

    assert sympy.expand(with_constants("theorem-4") - sharp) == 0
    assert sympy.expand(with_constants("theorem-4-printed") - sharp) != 0


def test_fixed_share_is_herbster_and_warmuths_update():
    y = sympy.symbols("y1:5", positive=True)
    share = Rational(3, 7)
    algorithm, ops = FixedShare.herbster_warmuth(1, share, 4), Symbolic()
    step = Step(np.array(y) / sum(y), 2, 4, np.full(4, Rational(1, 4)), None)
    for ours, own in zip(algorithm.mixing(ops, step), y, strict=True):
        assert vanishes(ours - ((1 - share) * own + share / 3 * (sum(y) - own)) / sum(y))


def test_rwms_weight_identity():
    weights = sympy.symbols("w1:4", positive=True)
    learner = Learner(RandomizedWeightedMajority("2/7"), Symbolic(), 1, 3)
    learner.weights = learner.ops.normalised(np.array(weights))
    learner.learn(*learner.rows_of(np.array([[1, 0, 1]]), 1))
    wrong = (weights[0] + weights[2]) / sum(weights)
    assert vanishes(learner.statistics()["N"] - (1 - Rational(2, 7) * wrong))
    step = claim("rwm-step").bound.subs({exp(-eta): 1 - x, reference.symbols.learner_loss: rest})
    assert vanishes(step - (1 - x * rest))
