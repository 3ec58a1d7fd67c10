"""A bound round by round: what its formula has charged a comparator so far."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from flint import arb

from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import working_precision
from regretlab.reference.claims import Bound, Claim, Evidence
from regretlab.reference.claims.ties import divergence
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.formulas import algebra
from regretlab.reference.formulas.evaluation import Values, at_rounds, extended_value
from regretlab.reference.formulas.statistics import OF_COMPARATOR, OF_RUN, Statistic, final, summed
from regretlab.reference.problems.shapes import Array
from regretlab.reference.problems.table import Table
from regretlab.reference.symbols import T, symbol
from regretlab.verify.search.floats import FLOATS

_BITS = 256


def bound_so_far(claim: Claim, comparator: Comparator, audited: Evidence) -> Array | None:
    """None unless the bound is a sum over rounds, or is in the statistics of the run."""
    if not isinstance(claim, Bound) or claim.budgets or not (claim.prices or claim.is_statistical):
        return None
    with working_precision(_BITS):
        evidence = claim.instance(
            replace(audited)
        )  # a copy, so that the audit keeps nothing that is cached here
        if isinstance(evidence, str):
            return None
        if claim.prices is None:
            return _at_each_horizon(claim, comparator, evidence)
        sizes, masses = claim.sizes_by_expert(evidence), comparator.mass.floats()
        losses, charged = evidence.losses, np.zeros(len(masses))
        for expert, mass in zip(comparator.experts, masses.T, strict=True):
            own = Table(losses.numerators[:, [expert]], losses.denominator, ("",)).floats()[:, 0]
            charged += _charges(claim, evidence, sizes[expert], mass, own)
        charged[0] += float(evidence.amount(claim.prices.constant, sizes[expert]))
        by_statistics = _in_floats(claim.prices.statistics, comparator, evidence, {})
        return np.asarray(charged.cumsum() + by_statistics)


def _at_each_horizon(claim: Bound, comparator: Comparator, evidence: Evidence) -> Array:
    """The formula, as if the run had ended after each round."""
    rounds, totals = np.arange(1, evidence.losses.rounds + 1), comparator.totals(evidence.losses)
    prior, masses = (
        evidence.algorithm.first_weights(evidence.losses.experts),
        comparator.mass.floats().sum(axis=1),
    )
    values: dict[str, Any] = {name: float(each) for name, each in totals.items()}
    values |= {"T": rounds * 1.0, "U": masses.cumsum(), "KL": float(divergence(comparator.mixture, prior))}
    values["K"] = np.maximum(values["U"] - 1, 0)
    at_the_end = {each: symbol(str(each)) for each in claim.bound.atoms(sympy.Indexed) if each.has(T)}
    for each, letter in at_the_end.items():
        if (sequence := evidence.values[f"{each.base.name}[]"]).ndim == 1 and each.indices == (T,):
            values[letter.name] = sequence[1:].astype(float)
    outside = {each: each for each in claim.bound.atoms(Statistic)} | at_the_end
    formula = algebra.replaced(claim.in_statistics(claim.bound), outside)
    return np.broadcast_to(_in_floats(formula, comparator, evidence, values), len(rounds))


def _in_floats(formula: sympy.Expr, comparator: Comparator, evidence: Evidence, more: Values) -> Any:
    """With each statistic taken over the rounds so far."""

    def so_far(node: sympy.Expr) -> Array:
        cells = evidence.statistics.table(node.args[0]).astype(float)
        if isinstance(node, summed):
            used = cells[[*comparator.experts]] if len(cells) > 1 else cells
            return np.asarray((comparator.mass.floats().T * used).sum(axis=0).cumsum())
        return np.asarray(
            cells.max(axis=0) if isinstance(node, final) else np.maximum.accumulate(cells.max(axis=0))
        )

    values = {name: float(each) for name, each in evidence.values.items() if isinstance(each, Fraction | arb)}
    try:
        with np.errstate(all="ignore"):
            found = extended_value(formula, {**values, **more, OF_RUN: so_far, OF_COMPARATOR: so_far}, FLOATS)
    except InputError:  # the chart then shows the final value alone
        return np.nan
    return np.asarray(found, float) * float(evidence.loss_range)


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
