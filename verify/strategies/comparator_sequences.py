"""Hypothesis strategies for comparators: (T, d) arrays of non-negative, short binary fractions."""

import numpy as np
from hypothesis import strategies as st

from regretlab.reference.problems.shapes import Array
from regretlab.verify.strategies.adversaries import Size, cells, generator, led_by, noise, path, shape

_STEPS = 256


@st.composite
def corner_paths(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """All mass on one expert a round."""
    T, d = shape(draw, rounds, experts)
    return 1 - led_by(draw(path(T, d)), d)


@st.composite
def drifting_mixtures(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """From one point of the simplex to another, in a straight line."""
    T, d = shape(draw, rounds, experts)
    first, last = generator(draw).multinomial(_STEPS, np.full(d, 1 / d), 2) / _STEPS
    progress = (np.arange(T) * _STEPS // T)[:, None] / _STEPS
    return np.asarray((1 - progress) * first + progress * last)


@st.composite
def intervals(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """One expert on consecutive rounds, and no mass elsewhere."""
    T, d = shape(draw, rounds, experts)
    table, first = np.zeros((T, d)), draw(st.integers(0, T - 1))
    table[first : T - draw(st.integers(0, T - first - 1)), draw(st.integers(0, d - 1))] = 1
    return table


@st.composite
def discounted(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """A fixed mixture whose mass rises geometrically to 1."""
    T, d = shape(draw, rounds, experts)
    rate = 1 - 0.5 ** draw(st.integers(1, 8))
    mass = np.round(rate ** np.arange(T)[::-1, None] * _STEPS) / _STEPS
    return np.asarray(mass * draw(corner_paths(1, d) | drifting_mixtures(1, d)))


@st.composite
def sparse(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """Any masses, on at most three experts."""
    T, d = shape(draw, rounds, experts)
    used = np.isin(np.arange(d), draw(st.lists(st.integers(0, d - 1), min_size=1, max_size=3)))
    return np.asarray(draw(cells(T, d)) * used)


@st.composite
def unnormalised(draw: st.DrawFn, rounds: Size, experts: Size) -> Array:
    """Any masses, of any total."""
    T, d = shape(draw, rounds, experts)
    return np.asarray(draw(corner_paths(T, d) | cells(T, d) | noise(T, d)) * 2.0 ** draw(st.integers(-4, 8)))


def comparators(rounds: Size, experts: Size) -> st.SearchStrategy[Array]:
    kinds = (corner_paths, intervals, drifting_mixtures, discounted, sparse, unnormalised)
    return st.one_of(*(kind(rounds, experts) for kind in kinds))
