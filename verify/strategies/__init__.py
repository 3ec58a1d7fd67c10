"""The public Hypothesis strategies: adversaries, comparators and algorithms."""

from regretlab.verify.strategies.adversaries import (
    EXPERTS,
    ROUNDS,
    adaptive,
    ambush,
    cells,
    dormancy,
    losses,
    noise,
    recurring_experts,
    regime_switches,
    run_off,
    ties,
    tiny_gaps,
    turn_taking,
)
from regretlab.verify.strategies.comparator_sequences import (
    comparators,
    corner_paths,
    discounted,
    drifting_mixtures,
    intervals,
    sparse,
    unnormalised,
)
from regretlab.verify.strategies.parameters import algorithms, arguments, values
from regretlab.verify.strategies.sampling import quiet_hypothesis

__all__ = [
    "EXPERTS",
    "ROUNDS",
    "adaptive",
    "algorithms",
    "ambush",
    "arguments",
    "cells",
    "comparators",
    "corner_paths",
    "discounted",
    "dormancy",
    "drifting_mixtures",
    "intervals",
    "losses",
    "noise",
    "quiet_hypothesis",
    "recurring_experts",
    "regime_switches",
    "run_off",
    "sparse",
    "ties",
    "tiny_gaps",
    "turn_taking",
    "unnormalised",
    "values",
]
