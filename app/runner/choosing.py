"""A run's algorithm. Nothing about it may depend on a later row, or on the file's length."""

import re
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.errors import InputError
from regretlab.reference.tune import Recipe
from regretlab.runner.rows import Reading, Rows, charging_of, price_relatives

# Parameters that are left out suit a new best expert about this often.
ROUNDS_A_SWITCH = 100
DEFAULTS = (
    f"for a switch every {ROUNDS_A_SWITCH} rounds; a rate is scaled to the first row that tells experts apart"
)


def opening_range(recipe: Recipe, rows: Rows, reading: Reading) -> Fraction:
    """The range of losses for a rate that is left out. Until this row's outcome, no rate has any effect."""
    rate = {"eta", "epsilon"} & set(recipe.left_out)
    if not rate or (reading.loss_name is None and reading.input is None):
        return Fraction(1)
    cells, outcomes = rows.cells, rows.outcomes[:, None]
    if reading.input == "prices":
        cells = price_relatives(cells, None)[0]
    charging = charging_of(reading)
    value, slope = charging.functions(np)
    with np.errstate(all="ignore"):
        sizes = cells * np.fmax.reduce(abs(slope(cells, outcomes) + 0 * cells), 1)[:, None]
        sizes = sizes if charging.gradient else value(cells, outcomes)
        ranges = np.fmax.reduce(sizes, 1) - np.fmin.reduce(sizes, 1)
    telling = ranges[np.isfinite(ranges) & (ranges > 0)]
    if reading.by or not telling.size:
        why = "with --by no one row gives" if reading.by else "no row yet gives"
        raise InputError(f"{why} the scale of the losses; give --{rate.pop()}, or use --algorithm auto")
    return Fraction(f"{telling[0]:.3g}") * (reading.block_rows or 1)


def causal(recipe: Recipe, experts: int, loss_range: Fraction = Fraction(1)) -> Algorithm:
    for name, value in recipe.given.items():
        if re.search(r"\bT\b", str(value)):
            raise InputError(f"{name} uses T, but a prediction may not depend on how many rows follow it")
    if "alpha" in recipe.left_out and not hasattr(recipe.kind, "alpha"):
        # A share tuned to a given eta would rest on a guess at the losses' range.
        recipe = replace(recipe, given={**recipe.given, "alpha": f"1/{ROUNDS_A_SWITCH}"})
    return recipe.build(Target(experts, Budget.for_window(ROUNDS_A_SWITCH), loss_range), None)


def resumed(recipe: Recipe, experts: int, stored: Mapping[str, Any]) -> Algorithm:
    """The stored algorithm, provided that what is given agrees with it."""
    kind, kept = recipe.kind, {name: value for name, value in stored.items() if name not in ("name", "rule")}
    was, named = (
        stored.get("rule", stored["name"]),
        kind.label if isinstance(kind, GeneralizedShare) else kind.name,
    )
    if named != was:
        raise InputError(f"the state is of {was}, not {named}; name that algorithm, or start a new state")
    others = {name: value for name, value in kept.items() if name != "alpha" or "share" not in recipe.given}
    try:
        before = causal(Recipe(kind, kept), experts).settings()
        asked = causal(Recipe(kind, {**others, **recipe.given}), experts).settings()
    except InputError as error:
        raise InputError(f"the state is of {was}: {error}") from None
    for name, value in asked.items():
        if before.get(name) != value:
            had = f"{name} = {stored[name]}" if name in stored else f"no {name}"
            raise InputError(
                f"the state is of {was} with {had}, not {value}; leave it out, or start a new state"
            )
    return kind.given(**kept) if isinstance(kind, GeneralizedShare) else kind(**kept)
