import json
from fractions import Fraction

import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from support import encloses
from textbook import dot, real

from regretlab import FixedShare, InputError, RandomizedWeightedMajority, verify

ALGORITHM = FixedShare("3/2", "1/10")


def gains(losses):
    ps = textbook.run("fixed-share", losses, "3/2", "1/10")[0]
    return [[dot(p, row) - real(cell) for cell in row] for p, row in zip(ps, losses, strict=False)]


@given(losses=textbook.tables((1, 9)), window=st.integers(1, 10))
def test_static_and_adaptive_regret_match_brute_force(losses, window):
    table, audit = gains(losses), verify.audit(ALGORITHM, losses, window=window)
    sums = {
        (j, a, b): sum(row[j] for row in table[a : b + 1])
        for j, a, b in textbook.intervals(len(losses), len(losses[0]))
    }
    static, adaptive = audit.regret["static"], audit.regret["adaptive"]
    assert encloses(static.value, max(total for (_, a, b), total in sums.items() if b - a + 1 == len(losses)))
    assert encloses(static.value, sums[audit.experts.index(static.expert), 0, len(losses) - 1])
    assert encloses(adaptive.value, max(total for (_, a, b), total in sums.items() if b - a < window))
    assert encloses(
        adaptive.value, sums[audit.experts.index(adaptive.expert), adaptive.first - 1, adaptive.last - 1]
    )
    assert adaptive.last - adaptive.first < window


@given(losses=textbook.tables((1, 9)), rate=st.sampled_from([0, Fraction(9, 10), 1]), as_list=st.booleans())
def test_discounted_regret_matches_its_definition(losses, rate, as_list):
    weights = [Fraction(rate) ** (len(losses) - t) for t in range(1, len(losses) + 1)]
    found = verify.audit(ALGORITHM, losses, discount=weights if as_list else rate).regret["discounted"]
    assert encloses(found.value, max(dot(weights, column) for column in zip(*gains(losses), strict=True)))


@given(
    losses=textbook.tables((3, 3), (2, 2)),
    u=textbook.tables((3, 3), (2, 2), st.fractions(0, 9, max_denominator=9)),
)
def test_generalized_regret_and_its_totals(losses, u):
    found = verify.audit(ALGORITHM, losses, comparator=u, claims="theorem-2").regret["generalized"]
    assert encloses(found.value, sum(dot(mass, row) for mass, row in zip(u, gains(losses), strict=True)))
    assert encloses(found.bound, textbook.bound("theorem-2-sharp", u, losses, "3/2", "1/10"))
    for name, total in zip(("u1", "m", "K", "U", "L", "n"), textbook.totals(u, losses), strict=True):
        assert name == "K" or encloses(found.totals[name], total)


def test_the_best_path_stands_beside_its_bound():
    losses, path = [[0, 1], [0, 1], [1, 0]], [[1, 0], [1, 0], [0, 1]]
    comparator = ["expert1", "expert1", "expert2"]
    audit = verify.audit(ALGORITHM, losses, switches=1, comparator=comparator, claims="theorem-2")
    shifting = audit.regret["shifting"]
    assert [(each.expert, each.first, each.last) for each in shifting.path] == [
        ("expert1", 1, 2),
        ("expert2", 3, 3),
    ]
    assert [loss.exact for loss in shifting.loss_by_switches] == [1, 0]
    assert encloses(shifting.bound, textbook.bound("theorem-2-sharp", path, losses, "3/2", "1/10"))
    assert shifting.value == audit.regret["generalized"].value


def test_json_has_the_documented_shape():
    found = json.loads(
        json.dumps(verify.audit(RandomizedWeightedMajority("1/4"), [[0, 1], [1, 0]], switches=1).to_json())
    )
    assert (found["format"], found["rounds"], found["experts"]) == (1, 2, ["expert1", "expert2"])
    assert found["learner_loss"]["exact"] == "15/14"
    assert Fraction(found["learner_loss"]["lo"]) < Fraction(15, 14) < Fraction(found["learner_loss"]["hi"])
    assert found["regret"]["shifting"]["path"][1] == {"expert": "expert2", "first": 2, "last": 2}
    assert found["regret"]["adaptive"] == {"value": None, "reason": "no window was given"}
    assert all({"id", "verdict", "slack", "witness"} <= claim.keys() for claim in found["claims"])


def test_many_digits():
    found = verify.audit(ALGORITHM, [[0, 1], [0, 1]], digits=500).learner_loss
    with textbook.mp.workdps(600):
        expected = Fraction(str(real("1/2") + real("1/20") + real("9/10") / (1 + textbook.exp(real("3/2")))))
    assert Fraction(found.lo) <= expected <= Fraction(found.hi) < Fraction(found.lo) + Fraction(1, 10**500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"switches": -1}, "switches must be a whole number"),
        ({"window": 0}, "window must be a whole number"),
        ({"discount": 2}, "between 0 and 1"),
        ({"discount": [1]}, "lists 1 weights, but there are 2"),
        ({"comparator": [[1, -1], [0, 0]]}, "row 1, column 'expert2': negative"),
        ({"comparator": ["expert1", "nobody"]}, "row 2: 'nobody' is not among"),
        ({"claims": ["theorem-9"]}, "unknown claim"),
        ({"digits": 10**9}, "past the limit"),
        ({"swiches": 1}, "has no parameter swiches"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        verify.audit(ALGORITHM, [[0, 1], [1, 0]], **options)
