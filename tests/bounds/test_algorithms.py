"""For each algorithm of the catalogue: the reference is its textbook form, and fast agrees with the reference."""

from fractions import Fraction

import numpy as np
import pytest
import textbook
from algorithm_names import ADAPTIVE, IS_QUICK
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support import encloses
from textbook import dot, ln, mp

from regretlab import SharePool, fast, reference, verify
from regretlab.reference.algorithms import families
from regretlab.reference.protocol.family import Family
from regretlab.verify import strategies
from regretlab.verify.cases import tolerances
from regretlab.verify.harness.properties import broken_trait, declared_traits

# JAX compiles anew for each number of experts and each bucket of lengths, so the quick profile keeps to few.
ROUNDS = st.integers(1, 16) if IS_QUICK else st.integers(1, 16) | st.integers(1, 250)
EXPERTS = st.sampled_from([2, 5] if IS_QUICK else [1, 2, 3, 5, 12, 100])
every_algorithm = pytest.mark.parametrize("name", families())


def examples_for(name, share=1):
    """The adaptive algorithms are many, so the quick profile gives each a quarter of the examples."""
    is_sampled = IS_QUICK and name in ADAPTIVE
    return settings(max_examples=int(settings.default.max_examples * share / (4 if is_sampled else 1)))


@every_algorithm
def test_fast_agrees_with_the_reference(name):
    experts = st.just(3) if IS_QUICK and name in ADAPTIVE else EXPERTS

    @examples_for(name)
    @given(data=st.data(), T=ROUNDS, d=experts)
    def test(data, T, d):
        algorithm = data.draw(strategies.algorithms(name, rounds=T, experts=d))
        losses = data.draw(strategies.losses(T, d, algorithm))
        exact = reference.run(algorithm, losses, digits=18, numbers="certified")
        weights, quick = exact.weights.astype(float), fast.run(algorithm, losses)
        rate, least = tolerances.rates(algorithm, losses).max(), tolerances.least_prior_of(algorithm, d)
        allowed = verify.tolerance(T, rate, loss_range=losses.max(), least_prior=least)
        # Where no steepness is proved, the reference's own sensitivity says which rounds can be judged.
        rows, floor = tolerances.measured(algorithm, losses, weights, float)
        np.testing.assert_allclose(quick.weights[:rows], weights[:rows], rtol=allowed, atol=floor)
        np.testing.assert_allclose(
            quick.losses[:rows], exact.losses[:rows].astype(float), 0, (allowed + d * floor) * losses.max()
        )

    test()


@every_algorithm
def test_the_reference_is_the_textbook_algorithm(name):
    @examples_for(name, 1 / 2)
    @given(data=st.data(), T=st.integers(1, 14), d=st.integers(1, 4))
    def test(data, T, d):
        drawn = strategies.arguments(name, rounds=T, experts=d, extreme=False)
        # The oracle takes a schedule as a list, not as a formula.
        arguments = data.draw(
            drawn.filter(lambda each: not any(isinstance(each.get(key), str) for key in ("eta", "alpha")))
        )
        assert_is_the_textbook_run(name, arguments, data.draw(strategies.losses(T, d)).tolist())

    test()


def assert_is_the_textbook_run(name, arguments, losses):
    weights = reference.run(families()[name](**arguments), losses, digits=50, numbers="certified").weights
    expected = textbook.ORACLES[name](losses, **arguments)
    for ball, value in zip(weights.flat, (each for row in expected for each in row), strict=True):
        # The positive part of a regret that cancels to 0 has no digits of its own, here or in the oracle.
        allowed = 1e-50 if ball.contains(0) else 1e-45 * value
        assert abs(mp.mpf(ball.mid().str(60, radius=False)) - value) <= allowed


@pytest.mark.parametrize("name", ADAPTIVE)
def test_the_reference_is_the_textbook_algorithm_once_its_rates_have_fallen(name):
    """Short runs stay at the cap of 1/2 on a rate, and in the first regime."""
    losses = np.random.default_rng(0).choice([0, 0.25, 1], (40, 3), p=[0.45, 0.1, 0.45]).tolist()
    arguments = {key: str(each) for key, each in Family.of(name).sample().arguments.items()}
    assert_is_the_textbook_run(name, arguments, losses)


def test_a_constant_round_keeps_a_tie_between_flipflops_regimes():
    losses = [[2, 0, 4], [1, 3, 0], [0, 1, 1], [4, 4, 4], [1, 0, 0]]
    assert_is_the_textbook_run("flipflop", {"phi": "5/4", "alpha": "1/4"}, losses)


@st.composite
def rescaled_losses(draw):
    """share-pool's scale has to follow sudden changes, which losses in [0, 1] alone would not show."""
    T, d = draw(st.integers(1, 30)), draw(st.integers(1, 4))
    scales = draw(st.lists(st.sampled_from([1.0, 2.0**-40, 64.0, 0.0]), min_size=1, max_size=4))
    return (draw(strategies.losses(T, d)) * np.array(scales)[np.arange(T) * len(scales) // T, None]).tolist()


@given(losses=rescaled_losses(), data=st.data())
def test_the_bound_of_share_pool_is_the_one_that_is_proved(losses, data):
    T, d = len(losses), len(losses[0])
    prior = data.draw(st.sampled_from([None, [5, 1, 2, 1][:d]]))
    path = data.draw(strategies.corner_paths(T, d)).argmax(axis=1).tolist()
    ps, rounds = textbook.share_pool(losses, prior)
    (result,) = verify.audit(SharePool(prior=prior), losses, claims="share-pool", comparator=path).claims
    regret = sum(dot(p, row) - row[expert] for p, row, expert in zip(ps, losses, path, strict=False))
    assert encloses(result.comparator.regret, regret, Fraction(1, 10**40))
    assert encloses(result.comparator.bound, textbook.share_pool_bound(rounds, path), Fraction(1, 10**40))


def check_the_step_of_share_pool(factor):
    """Hoeffding's step, which the bound of share-pool sums over rounds for its master and for one learner."""

    @settings(phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)
    @example(losses=[[0, 1], [1, 0]] * 15)
    @given(losses=rescaled_losses())
    def test(losses):
        for _, *layers in textbook.share_pool(losses)[1]:
            for layer in layers:
                gap = dot(layer.weights, layer.losses) - layer.losses[0]
                gap -= ln(layer.pre_weights[0] / layer.weights[0]) / layer.rate
                assert gap <= factor * layer.rate * (max(layer.losses) - min(layer.losses)) ** 2 / 8 + 1e-50

    test()


def test_the_step_of_share_pool_holds_and_has_power():
    check_the_step_of_share_pool(1)
    with pytest.raises(AssertionError):
        check_the_step_of_share_pool(0.98)


@every_algorithm
def test_the_declared_traits_hold(name):
    @examples_for(name)
    @given(data=st.data(), T=st.integers(1, 8), d=st.integers(1, 4))
    def test(data, T, d):
        algorithm = data.draw(strategies.algorithms(name, rounds=T, experts=d, extreme=False))
        assert declared_traits(algorithm)
        assert broken_trait(algorithm, reference.Table.of(data.draw(strategies.losses(T, d)))) is None

    test()
