"""What a certificate says was found, and whether a recomputation bears it out."""

from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import Any

from regretlab.certificates.notation import rational
from regretlab.reference.claims import Verdict
from regretlab.reference.support.stored_json import Json
from regretlab.verify.audits.results import Audit, ClaimResult, as_json

_FINDINGS = (
    "rounds",
    "experts",
    "setting",
    "loss_range",
    "learner_loss",
    "mean_loss",
    "regret",
    "claims",
    "conformance",
    "draws",
)
# Formats 1 and 2 have none of these.
_HINDSIGHT = ("expert_losses", "blend", "coverage")
# Wording, and floats that only illustrate. Neither could be rechecked, so neither is recorded.
_UNRECORDED = ("reason", "scope", "logged", "expected", "allowed")


def recorded_claims(audit: Audit) -> list[ClaimResult]:
    """Of the whole catalogue, those that speak of the algorithm."""
    return [each for each in audit.claims if audit.asked_by_name or each.claim.speaks_of(audit.algorithm)]


def write_findings(audit: Audit, with_hindsight: bool = True) -> Json:
    findings = {name: _recordable(as_json(getattr(audit, name))) for name in _FINDINGS}
    findings["claims"] = _recordable(as_json(recorded_claims(audit)))
    if with_hindsight:  # the experts' names are keys here, and may be any word
        findings |= {name: as_json(getattr(audit, name)) for name in _HINDSIGHT}
        (findings["blend"] or {}).pop("reason", None)
    return findings | {"certified": audit.certified}


def _recordable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _recordable(each) for name, each in value.items() if name not in _UNRECORDED}
    return list(map(_recordable, value)) if isinstance(value, list) else value


class Weight(Enum):
    REFUTED = auto()
    # It is not what this recomputation gave, though one at another precision might.
    DIFFERENT = auto()
    # An enclosure that covers only a part of the recomputed one.
    UNCONFIRMED = auto()


@dataclass
class Objections:
    """Collects what is wrong with recorded findings, by their place in the certificate."""

    digits: int
    # Whether every enclosure must have those digits.
    certified: bool
    found: dict[str, tuple[Weight, str]] = field(default_factory=dict)

    def add(self, place: str, text: str, weight: Weight = Weight.REFUTED) -> None:
        if place not in self.found or weight.value < self.found[place][0].value:
            self.found[place] = (weight, text)

    def compare(self, place: str, recorded: Any, fresh: Any) -> None:
        if _is_enclosure(fresh) and _is_enclosure(recorded):
            self.enclosure(place, recorded, fresh)
        elif isinstance(fresh, dict) and isinstance(recorded, dict):
            self._compare_keys(place, recorded, fresh)
        elif isinstance(fresh, list) and isinstance(recorded, list) and len(fresh) == len(recorded):
            for index, pair in enumerate(zip(recorded, fresh, strict=True)):
                self.compare(f"{place}[{index}]", *pair)
        elif type(recorded) is not type(fresh) or recorded != fresh:
            self.add(place, f"recorded {recorded!r:.80}, recomputed {fresh!r:.80}", Weight.DIFFERENT)

    def _compare_keys(self, place: str, recorded: Json, fresh: Json) -> None:
        for name in sorted(recorded.keys() | fresh.keys()):
            if name not in recorded or name not in fresh:
                text = "it is missing" if name in fresh else "it does not belong here"
                self.add(f"{place}.{name}", text, Weight.DIFFERENT)
            elif not (name == "verdict" and _is_fairly_undecided(recorded)):
                self.compare(f"{place}.{name}", recorded[name], fresh[name])

    def enclosure(self, place: str, recorded: Json, fresh: Json) -> None:
        """The recorded interval must hold the recomputed one, which is narrower."""
        (lo, hi), (least, most) = ends(recorded), ends(fresh)
        if "exact" in fresh:
            least = most = rational(fresh["exact"])
        shown = f"[{recorded['lo']:.60}, {recorded['hi']:.60}]"
        if recorded.keys() - {"lo", "hi", "exact"}:
            self.add(place, "a number has only lo, hi and exact")
        elif max(lo, least) > min(hi, most):
            self.add(place, f"{shown} does not enclose the value, {fresh['lo']:.70}")
        elif self.certified and (hi - lo) * 10 ** (self.digits + 1) > max(1, min(abs(lo), abs(hi))):
            self.add(place, f"{shown} does not give {self.digits} digits")
        elif "exact" in recorded and not max(lo, least) <= rational(recorded["exact"]) <= min(hi, most):
            self.add(place, f"the value is not exactly {recorded['exact']:.60}")
        elif least < lo or hi < most or ("exact" in recorded and least < most):
            self.add(place, f"the value is too near an end of {shown} to tell", Weight.UNCONFIRMED)

    def room(self, value: Fraction) -> Fraction:
        """A unit of the last certified digit."""
        return max(Fraction(1), abs(value)) / Fraction(10) ** self.digits

    def agree(self, place: str, recorded: Json, value: Fraction, whose: str) -> None:
        """An independent evaluation must give the recorded digits."""
        lo, hi = ends(recorded)
        room = self.room(value)
        if not lo - room <= value <= hi + room:
            self.add(place, f"{whose} differs from the recorded {recorded['lo']:.60}")


def ends(enclosure: Json) -> tuple[Fraction, Fraction]:
    return rational(enclosure["lo"]), rational(enclosure["hi"])


def _is_enclosure(value: Any) -> bool:
    return isinstance(value, dict) and {"lo", "hi"} <= value.keys() and not isinstance(value["lo"], dict)


def _is_fairly_undecided(recorded: Json) -> bool:
    """A later release may decide it. It was right to leave it open if its slack lies across 0."""
    if recorded["verdict"] != Verdict.UNDECIDED or not _is_enclosure(recorded.get("slack")):
        return False
    lo, hi = ends(recorded["slack"])
    return lo < 0 < hi
