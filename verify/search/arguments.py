"""The algorithm that a statement is about, and its parameters as formulas."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy

from regretlab.reference import formula
from regretlab.reference.algebra import substitute
from regretlab.reference.algorithms import families
from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.symbols import COMPARATOR_TOTALS, d, letters_of
from regretlab.reference.tune import Family, Recipe

_ANY_TARGET = Target(2, Budget(1, 2))


def split_arguments(
    claim: Claim, family: Algorithm | Family | None, given: dict[str, Any]
) -> tuple[Algorithm, dict[str, Any], dict[str, Any]]:
    """A sample of the algorithm, its arguments that are not numbers, and those that are."""
    if isinstance(family, GeneralizedShare):
        given = dict(family.values) | ({"prior": family.prior} if family.prior else {}) | given
    elif isinstance(family, Algorithm):
        own = {name: getattr(family, name) for name in family.argument_names()}
        family, given = (
            type(family),
            {name: value for name, value in own.items() if value is not None} | given,
        )
    if "prior" in given:
        raise InputError("the search varies the number of experts, so it takes no prior")
    kind = Recipe(family or _usual_family(claim)).kind
    numeric = (*kind.parameter_names(), *(["share"] if kind.name == "fixed-share" else []))
    form = {name: value for name, value in given.items() if name not in numeric}
    is_users = isinstance(kind, GeneralizedShare) or not kind.is_built_in()
    stand_ins = dict.fromkeys(kind.parameter_names(), "1/2") if is_users else {}
    sample = Recipe(kind, form | stand_ins).build(_ANY_TARGET, None)
    if claim.algorithms and not any(map(sample.is_a, claim.algorithms)):
        raise InputError(f"{claim.id} is stated for {' and '.join(claim.algorithms)}, not for {sample.name}")
    return sample, form, {name: value for name, value in given.items() if name in numeric}


def _usual_family(claim: Claim) -> str:
    for kind in claim.algorithms:
        for name in sorted(families(), key=lambda name: name != kind):
            if families()[name].tuned(_ANY_TARGET).is_a(kind):
                return name
    return "fixed-share"


def read_tunings(
    sample: Algorithm, numbers: Mapping[str, Any], names: tuple[str, ...]
) -> dict[str, sympy.Expr]:
    tunings = {}
    for name, value in numbers.items():
        if isinstance(value, list | tuple):
            raise InputError(
                f"the search varies the number of rounds, so {name} must be a formula, not a list"
            )
        try:
            tunings[name] = formula.expression(value, (*names, "t") if sample.is_a("time-varying") else names)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if not tunings[name].free_symbols and not sample.runs_users_code:
            Recipe(type(sample), {name: value}).build(_ANY_TARGET, None)  # refuses what is out of range
    if "share" in tunings and "share" not in sample.parameter_names():
        if "alpha" in tunings:
            raise InputError("share is Herbster and Warmuth's form of alpha; give one of the two")
        tunings["alpha"] = tunings.pop("share") * d / (d - 1)
    return tunings


def equated(conditions: Iterable[sympy.Rel], parameters: tuple[str, ...]) -> dict[str, sympy.Expr]:
    """Conditions such as `eta == 1/sqrt(T)`, or two that squeeze eta, which no search would meet by chance."""
    totals = [each for each in COMPARATOR_TOTALS if each.name != "k"]
    both_ways = [way for each in conditions for way in (each, each.reversed)]
    stated = {(each.lhs, each.rel_op, each.rhs) for each in both_ways}
    found: dict[str, sympy.Expr] = {}
    for each in both_ways:
        name, value = str(each.lhs), each.rhs
        is_equal = each.rel_op == "==" or stated >= {(each.lhs, "<=", value), (each.lhs, ">=", value)}
        is_new = name not in found and not any(
            found.get(other, value).has(each.lhs) for other in letters_of(value)
        )
        if is_equal and name in parameters and is_new and not value.has(each.lhs, *totals):
            found[name] = substitute(value, {})
    return found


def resolved(tuning: dict[str, sympy.Expr]) -> dict[str, sympy.Expr]:
    """With no tuning left in terms of another."""
    for _ in tuning:
        tuning = {name: substitute(value, tuning) for name, value in tuning.items()}
    if circular := letters_of(*tuning.values()) & tuning.keys():
        raise InputError(f"{min(circular)} is tuned in terms of itself")
    return tuning
