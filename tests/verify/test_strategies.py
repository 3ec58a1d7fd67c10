from fractions import Fraction

import numpy as np
import pytest
from algorithm_names import ADAPTIVE, IS_QUICK
from hypothesis import find, given, settings
from hypothesis import strategies as st

from regretlab import Hedge, reference
from regretlab.reference.algorithms import families
from regretlab.verify import strategies
from regretlab.verify.strategies.sampling import sample

ADVERSARIES = [
    "cells",
    "noise",
    "turn_taking",
    "run_off",
    "regime_switches",
    "recurring_experts",
    "dormancy",
    "adaptive",
    "ambush",
    "ties",
    "tiny_gaps",
    "losses",
]
COMPARATORS = ["corner_paths", "intervals", "drifting_mixtures", "discounted", "sparse", "unnormalised"]


@pytest.mark.parametrize("name", ADVERSARIES + COMPARATORS)
@given(data=st.data(), rounds=st.integers(1, 40), experts=st.integers(1, 12))
@settings(max_examples=15)
def test_tables_have_the_size_and_range_asked_for(name, data, rounds, experts):
    table = data.draw(getattr(strategies, name)(rounds, st.just(experts)))
    assert (table.shape, table.dtype) == ((rounds, experts), np.float64)
    assert table.min() >= 0
    assert table.max() <= 1 or name == "unnormalised"
    if name in ("corner_paths", "drifting_mixtures"):
        assert (table.sum(axis=1) == 1).all()


def test_default_sizes_run_from_one_to_thousands():
    rounds, experts = np.transpose([table.shape for table in sample(strategies.turn_taking(), 200, "0")])
    assert (rounds.min(), experts.min()) == (1, 1)
    assert rounds.max() > 1000
    assert experts.max() > 100


def test_the_adaptive_adversary_strikes_the_heaviest_expert():
    algorithm = Hedge(eta=1, prior=[1, 5, 3])
    for table in sample(strategies.adaptive(12, 3, algorithm), 4, "0"):
        heaviest = reference.run(algorithm, table).weights[:-1].astype(float).argmax(axis=1)
        assert table[np.arange(12), heaviest].all()
        assert not table.all(axis=1).any()


def test_losses_shrink_to_few_cells():
    assert find(strategies.losses(), lambda table: table.sum() >= 2).size <= 4


@pytest.mark.parametrize("family", families())
def test_every_drawn_algorithm_runs(family):
    cases = 15 if IS_QUICK and family in ADAPTIVE else 60
    for algorithm in sample(strategies.algorithms(family, rounds=3, experts=2), cases, "0"):
        assert reference.run(algorithm, [[0, 1], [1, 0], [1, 1]], digits=5).weights.shape == (4, 2)


def test_extremes_variants_and_priors_are_drawn():
    drawn = sample(strategies.arguments("past-posteriors", experts=2), 600, "0")
    assert {each["alpha"] for each in drawn} >= {0, 1, Fraction(1, 10**300)}
    assert {each["eta"] for each in drawn} >= {Fraction(1, 10**9), 10**6}
    assert {each["past"] for each in drawn} == {"uniform", "decaying"}
    assert {"prior" in each for each in drawn} == {False, True}
