from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
import textbook
from flint import ctx
from hypothesis import given
from hypothesis import strategies as st

from regretlab import (
    FixedShare,
    Hedge,
    InputError,
    PastPosteriors,
    RandomizedWeightedMajority,
    TimeVarying,
    reference,
)
from regretlab.reference.algorithms import built_in

CASES = [
    ("hedge", {"eta": "3"}),
    ("fixed-share", {"eta": "1/2", "alpha": "0.01"}),
    ("fixed-share", {"eta": "7", "alpha": "1"}),
    ("projected", {"eta": "4", "alpha": "0.6"}),
    ("projected", {"eta": "4", "alpha": "1"}),
    ("sparse-share", {"eta": "2", "alpha": "0.3"}),
    ("sparse-share", {"eta": "2", "alpha": "0.3", "gamma": "0.2"}),
    ("past-posteriors", {"eta": "2", "alpha": "0.3"}),
    ("past-posteriors", {"eta": "2", "alpha": "0.3", "past": "decaying"}),
    ("time-varying", {"eta": ["3", "2", "2", "1", "1/8"], "alpha": ["1", "0", "1/2", "1/9", "1/3"]}),
]


def relative_gap(weights, expected):
    got = [
        textbook.mp.mpf(ball.mid().str(60, radius=False) if hasattr(ball, "mid") else str(ball))
        for ball in weights.flat
    ]
    return max(abs(a / b - 1) for a, b in zip(got, [x for row in expected for x in row], strict=True))


@pytest.mark.parametrize(("name", "parameters"), CASES)
@given(losses=textbook.tables(experts=(1, 4)), with_prior=st.booleans())
def test_weights_are_the_textbook_ones(name, parameters, losses, with_prior):
    parameters = parameters | {"prior": [5, 1, 2, 1][: len(losses[0])] if with_prior else None}
    run = reference.run(built_in(name)(**parameters), losses, digits=50)
    assert relative_gap(run.weights, textbook.run(name, losses, **parameters)[0]) < 1e-50


@pytest.mark.parametrize(("name", "parameters"), CASES)
def test_every_number_system_gives_the_same_run(name, parameters):
    losses = [["0.1", "1"], ["3/4", "0"]]
    algorithm, expected = built_in(name)(**parameters), textbook.run(name, losses, **parameters)[0]
    assert (
        relative_gap(reference.run(algorithm, losses, numbers="mpmath", digits=40).weights, expected) < 1e-40
    )
    closed_forms = reference.run(algorithm, losses, numbers="symbolic").weights
    assert relative_gap(np.array([form.evalf(50) for form in closed_forms.flat]), expected) < 1e-45


def test_closed_form_of_one_round():
    weight = reference.run(FixedShare(1, "1/2"), [[0, 1]], numbers="symbolic").weights[1, 0]
    assert sympy.simplify(weight - (sympy.Rational(1, 4) + 1 / (2 + 2 / sympy.E))) == 0


@pytest.mark.parametrize("linear", [False, True])
@given(losses=textbook.tables((1, 12), cell=st.integers(0, 1)))
def test_rwm_on_zero_one_losses_is_exactly_rational(linear, losses):
    run = reference.run(RandomizedWeightedMajority("0.1", linear), losses)
    mistakes = np.vstack([np.zeros(len(losses[0]), int), np.cumsum(losses, axis=0)])
    weights = [[Fraction(9, 10) ** int(count) for count in row] for row in mistakes]
    assert run.weights.tolist() == [[weight / sum(row) for weight in row] for row in weights]
    for t, fraction_wrong in enumerate(run.losses):
        assert sum(weights[t + 1]) == sum(weights[t]) * (1 - fraction_wrong / 10)


def test_rwm_draws_experts_in_proportion_to_their_weights():
    # After one mistake at epsilon = 2/3 the weights stay (3/4, 1/4).
    losses = [[0, 1]] + [[1, 1]] * 4000
    play = reference.play(RandomizedWeightedMajority("2/3"), losses, seed=7)
    assert play == reference.play(RandomizedWeightedMajority("2/3"), losses, seed=7)
    assert play.draws != reference.play(RandomizedWeightedMajority("2/3"), losses, seed=8).draws
    assert abs(sum(play.draws) - 1000) < 4 * (4000 * 3 / 16) ** 0.5
    assert play.loss == 4000 + play.draws[0]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("0.1", Fraction(1, 10)),
        (Decimal("1e-3"), Fraction(1, 1000)),
        (0.1, Fraction(0.1)),
        (sympy.Rational(1, 3), Fraction(1, 3)),
    ],
)
def test_text_is_read_exactly_and_a_float_is_its_binary_value(cell, value):
    assert reference.run(RandomizedWeightedMajority("1/4", linear=True), [[cell]]).losses[0] == value
    assert FixedShare(1, cell).alpha == sympy.Rational(value)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_name_the_experts(frame):
    run = reference.run(RandomizedWeightedMajority("1/4"), frame({"a": [0, 1], "b": [1.0, 1.0]}))
    assert (run.experts, run.total_loss) == (("a", "b"), Fraction(3, 2))


def test_precision_rises_by_itself_and_is_given_back():
    before, losses = ctx.prec, np.random.default_rng(0).integers(0, 9, (1500, 3)) / 8
    parameters = {"eta": "2", "alpha": "0.05", "gamma": "0.1"}
    run = reference.run(built_in("sparse-share")(**parameters), losses)
    assert relative_gap(run.weights, textbook.run("sparse-share", losses.tolist(), **parameters)[0]) < 1e-30
    assert ctx.prec == before


def test_the_default_schedule_is_the_anytime_one():
    losses = [[0, 1, "1/2"], [1, 0, 0], [1, 0, 1], [0, 1, 1], [0, 1, 0]]
    etas = [textbook.mp.sqrt(textbook.ln(3 * max(t, 3)) / max(t, 3)) for t in range(1, 6)]
    expected = textbook.run("time-varying", losses, etas, [Fraction(1, t) for t in range(1, 6)])[0]
    assert relative_gap(reference.run(TimeVarying(), losses).weights, expected) < 1e-30


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Hedge(0), "eta must be greater than 0"),
        (lambda: FixedShare(1, "1.000000000000000000000000000000001"), "alpha must be between 0 and 1"),
        (lambda: FixedShare(float("nan"), 0), "eta: nan is not a finite number"),
        (lambda: RandomizedWeightedMajority(1), "strictly between 0 and 1"),
        (lambda: FixedShare.herbster_warmuth(1, "0.9", 3), "at most 2/3"),
        (lambda: TimeVarying([1, 2]), "increase, but does in round 2"),
        (lambda: reference.run(TimeVarying("t"), [[0]] * 3), "must not increase, which fails in round 2"),
        (lambda: reference.run(TimeVarying(1, "t/2"), [[0]] * 3), "between 0 and 1, which fails in round 3"),
        (lambda: reference.run(TimeVarying([1]), [[0]] * 3), "lists 1 values, but there are 3 rounds"),
        (lambda: reference.run(Hedge(1, prior=[1, 2]), [[0]]), "prior has 2 weights"),
        (lambda: reference.run(Hedge(1), []), "no rows"),
        (lambda: reference.run(Hedge(1), [[0, 1], [0]]), "row 2 has 1 cells"),
        (lambda: reference.run(Hedge(1), [[0, "abc"]]), "row 1, column 'expert2': 'abc' is not a number"),
        (lambda: reference.run(Hedge(1), [["1e999999999"]]), "past the limit"),
        (lambda: reference.run(Hedge(1), [[0, 1]], numbers="rational"), "leaves the rationals"),
        (lambda: reference.run(PastPosteriors(1, 0, "decaying"), np.zeros((20000, 2))), "past the limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
