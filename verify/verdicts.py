"""From a claim and a finished run to a verdict with its certified numbers."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from regretlab.reference.claims import Bound, Claim, Evidence, Sides, Verdict
from regretlab.reference.claims.base import verdict_on
from regretlab.reference.comparator import Comparator
from regretlab.reference.enclosure import Enclosure
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import is_infinite
from regretlab.reference.paths import Stretch
from regretlab.verify.results import ClaimResult, Comparison, Segment


def judge(claim: Claim, evidence: Evidence, comparator: Comparator | None, digits: int) -> ClaimResult:
    if reason := claim.unmet(evidence):
        return ClaimResult(claim, Verdict.NOT_APPLICABLE, reason=reason)
    sides = claim.sides(evidence, comparator) if comparator else None
    own = sides and compare(claim, sides, digits)
    if isinstance(claim, Bound) and not claim.decidable:
        if own is None:
            reason = f"it can be checked only on a given comparator among {claim.scope}"
            return ClaimResult(claim, Verdict.NOT_APPLICABLE, reason=reason)
        return ClaimResult(claim, own.verdict, own.slack, own, own, scope="the given comparator only")
    finding = claim.decide(evidence)
    verdict, slack = verdict_on(finding.slack), _enclose(claim, finding.slack, digits)
    witness = None
    if finding.sides is not None:
        segments = tuple(segment(stretch, evidence.losses.names, mass) for stretch, mass in finding.stretches)
        left, right = (_enclose(claim, side, digits) for side in finding.sides)
        assert left is not None
        witness = Comparison(verdict, left, right, slack, segments)
    if own and own.verdict == Verdict.UNDECIDED and verdict == Verdict.HOLDS:
        own = replace(own, verdict=verdict)  # what holds for every comparator holds for this one
    trivial = verdict == Verdict.HOLDS and bool(finding.trivial)
    return ClaimResult(claim, verdict, slack, witness, own, trivial, claim.scope)


def compare(claim: Claim, sides: Sides, digits: int) -> Comparison:
    bound, slack = (_enclose(claim, value, digits) for value in (sides.right, sides.slack))
    return Comparison(verdict_on(sides.slack), Enclosure.of(sides.left, digits), bound, slack)


def segment(stretch: Stretch, names: tuple[str, ...], mass: Fraction | None = None) -> Segment:
    return Segment(names[stretch.expert], stretch.first, stretch.last, mass)


def _enclose(claim: Claim, value: Any, digits: int) -> Enclosure | None:
    if is_infinite(value) and not value > 0:
        raise InputError(f"the bound of {claim.id} is undefined or -infinity on this run")
    return None if is_infinite(value) else Enclosure.of(value, digits)
