"""From a proposal in floats to exact data, and the audit that decides it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from regretlab.reference.budget import Budget
from regretlab.reference.claims import Bound, RoundInequality, Verdict
from regretlab.reference.comparator import Comparator
from regretlab.reference.discount import Discount
from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.paths import Stretch
from regretlab.reference.shapes import Array, default_names
from regretlab.reference.table import Table
from regretlab.reference.theorems.discounted import DiscountBound
from regretlab.verify.auditing import audit
from regretlab.verify.search.floats import is_finite, value_of
from regretlab.verify.search.genes import Batch
from regretlab.verify.search.outcome import Counterexample
from regretlab.verify.search.statement import Statement

LOSS_GRID = 10_000
# Comparators are blended in eighths, so any mass over the largest is a multiple of 1/840.
_MASS_GRID = 840


@dataclass(frozen=True)
class Case:
    # The budgets and the free parameters, and the comparator's largest mass as "scale".
    values: dict[str, Fraction]
    # Integers, in units of 1/LOSS_GRID and of scale/_MASS_GRID.
    losses: Array
    comparator: Array

    @classmethod
    def of(cls, statement: Statement, batch: Batch, losses: Array, comparator: Array, index: int) -> Case:
        rounds, sizes = int(batch.values["T"][index]), batch.sizes[:, index].astype(int)
        names = (*statement.budgets, *statement.free, *(f"{name}_decay" for name in statement.varying))
        mass = comparator[:rounds, :, index]
        values = {name: batch.values[name][index] for name in names} | {"scale": mass.max() or 1}
        # A comparator uses the first member of a group.
        spread = np.zeros((rounds, sizes.sum()), int)
        spread[:, (sizes.cumsum() - sizes)[sizes > 0]] = np.round(mass / values["scale"] * _MASS_GRID)[
            :, sizes > 0
        ]
        table = np.round(losses[:rounds, :, index] * LOSS_GRID).astype(int).repeat(sizes, axis=1)
        return cls({name: Fraction(f"{value:.14g}") for name, value in values.items()}, table, spread)


def certified(statement: Statement, case: Case) -> Counterexample | None:
    """None unless the audit finds a violation, every condition met and the formula defined."""
    found = audited(statement, case)
    violated = found and found.audit and found.audit.claims[0].verdict == Verdict.VIOLATED
    return found if found and violated and _is_defined(statement, found) else None


def audited(statement: Statement, case: Case) -> Counterexample | None:
    """The case with its audit, whatever the verdict; None if the statement says nothing about it."""
    try:
        candidate = _exact(statement, case)
        result = audit(**candidate.audit_arguments())
    except (InputError, PrecisionError):
        return None
    return replace(candidate, audit=result) if result.claims[0].witness else None


def _exact(statement: Statement, case: Case) -> Counterexample:
    claim, values, (rounds, experts) = statement.claim, case.values, case.losses.shape
    losses = _lowest_terms(case.losses, Fraction(1, LOSS_GRID), default_names(experts))
    comparator = _comparator(statement, case, losses)
    sizes = {"d": experts, "T": rounds, "k": Comparator.of(comparator, losses).totals(losses)["k"]}
    asked: dict[str, Any] = {}
    if isinstance(claim, DiscountBound):
        weights = case.comparator.max(axis=1).clip(0, 1)
        asked["discount"] = tuple(map(Fraction, weights.tolist()))
        values = values | Discount.of(asked["discount"], rounds).budget.values()
    elif "tau0" in values:
        asked["window"] = int(values["tau0"])
        values = values | {"tau0": Fraction(asked["window"])}
    elif statement.budgets:
        # A budget that the statement does not name limits nothing, and only has to keep m0 <= U0.
        entries = values.get("m0", values.get("U0", 1))
        asked["budget"] = Budget(entries, values.get("U0", entries), values.get("L0"))
    if isinstance(claim, Bound) and not claim.decidable:
        asked["comparator"] = comparator
    return Counterexample(claim, statement.algorithm(values | sizes), losses, **asked)


def _comparator(statement: Statement, case: Case, losses: Table) -> Table:
    """Scaled down where rounding has left it just outside a budget."""
    unit = case.values["scale"] / _MASS_GRID
    table = _lowest_terms(case.comparator, unit, losses.names)
    if statement.against != "all" or not statement.limits:
        return table
    totals = Comparator.of(table, losses).totals(losses)
    spent = {"m0": totals["u1"] + totals["m"], "U0": totals["U"], "L0": totals["L"]}
    room = [case.values[name] / spent[name] for name in statement.budgets if spent[name]]
    return _lowest_terms(case.comparator, unit * min([Fraction(1), *room]), losses.names)


def _lowest_terms(cells: Array, unit: Fraction, names: tuple[str, ...]) -> Table:
    common = int(np.gcd.reduce(cells, axis=None))
    unit = unit * common if common else Fraction(1)
    return Table((cells // (common or 1)).astype(object) * unit.numerator, unit.denominator, names)


def _is_defined(statement: Statement, found: Counterexample) -> bool:
    """Audits take 0 * inf as 0. That is right for m ln(1/m), but would make (1 - exp(-m))/m 0 at m = 0."""
    claim, losses = found.claim, found.losses
    if isinstance(claim, RoundInequality) or claim.bound.has(sympy.Indexed):
        return True
    column = {name: j for j, name in enumerate(losses.names)}
    stretches = [(Stretch(column[each.expert], each.first, each.last), each.mass) for each in found.segments]
    totals = Comparator.of_stretches([(where, mass) for where, mass in stretches if mass], losses).totals(
        losses
    )
    known = {"d": losses.experts, "T": losses.rounds, **found.algorithm.parameters(), **totals}
    known |= found.budget.values() if found.budget else {}
    # What only the audit knows, such as Z, is at least 1 and is the cause of no 0 * inf.
    values = {name: np.array([float(known.get(name, 2))]) for name in statement.letters}
    if not statement.letters - known.keys() <= {"Z", "C"}:
        return True
    sides = [side for condition in (*claim.conditions, *statement.limits) for side in condition.args]
    defined = not any(np.isnan(value_of(side, values)).any() for side in sides)
    return defined and bool(is_finite(value_of(claim.bound, values)).all())
