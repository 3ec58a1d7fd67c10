"""A bound round by round: what its formula has charged a comparator so far."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import working_precision
from regretlab.reference.claims import Bound, Claim, Evidence
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.formulas.evaluation import Values, at_rounds
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table

_BITS = 256


def bound_so_far(claim: Claim, comparator: Comparator, audited: Evidence) -> Array | None:
    """None unless the bound is a sum over rounds."""
    if not isinstance(claim, Bound) or claim.prices is None or claim.budgets:
        return None
    with working_precision(_BITS):
        evidence = claim.instance(
            replace(audited)
        )  # a copy, so that the audit keeps nothing that is cached here
        if isinstance(evidence, str):
            return None
        sizes, masses = claim.sizes_by_expert(evidence), comparator.mass.floats()
        losses, charged = evidence.losses, np.zeros(len(masses))
        for expert, mass in zip(comparator.experts, masses.T, strict=True):
            own = Table(losses.numerators[:, [expert]], losses.denominator, ("",)).floats()[:, 0]
            charged += _charges(claim, evidence, sizes[expert], mass, own)
        charged[0] += float(evidence.amount(claim.prices.constant, sizes[expert]))
        return charged.cumsum()


def _charges(claim: Bound, evidence: Evidence, values: Values, mass: Array, losses: Array) -> Array:
    """For one expert's part of the comparator, by round."""
    assert claim.prices is not None
    prices, charged, first = claim.prices, np.zeros(len(mass)), np.arange(len(mass)) == 0
    entering = np.maximum(np.diff(mass, prepend=0), 0)
    quantities: list[tuple[sympy.Expr, Array]] = [
        (prices.first, mass * first),
        (prices.enter, entering * ~first),
        (prices.stay, mass - entering),
        (prices.once, np.diff(np.maximum.accumulate(mass), prepend=0)),
        (prices.per_loss, mass * losses / float(evidence.loss_range)),
    ]
    for price, quantity in quantities:
        # Only what is bought is priced, so an infinite price of nothing costs nothing.
        if len(when := np.flatnonzero(quantity)):
            varies = price.has(sympy.Indexed) or "t" in map(str, price.free_symbols)
            amount: Any = evidence.amount(price, at_rounds(values, when + 1, BALLS) if varies else values)
            charged[when] += np.asarray(amount, float) * quantity[when]
    return charged
