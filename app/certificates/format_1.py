"""What a certificate of format 1 means.

It records no hypotheses. Every claim was judged on the losses divided by the audit's range S, unshifted and
with no test of convexity; and a bound with no program of its own was judged on the given comparator alone.
Such a finding is recomputed as it was made. Where it was no true instance of the claim, it stands only if
it agrees with the verdict within the hypotheses on whether the claim is violated.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from regretlab.certificates import witnesses
from regretlab.certificates.crosscheck import Crosscheck
from regretlab.certificates.definitions import Instance
from regretlab.certificates.findings import Objections
from regretlab.reference.claims import Bound, Claim, Evidence, Verdict
from regretlab.reference.claims.loss_classes import LossClass
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.support.stored_json import Json
from regretlab.verify.audits.verdicts import judge


@dataclass(frozen=True)
class _DividedByRange(LossClass):
    def instances(self, evidence: Evidence, *, may_rescale: bool, keeps_level: bool) -> Iterator[Evidence]:
        yield evidence


def as_judged(claim: Claim) -> Claim:
    return replace(claim, losses=_DividedByRange(), convex=False)


def check_claim(
    objections: Objections,
    claims: tuple[Claim, Claim],
    run: Crosscheck,
    in_hand: dict[str, Comparator],
    recorded: Json,
    fresh: Json,
) -> None:
    """`claims` are the claim, and what `as_judged` made of it."""
    claim, evidence, place = replace(claims[0], convex=False), run.evidence, f"claims[{claims[0].id}]"
    if recorded["verdict"] != Verdict.NOT_APPLICABLE:
        instance = Instance(claim, run, evidence.loss_range, False)
        if (fault := next(instance.unmet(), None)) is None:
            witnesses.check_definitions(objections, instance, recorded, in_hand)
        elif (recorded["verdict"] == Verdict.VIOLATED) != (
            judge(claim, evidence, 1).verdict == Verdict.VIOLATED
        ):
            objections.add(
                f"{place}.verdict", f"{recorded['verdict']!r} is outside the claim's hypotheses: {fault}"
            )
    if _was_narrow(claim) and fresh["verdict"] != Verdict.NOT_APPLICABLE:
        objections.compare(f"{place}.comparator", recorded.get("comparator"), fresh.get("comparator"))
        for name, fault in _narrow_faults(recorded, fresh):
            objections.add(f"{place}.{name}", fault)
    else:
        fresh = {name: each for name, each in fresh.items() if name != "rescaling"}
        fresh["every_comparator"] = fresh["verdict"] != Verdict.NOT_APPLICABLE
        witnesses.check_claim(objections, claims[1], evidence, recorded, fresh)


def _was_narrow(claim: Claim) -> bool:
    """Whether the releases that wrote format 1 could judge it only on a given comparator."""
    if not isinstance(claim, Bound) or (claim.against == "fixed" and not claim.limits):
        return False
    return bool(claim.limits) or claim.against != "all" or claim.prices is None


def _narrow_faults(recorded: Json, fresh: Json) -> Iterator[tuple[str, str]]:
    """For a finding on the given comparator alone, whose own numbers are compared like any others."""
    own = recorded.get("comparator")
    expected: dict[str, Any] = {
        "verdict": own["verdict"] if own else Verdict.NOT_APPLICABLE.value,
        "slack": own and own["slack"],
        "witness": own,
        "trivial": False,
        "every_comparator": False,
    }
    for name in sorted((recorded.keys() | expected.keys()) - {"id", "comparator"}):
        if name not in expected or name not in recorded or recorded[name] != expected[name]:
            yield name, "it is not that of the given comparator"
    if recorded["verdict"] in (Verdict.HOLDS, Verdict.VACUOUS) and fresh["verdict"] == Verdict.VIOLATED:
        yield "verdict", f"recorded {recorded['verdict']!r}, but another comparator violates the claim"
