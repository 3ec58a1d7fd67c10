"""A run's algorithm. Nothing about it may depend on a later row, or on the file's length."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.fast.engine.forecast_losses import fed_ranges
from regretlab.fast.saving import settings_in
from regretlab.reference.comparators.budget import Budget, Target
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.protocol.family import Family
from regretlab.reference.protocol.parameters import Unit
from regretlab.runner.rows import InputRows, Reading, charging_of, price_relatives

# Parameters that are left out suit a new best expert about this often.
ROUNDS_A_SWITCH = 100
DEFAULTS = (
    f"for a switch every {ROUNDS_A_SWITCH} rounds; a rate is scaled to the first row that tells experts apart"
)


def opening_range(family: Family, rows: InputRows, reading: Reading) -> Fraction:
    """The range of losses for a rate that is left out. Until this row's outcome, no rate has any effect."""
    rates = [name for name, each in family.left_out.items() if each.unit.has_dimension]
    if not rates or not family.template.has_tuning or (reading.loss_name is None and reading.input is None):
        return Fraction(1)
    cells = price_relatives(rows.cells, None)[0] if reading.input == "prices" else rows.cells
    ranges = fed_ranges(charging_of(reading), cells, rows.outcomes, np.arange(len(cells)))[1]
    telling = ranges[np.isfinite(ranges) & (ranges > 0)]
    if reading.by or not telling.size:
        why = "with --by no one row gives" if reading.by else "no row yet gives"
        raise InputError(f"{why} the scale of the losses; give --{rates[0]}, or use --algorithm auto")
    return Fraction(f"{telling[0]:.3g}") * (reading.block_rows or 1)


def causal(family: Family, experts: int, loss_range: Fraction = Fraction(1)) -> Algorithm:
    for name, value in family.given.items():
        if re.search(r"\bT\b", str(value)):
            raise InputError(f"{name} uses T, but a prediction may not depend on how many rows follow it")
    # A share tuned to a given rate would rest on a guess at the losses' range.
    shares = {
        name: f"1/{ROUNDS_A_SWITCH}"
        for name, each in family.left_out.items()
        if each.unit is Unit.SHARE and each.default is None and family.template.has_tuning
    }
    return Family.of(family, shares).tuned(
        Target(experts, Budget.for_window(ROUNDS_A_SWITCH), loss_range), None
    )


def resumed(family: Family, experts: int, stored: Mapping[str, Any]) -> Algorithm:
    """The stored algorithm, provided that what is given agrees with it."""
    template, kept, was = family.template, settings_in(dict(stored)), stored.get("rule", stored["name"])
    if (family.label, template.runs_users_code) != (was, "rule" in stored):
        raise InputError(
            f"the state is of {was}, not {family.label}; name that algorithm, or start a new state"
        )
    restated = {template.alternatives.get(name) for name in family.given}
    others = {name: value for name, value in kept.items() if name not in restated}
    try:
        before = causal(Family.of(Family(template, {}), kept), experts).settings()
        # What the rule's file itself sets, such as a function's defaults, gives way to the state.
        asked = {
            name: each for name, each in family.given.items() if each is not template.arguments.get(name)
        }
        asked = causal(Family(template, others | asked), experts).settings()
    except InputError as error:
        raise InputError(f"the state is of {was}: {error}") from None
    for name, value in asked.items():
        if before.get(name) != value:
            had = f"{name} = {stored[name]}" if name in stored else f"no {name}"
            raise InputError(
                f"the state is of {was} with {had}, not {value}; leave it out, or start a new state"
            )
    return template.given(**kept)
