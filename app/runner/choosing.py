"""A run's algorithm. Nothing about it may depend on the file's numbers or its length."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from regretlab.reference.algorithms.base import Algorithm, Target
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.budget import Budget
from regretlab.reference.errors import InputError
from regretlab.reference.tune import Recipe

# Parameters that are left out suit losses of range 1, with a new best expert about this often.
ROUNDS_A_SWITCH = 100
DEFAULTS = (
    f"defaults for losses of range 1 and a switch every {ROUNDS_A_SWITCH} rounds, not fitted to this file"
)


def causal(recipe: Recipe, experts: int) -> Algorithm:
    for name, value in recipe.given.items():
        if re.search(r"\bT\b", str(value)):
            raise InputError(f"{name} uses T, but a prediction may not depend on how many rows follow it")
    if "alpha" in recipe.left_out and not hasattr(recipe.kind, "alpha"):
        # A share tuned to a given eta would assume that the losses have range 1.
        recipe = replace(recipe, given={**recipe.given, "alpha": f"1/{ROUNDS_A_SWITCH}"})
    return recipe.build(Target(experts, Budget.for_window(ROUNDS_A_SWITCH)), None)


def resumed(recipe: Recipe, experts: int, stored: Mapping[str, Any]) -> Algorithm:
    """The stored algorithm, provided that what is given agrees with it."""
    kind, kept = recipe.kind, {name: value for name, value in stored.items() if name not in ("name", "rule")}
    was, named = stored.get("rule", stored["name"]), getattr(kind, "label", kind.name)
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
