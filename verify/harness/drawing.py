"""The cases of the self-check: fixed extremes for each algorithm, and strategies for the rest."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from hypothesis import strategies as st

from regretlab.reference import tune
from regretlab.reference.claims import Claim
from regretlab.reference.comparators.budget import Budget
from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.family import Family
from regretlab.reference.protocol.parameters import Unit
from regretlab.verify import strategies
from regretlab.verify.cases.case import Case, plain
from regretlab.verify.strategies import parameters as described
from regretlab.verify.strategies.adversaries import ambushed, led_by
from regretlab.verify.strategies.parameters import GREATEST_RATE, LEAST_RATE, LEAST_SHARE

# Rounds and experts. They are few, because JAX compiles anew for each d and each bucket of lengths.
_COMPILED_SIZES = (
    ((1, 16), 2),
    ((1, 16), 5),
    ((65, 256), 5),
    ((1, 16), 1),
    ((1, 16), 100),
    ((257, 1_000), 2),
)
_AUDITED_SIZES = (
    *[((1, 12), (2, 4))] * 3,
    *[((8, 80), (2, 8))] * 2,
    ((1, 6), (1, 300)),
    ((80, 1_500), (2, 3)),
    ((1, 4), (1, 1)),
)
_QUADRATIC_ROUNDS = 100
_RUN_OFF_ROUNDS = 1_400


def _case(family: Family, losses: Array, variant: dict[str, Any], **wanted: Any) -> Case:
    """The parameters are wanted by their units."""
    parameters = {name: plain(value) for name, value in described.by_unit(family, **wanted).items()} | variant
    return Case(losses[:_QUADRATIC_ROUNDS] if family.build(**parameters).looks_back else losses, parameters)


def extremes(family: Family) -> Iterator[Case]:
    """The first has an expert that falls 10^4 behind in logarithms, and comes back."""
    comeback = led_by(np.arange(16) >= 5, 2)
    mixed = np.random.default_rng(0).random((16, 5))
    for variant in family.variants():
        yield _case(family, comeback, variant, rate=2_000, share=0, penalty=1 - LEAST_RATE)
        yield _case(family, comeback, variant, rate=400, share=LEAST_SHARE, forgetting=0)
        yield _case(family, mixed, variant, rate=GREATEST_RATE)
        yield _case(family, mixed, variant, rate=LEAST_RATE, penalty=LEAST_RATE)
        yield _case(family, mixed, variant, share=1)
        yield _case(family, mixed[:1, :1], variant)
        yield _case(family, led_by(np.arange(1_000) >= 400, 2), variant, rate=25, share=0)


def openings(family: Family, claims: Sequence[Claim], purpose: str) -> Iterator[Case]:
    """Run-offs, which reach every claim however few cases are drawn.

    On a long one at a small rate, the price of entering an expert is paid almost in full.
    """
    run_off, rate = led_by(np.zeros(_RUN_OFF_ROUNDS), 2), f"7/{_RUN_OFF_ROUNDS}"
    for variant in family.variants():
        case = _case(family, run_off, variant, rate=rate, penalty=rate, share="1e-9", forgetting=0)
        short = led_by(np.zeros(24), 16)
        if purpose == "drawn":
            yield case
        elif purpose == "tuned":
            yield from (
                Case(short, variant, each) for each in _tuning_questions(len(short), 1, len(short), "1/4")
            )
            if any(claim.tuning for claim in claims):
                yield from _ambushes(family, variant)
        else:
            yield Case(short, _case(family, short, variant).parameters, _scored_against([0.0] * len(short)))


def _ambushes(family: Family, variant: dict[str, Any]) -> Iterator[Case]:
    """The corollaries come near their bounds only once an expert has been buried, and in long games."""
    buried, d = 100, 20
    for T, small_loss, run_off in ((300, None, 10), (2_000, 100, 30)):
        algorithm = tune.for_budget(d, Budget(1, T, small_loss), family=family, **variant)
        losses = ambushed(algorithm, buried + T, d, buried, run_off, singly=small_loss is not None)
        yield Case(
            losses, variant, {"budget": {"m0": 1, "U0": T, "L0": small_loss}, "window": T, "switches": 0}
        )
        if small_loss is None:
            yield Case(
                losses, variant, {"tune_for": "discount", "discount": [0] * buried + [1] * T, "switches": 0}
            )


@st.composite
def _drawn(draw: st.DrawFn, /, family: Family, T: int, d: int, **options: Any) -> Case:
    variant = draw(st.sampled_from(family.variants()))
    T = len(_case(family, np.zeros((T, d)), variant).losses)
    parameters = draw(strategies.arguments(family, rounds=T, experts=d, **options, **variant))
    losses = draw(strategies.losses(T, d, family.build(**parameters)))
    return Case(losses, {name: plain(value) for name, value in parameters.items()})


@st.composite
def for_agreement(draw: st.DrawFn, family: Family) -> Case:
    rounds, d = draw(st.sampled_from(_COMPILED_SIZES))
    return draw(_drawn(family, draw(st.integers(*rounds)), d))


@st.composite
def for_claims(draw: st.DrawFn, family: Family, claims: Sequence[Claim], purpose: str) -> Case:
    """`purpose` is one of PURPOSES."""
    rounds, experts = draw(st.sampled_from(_AUDITED_SIZES))
    d = draw(st.integers(*experts))
    case = draw(_drawn(family, draw(st.integers(*rounds)), d, extreme=purpose == "drawn"))
    T = len(case.losses)
    question: dict[str, Any] = {"switches": 0}
    if T * d <= 1_000:
        question["comparator"] = draw(strategies.comparators(T, d)).tolist()
    parameters, more = PURPOSES[purpose](draw, family, claims, case)
    return Case(case.losses, parameters, question | more)


Setting = tuple[dict[str, Any], dict[str, Any]]


def _as_drawn(draw: st.DrawFn, family: Family, claims: Sequence[Claim], case: Case) -> Setting:
    """Or under a claim's own tuning, where that is a formula in d and T."""
    tunings = [
        {name: str(value) for name, value in claim.tuning.items()}
        for claim in claims
        if claim.tuning
        and claim.tuning.keys() <= family.left_out.keys()
        and {each.name for value in claim.tuning.values() for each in value.free_symbols} <= {"d", "T"}
    ]
    return case.parameters | draw(st.sampled_from([*tunings, {}])), {}


def _tuned(draw: st.DrawFn, family: Family, claims: Sequence[Claim], case: Case) -> Setting:
    """The parameters are left out, so that the audit tunes them as a corollary asks."""
    T = len(case.losses)
    m0, U0 = sorted(draw(st.integers(1, 2 * T)) for _ in range(2))
    L0 = f"{draw(st.integers(1, 4 * T))}/{draw(st.sampled_from([4, 400]))}"
    variant = {name: case.parameters[name] for name in family.open_choices}
    return variant, draw(st.sampled_from(_tuning_questions(T, m0, U0, L0)))


def _tuning_questions(rounds: int, m0: int, U0: int, L0: str) -> list[dict[str, Any]]:
    return [
        {"switches": min(m0 - 1, rounds - 1, 8)},
        {"tune_for": "window", "window": min(U0, rounds)},
        {
            "tune_for": "discount",
            "discount": f"{2 * rounds - m0}/{2 * rounds + 1}" if m0 < 2 * rounds else "1",
        },
        {"budget": {"m0": m0, "U0": U0, "L0": L0}},
    ]


def _scored_against(outcomes: list[float]) -> dict[str, Any]:
    return {"outcomes": outcomes, "loss": "square", "gradient": False}


def _on_forecasts(draw: st.DrawFn, family: Family, claims: Sequence[Claim], case: Case) -> Setting:
    """The cells are forecasts of outcomes in [0, 1], where the square loss is exp-concave up to eta = 1/2."""
    outcomes = draw(strategies.losses(len(case.losses), 1))[:, 0].tolist()
    rate = Fraction(draw(st.integers(1, 8)), 16)
    rates = {
        name: str(rate)
        for name, each in family.left_out.items()
        if each.unit is Unit.RATE and each.domain.contains(float(rate))
    }
    return case.parameters | rates, _scored_against(outcomes)


PURPOSES = {"drawn": _as_drawn, "tuned": _tuned, "forecasts": _on_forecasts}
