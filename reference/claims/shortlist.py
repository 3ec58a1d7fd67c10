"""A bound put to some comparators one by one. That can refute it, but never shows that it holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from regretlab.reference.claims import candidates
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Stretches, UnsettledError, least
from regretlab.reference.errors import UndefinedError

if TYPE_CHECKING:
    from regretlab.reference.claims.bound import Bound


@dataclass
class Shortlist:
    claim: Bound
    evidence: Evidence
    # Why the first comparator that could not be judged could not.
    gap: str | None = None

    def try_each(self, comparators: Iterable[Stretches | None]) -> list[Finding]:
        """None stands for the user's own."""
        findings = []
        for stretches in comparators:
            try:
                findings.append(
                    self._given() if stretches is None else self.claim.on(self.evidence, stretches)
                )
            except UndefinedError as error:
                self.gap = self.gap or f"the formula is undefined: {error}"
            except UnsettledError as error:
                self.gap = self.gap or str(error)
        return findings

    def nearest(self, found: Finding | None, reason: str | None) -> Finding:
        """The plainest comparator that breaks the bound, or else the nearest. `reason` is None if none can."""
        findings = [found] if found else []
        for number, group in enumerate(self._groups()):
            findings += self.try_each(group)
            if (nearest := least(findings)).slack < 0:
                return replace(nearest, incomplete=None)
            if number <= 1:  # what is undefined on an expert or a path matters more than any other gap
                reason = reason and (self.gap or reason)
        if reason is None and nearest.sides is None:
            reason = (
                f"none of the comparators that were tried is among {self.claim.scope} with a finite bound"
            )
        return replace(nearest, incomplete=reason)

    def _given(self) -> Finding:
        comparator = self.evidence.question.comparator
        sides = comparator and self.claim.sides(self.evidence, comparator)
        return Finding(sides.slack, sides, None) if sides else least([])

    def _groups(self) -> Iterator[list[Stretches] | list[None]]:
        yield [None]
        yield (paths := candidates.experts_and_paths(self.evidence))
        if self.claim.against == "all":
            yield from candidates.of_any_mass(self.evidence, paths)
