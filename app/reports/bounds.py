"""A bound round by round: what its formula has charged a comparator so far."""

from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from regretlab.reference.claims import Bound, Claim, Evidence
from regretlab.reference.comparator import Comparator
from regretlab.reference.evaluation import Values, at_rounds
from regretlab.reference.feedback import feed
from regretlab.reference.learner import Trace, trace
from regretlab.reference.numbers import BALLS
from regretlab.reference.precision import working_precision
from regretlab.reference.shapes import Array
from regretlab.reference.symbols import COMPARATOR_TOTALS
from regretlab.reports.replay import MOST_CELLS_IN_BALLS, Replay

_BITS = 256
_UNTRACED = Trace(np.empty(0), np.empty(0), {}, {}, None, None)


def bound_so_far(claim: Claim, comparator: Comparator, replay: Replay) -> Array | None:
    """None unless the bound is a sum over rounds, and can be had at modest cost."""
    if not isinstance(claim, Bound) or claim.prices is None or claim.budgets:
        return None
    with working_precision(_BITS):
        evidence = _evidence(claim, replay)
        if evidence is None:
            return None
        sizes, masses = claim.sizes_by_expert(evidence), comparator.mass.floats()
        charged = np.zeros(len(masses))
        for expert, mass in zip(comparator.experts, masses.T, strict=True):
            values = {"delta": Fraction(0), **sizes[expert]}
            charged += _charges(claim, evidence, values, mass, replay.fed_losses(expert))
        charged[0] += float(evidence.amount(claim.prices.constant, values))
        return charged.cumsum()


def _evidence(claim: Bound, replay: Replay) -> Evidence | None:
    audit, problem = replay.audit, replay.problem
    known = {"d", "T", "delta", *audit.algorithm.parameters(), *map(str, COMPARATOR_TOTALS)}
    if set(map(str, claim.bound.free_symbols)) <= known:
        losses, traced = problem.cells.rows(problem.starts), _UNTRACED
    elif replay.cells.size <= MOST_CELLS_IN_BALLS:  # schedules and measured constants need the run itself
        losses = feed(audit.algorithm, problem, replay.log.played(problem) if replay.log else None).by_round
        traced = trace(audit.algorithm, losses, BALLS)
    else:
        return None
    scales = [each.rescaling and each.rescaling.scale for each in audit.claims if each.claim is claim]
    scale = scales[0] if scales else audit.loss_range
    return Evidence(
        audit.algorithm, losses, traced, scale.exact or Fraction(scale.hi) if scale else Fraction(1)
    )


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
