"""The algorithm that a statement is about, and its parameters as formulas."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy

from regretlab.reference.algorithms import families
from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.formulas import parsing
from regretlab.reference.formulas.algebra import substitute
from regretlab.reference.protocol.family import Family, FamilyLike
from regretlab.reference.symbols import COMPARATOR_TOTALS, d, letters_of


def split_arguments(
    claim: Claim, source: FamilyLike | None, given: dict[str, Any]
) -> tuple[Family, dict[str, Any]]:
    """The family with just its choices made, and the arguments that are numbers or formulas."""
    stated = Family.of(source or _usual_family(claim), given)
    if "prior" in stated.given:
        raise InputError("the search varies the number of experts, so it takes no prior")
    form = {name: value for name, value in stated.given.items() if name in stated.template.choices()}
    family = Family(stated.template, form)
    if not claim.speaks_of(family.sample()):
        raise InputError(f"{claim.id} is stated for {' and '.join(claim.algorithms)}, not for {family.label}")
    return family, {name: value for name, value in stated.given.items() if name not in form}


def _usual_family(claim: Claim) -> str:
    for kind in claim.algorithms:
        for name in sorted(families(), key=lambda name: name != kind):
            if families()[name]().is_a(kind):
                return name
    return "fixed-share"


def read_tunings(family: Family, numbers: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, sympy.Expr]:
    tunings, schedules = {}, family.template.schedule_names()
    for name, value in numbers.items():
        if isinstance(value, list | tuple):
            raise InputError(
                f"the search varies the number of rounds, so {name} must be a formula, not a list"
            )
        try:
            tunings[name] = parsing.expression(value, (*names, "t") if name in schedules else names)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if not tunings[name].free_symbols and name in family.left_out:
            family.left_out[name].check(value)
    return family.in_own_terms(tunings, d)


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
