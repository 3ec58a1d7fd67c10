"""Hypothesis strategies for algorithms, made from each family's own description of its parameters."""

import sys
from dataclasses import fields
from fractions import Fraction
from typing import Any

import numpy as np
from hypothesis import strategies as st

from regretlab.reference import formula
from regretlab.reference.algebra import to_float
from regretlab.reference.algorithms import families
from regretlab.reference.algorithms.base import NON_NEGATIVE, POSITIVE, UNIT, Algorithm, Domain
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.algorithms.time_varying import require_listed
from regretlab.reference.numbers import BALLS
from regretlab.reference.precision import working_precision
from regretlab.reference.shapes import Array
from regretlab.reference.tune import Family, Recipe

Kind = type[Algorithm] | GeneralizedShare
LEAST_RATE, GREATEST_RATE, LEAST_SHARE = Fraction(1, 10**9), Fraction(10**6), Fraction(1, 10**300)
_SCHEDULE_BITS = 128
_SCHEDULED = {"eta": POSITIVE, "alpha": UNIT}


def values(domain: Domain, extreme: bool = True) -> st.SearchStrategy[Fraction]:
    """Rationals within a parameter's domain, spread over many scales. They shrink to 1, or to 1/2."""
    low, high = domain.low or 0, domain.high
    if high is None:
        scaled = st.builds(
            lambda m, e: Fraction(m, 8) * Fraction(2) ** e, st.integers(8, 15), st.integers(-10, 6)
        )
        ends = [LEAST_RATE, GREATEST_RATE, Fraction(1, 10**5), Fraction(1000)]
    else:
        small = st.builds(lambda m, e: Fraction(m, 2 ** (4 + e)), st.integers(8, 15), st.integers(0, 20))
        scaled = small | st.integers(1, 15).map(lambda sixteenths: Fraction(sixteenths, 16))
        ends = [LEAST_SHARE if domain.closed else LEAST_RATE, Fraction(1, 10**12), 1 - Fraction(1, 2**20)]
    special = [Fraction(0), Fraction(1)] * domain.closed + ends * extreme
    if special:
        rarely = st.sampled_from(special)
        scaled = st.tuples(st.integers(0, 3), scaled, rarely).map(lambda drawn: drawn[1 + (drawn[0] == 3)])
    return scaled.map(lambda value: low + value * (1 if high is None else high - low))


def domains(kind: Kind) -> dict[str, Domain]:
    """The numeric parameters that are still to be chosen."""
    if isinstance(kind, GeneralizedShare):
        return {name: domain for name, domain in kind.rule_domains().items() if name not in dict(kind.values)}
    return {
        name: kind.domains().get(name) or _SCHEDULED.get(name, NON_NEGATIVE)
        for name in kind.parameter_names()
    }


def schedules(kind: Kind) -> tuple[str, ...]:
    """The parameters that may change from round to round."""
    return (
        ()
        if isinstance(kind, GeneralizedShare)
        else tuple(sorted(domains(kind).keys() - kind.domains().keys()))
    )


def variants(kind: Kind) -> dict[str, tuple[Any, ...]]:
    """The arguments that are choices: flags, and words that the module lists, as PASTS does for `past`."""
    if isinstance(kind, GeneralizedShare):
        return {}
    modules = [sys.modules.get(each.__module__) for each in kind.__mro__]
    choices = {
        each.name: (False, True)
        if each.type is bool
        else next(filter(None, (getattr(module, f"{each.name.upper()}S", ()) for module in modules)), ())
        for each in fields(kind)
    }
    return {name: options for name, options in choices.items() if options}


def build(kind: Kind, given: dict[str, Any]) -> Algorithm:
    return kind.given(**given) if isinstance(kind, GeneralizedShare) else kind(**given)


def in_source(kind: Kind) -> str:
    """How a pasted test names it. A user's rule or class is the variable that holds it."""
    if isinstance(kind, GeneralizedShare):
        return kind.label
    return repr(kind.name) if kind.is_built_in() else kind.__name__


def label(kind: Kind) -> str:
    return kind.label if isinstance(kind, GeneralizedShare) else kind.name


def looks_back(algorithm: Algorithm) -> bool:
    """Whether each round reads all earlier ones, so that long runs are slow."""
    return algorithm.is_a("decaying-past") or getattr(algorithm, "history", False)


def takes_any_losses(algorithm: Algorithm) -> bool:
    """All but the linear form of rwm, which needs [0, 1] and notices a shift."""
    return algorithm.is_a("hedge") or not algorithm.is_a("rwm")


def as_floats(kind: Kind, name: str, value: Any, rounds: int, experts: int) -> Array:
    """A parameter's value, or its value in each round if it is a schedule."""
    if name not in schedules(kind):
        return np.array(to_float(formula.expression(value)))
    if isinstance(value, list):
        require_listed(name, tuple(value), rounds)
        return np.array(
            [
                each if isinstance(each, float) else to_float(formula.expression(each))
                for each in value[:rounds]
            ]
        )
    with working_precision(_SCHEDULE_BITS):
        return build(kind, {name: value}).sequences(BALLS, rounds, experts)[name][1:].astype(float)


def falling(first: Fraction | float) -> str:
    """The schedule first/sqrt(t)."""
    return f"({first})/sqrt(t)" if first else "0"


@st.composite
def listed_schedules(draw: st.DrawFn, domain: Domain, rounds: int, extreme: bool = True) -> list[Fraction]:
    """A value a round, in a few steps. A rate never rises."""
    steps = draw(st.lists(values(domain, extreme), min_size=1, max_size=4))
    if domain.high is None:
        steps.sort(reverse=True)
    return [steps[t * len(steps) // rounds] for t in range(rounds)]


@st.composite
def arguments(
    draw: st.DrawFn,
    /,
    family: Family,
    *,
    rounds: int | None = None,
    experts: int | None = None,
    extreme: bool = True,
    **given: Any,
) -> dict[str, Any]:
    """Keyword arguments for a family. With `rounds`, schedules may be lists; with `experts`, priors are drawn."""
    kind = Recipe(family).kind
    drawn: dict[str, Any] = {}
    for name, domain in domains(kind).items():
        choices: list[st.SearchStrategy[Any]] = [values(domain, extreme)]
        if name in schedules(kind):
            choices.append(st.just(getattr(kind, name)))
            choices.append(values(domain, extreme).map(falling))
            choices += [listed_schedules(domain, rounds, extreme)] if rounds else []
        if name not in given:
            drawn[name] = draw(st.one_of(choices))
    drawn |= {name: draw(st.sampled_from(options)) for name, options in variants(kind).items()}
    if experts and kind.prior is None and draw(st.integers(0, 3)) == 3:
        masses = draw(st.lists(st.sampled_from([1, 2, 3, 10, 10**6]), min_size=2, max_size=5))
        drawn["prior"] = [masses[j % len(masses)] for j in range(experts)]
    return drawn | {
        name: draw(each) if isinstance(each, st.SearchStrategy) else each for name, each in given.items()
    }


@st.composite
def algorithms(draw: st.DrawFn, /, family: Family | None = None, **options: Any) -> Algorithm:
    """An algorithm of this family, or of any built-in one. It takes the options of `arguments`.

    A parameter that is given, as a value or as a strategy, is not drawn from its whole domain.
    """
    kind = Recipe(family or draw(st.sampled_from(list(families())))).kind
    return build(kind, draw(arguments(kind, **options)))
