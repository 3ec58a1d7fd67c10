"""A catalogued bound that charges the mixability gaps themselves, and so gives nothing away."""

from dataclasses import dataclass, replace
from typing import Any

from regretlab.reference.arithmetic.mixed import non_negative
from regretlab.reference.claims.bound import Bound
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding


@dataclass(frozen=True, eq=False)
class TelescopingBound(Bound):
    """Its slack is a sum of logarithms, each of a weight over a part of that weight.

    Once one expert has nearly all of the weight, that is too small for any enclosure. It is not negative, by the
    form of the update, so an enclosure that lies across 0 is cut there.
    """

    def given(self, evidence: Evidence) -> dict[str, Any] | str:
        if evidence.is_logged:
            return "it is exact for the algorithm's own weights, which a log only approaches"
        return super().given(evidence)

    def decide(self, evidence: Evidence) -> Finding:
        finding = super().decide(evidence)
        if finding.slack < 0 or not self.is_catalogued:
            return finding
        return replace(finding, slack=non_negative(finding.slack))
