"""A data-dependent bound on one comparator, where enclosures cannot tell its two sides apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import sympy
from flint import arb

from regretlab.reference.arithmetic.mixed import MIXED, non_negative
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.errors import InputError
from regretlab.reference.formulas import algebra
from regretlab.reference.formulas.definedness import defined_value
from regretlab.reference.formulas.evaluation import Values
from regretlab.reference.formulas.statistics import Statistic

if TYPE_CHECKING:
    from regretlab.reference.claims.bound import Bound


def divergence(q: Mapping[int, Fraction], prior: Sequence[Fraction]) -> Any:
    """KL, which is exactly 0 at the prior."""
    terms = [
        BALLS.number(mass) * BALLS.number(mass / prior[j]).log() for j, mass in q.items() if mass != prior[j]
    ]
    return non_negative(sum(terms, arb(0))) if terms else Fraction(0)


def settles(rewritten: Any, slack: arb) -> bool:
    """Whether the slack's other form agrees with it, and has no negative part."""
    return bool(slack.is_finite() and slack.overlaps(arb(MIXED.number(rewritten))) and rewritten >= 0)


def settled_tie(claim: Bound, evidence: Evidence, comparator: Comparator, values: Values, slack: Any) -> Any:
    """By the catalogue's other form of the slack, or by algebra where every statistic is rational."""
    if claim.rewritten is not None and claim.is_catalogued:
        again = evidence.amount(claim.in_statistics(claim.rewritten), values)
        if settles(again, slack):
            return again
    formula, known = claim.in_statistics(claim.bound - claim.left), {**evidence.values, **values}
    found = {node: defined_value(node, known) for node in formula.atoms(Statistic)}
    if claim.depends_on_prior(evidence) or not all(isinstance(each, Fraction) for each in found.values()):
        return slack
    exact = evidence.exact_values | {
        name: each for name, each in values.items() if isinstance(each, Fraction)
    }
    if len(q := comparator.mixture) == 1:
        exact["KL"] = -sympy.log(
            sympy.Rational(evidence.algorithm.first_weights(evidence.losses.experts)[min(q)])
        )
    with suppress(InputError):
        # The statistics go in first, so that one of 0 removes an infinite price.
        counted = algebra.replaced(formula, {node: sympy.Rational(each) for node, each in found.items()})
        constant = algebra.substitute(algebra.substitute(counted, {}), exact)
        if not constant.free_symbols and algebra.sign(constant) == 0:
            return Fraction(0)
    return slack
