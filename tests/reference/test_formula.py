import contextlib
from fractions import Fraction

import pytest
import sympy
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st

from regretlab import InputError
from regretlab.reference.arithmetic.number_systems import BALLS, Floats
from regretlab.reference.formulas import algebra, parsing
from regretlab.reference.formulas.evaluation import evaluate, extended_value
from regretlab.reference.symbols import K, T, alpha, d, m

mp = textbook.mp


def test_numbers_in_a_formula_are_exact():
    assert parsing.parse("0.1*sqrt(8*ln(d)/T) + 1e-3^2", ("d", "T")) == sympy.sqrt(
        8 * sympy.log(d) / T
    ) / 10 + sympy.Rational(1, 10**6)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').system('true')",
        "d.__class__",
        "(lambda: 1)()",
        "[1][0]",
        "'1'",
        "1 if d else 2",
        "1 # and more",
        "unknown",
        "9**9**9",
        "(9*d)**9**9",
        "exp(exp(exp(exp(9))))",
        "exp(10**9*log(9))",
        "1e999999999",
        "1/0",
        "log(0)",
        "sqrt(-1)",
        "(-8)**(1/3)",
        "log(1, 2, 3)",
        "-" * 500 + "1",
        "(" * 500 + "1" + ")" * 500,
        "1+" * 5000 + "1",
        "",
        "\0",
        "1j",
        "True",
    ],
)
def test_anything_but_a_modest_real_formula_is_refused(text):
    with pytest.raises(InputError):
        parsing.parse(text, ("d",))


def test_values_put_in_later_meet_the_same_limits():
    with pytest.raises(InputError, match="limit"):
        algebra.substitute(parsing.parse("d**T**T", ("d", "T")), {"d": 9, "T": 9})


def _with_values(parts):
    return st.one_of(
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]} + {p[1][0]})", p[0][1] + p[1][1])),
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]} / {p[1][0]})", p[0][1] / p[1][1])),
        st.tuples(parts, parts).map(lambda p: (f"max({p[0][0]}, {p[1][0]})", max(p[0][1], p[1][1]))),
        parts.map(lambda p: (f"sqrt({p[0]})", mp.sqrt(p[1]))),
        parts.map(lambda p: (f"log(1 + {p[0]})", mp.log(1 + p[1]))),
        parts.map(lambda p: (f"{p[0]} * 2^-3", p[1] / 8)).map(lambda p: (f"({p[0]})", p[1])),
    )


@settings(max_examples=100)
@given(
    st.recursive(
        st.sampled_from([("d", mp.mpf(3)), ("0.1", mp.mpf("0.1")), ("e", +mp.e)]), _with_values, max_leaves=8
    )
)
def test_a_formula_has_the_value_of_its_text(case):
    value = evaluate(parsing.parse(case[0], ("d",)), {"d": 3}, Floats(60))
    assert abs(mp.mpf(value) / case[1] - 1) < 1e-50


TOKENS = [
    "9",
    "0",
    "1e300",
    ".5",
    "d",
    "e",
    "(",
    ")",
    "**",
    "^",
    "*",
    "/",
    "-",
    "+",
    ",",
    "exp(",
    "log(",
    "max(",
    "h(",
    "sqrt(",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map("".join) | st.text(max_size=8))
def test_any_text_gives_a_real_formula_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert not parsing.parse(text, ("d",)).has(sympy.I, sympy.zoo, sympy.nan)


def test_zero_times_infinity_is_zero_only_for_an_exact_zero():
    bound = m * sympy.log(d / alpha) + K * sympy.log(1 / (1 - alpha))
    assert extended_value(bound, {"m": 0, "K": 5, "d": 2, "alpha": 0}, BALLS) == 0
    assert extended_value(bound, {"m": Fraction(1, 10**99), "K": 5, "d": 2, "alpha": 0}, BALLS) == float(
        "inf"
    )
    assert extended_value(bound, {"m": 0, "K": 1, "d": 2, "alpha": 1}, BALLS) == float("inf")
