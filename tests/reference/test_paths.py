from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st

from regretlab import reference
from regretlab.reference.problems.table import Table

CELLS = st.sampled_from([0, 1, 2, -3, Fraction(1, 3), Fraction(1, 10**30), 2**61, None])


@settings(max_examples=300)
@given(losses=textbook.tables((1, 6), cell=CELLS) | textbook.tables((1, 6)), switches=st.integers(0, 6))
def test_best_paths_match_brute_force(losses, switches):
    rounds, experts = len(losses), len(losses[0])
    found = []
    for path in product(range(experts), repeat=rounds):
        cells = [row[j] for row, j in zip(losses, path, strict=True)]
        if None not in cells:
            found.append((sum(cells), sum(a != b for a, b in pairwise(path))))
    best = reference.best_paths(losses, switches)
    expected = [
        min((loss for loss, used in found if used <= k), default=None)
        for k in range(min(switches + 1, rounds))
    ]
    assert list(best.losses) == expected
    if expected[-1] is not None:
        path = [expert for expert, first, last in best.path for _ in range(first, last + 1)]
        assert sum(row[j] for row, j in zip(losses, path, strict=True)) == expected[-1]
        assert len(best.path) - 1 == expected.index(expected[-1])


@given(seed=st.integers(0, 1000), coarse=st.booleans())
def test_long_tables_match_the_plain_recurrence(seed, coarse):
    source = np.random.default_rng(seed)
    floats = (
        source.random((60, 3)) ** 9
        if not coarse
        else source.integers(0, 2, (60, 3)) + source.random((60, 3)) * 1e-19
    )
    least = [[Fraction(0)] * 3 for _ in range(40)]
    for row in floats.tolist():
        switched = [min(level) for level in least]
        least = [
            [Fraction(row[j]) + (min(level[j], switched[k - 1]) if k else level[j]) for j in range(3)]
            for k, level in enumerate(least)
        ]
    for switches in (3, 39):
        assert list(reference.best_paths(floats, switches).losses) == [
            min(level) for level in least[: switches + 1]
        ]


def test_sums_of_the_largest_machine_integers_do_not_overflow():
    cells = np.random.default_rng(0).integers(-(2**60), 2**61, (200, 3))
    table = Table.of(cells)
    assert table.numerators.dtype == np.int64
    assert table.total(table.numerators) == sum(cells.ravel().tolist())
    assert reference.best_paths(table, 0).losses == (min(map(sum, cells.T.tolist())),)
