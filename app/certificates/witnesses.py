"""Witnesses, checked by putting the explicit comparator into the claim's formula.

Ties may be broken either way, so a witness need not be the one that this release would choose.
"""

from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.certificates.definitions import Instance
from regretlab.certificates.findings import Objections, Weight, ends
from regretlab.certificates.notation import read_comparator
from regretlab.certificates.statements import FIRST_CLAIMS
from regretlab.reference import theorems
from regretlab.reference.arithmetic.enclosure import Enclosure
from regretlab.reference.arithmetic.number_systems import BALLS
from regretlab.reference.arithmetic.precision import current_bits
from regretlab.reference.claims import Bound, Claim, Evidence, RoundInequality, Sides, Verdict
from regretlab.reference.claims.discount_bound import DiscountBound
from regretlab.reference.comparators.comparator import Comparator
from regretlab.reference.formulas.evaluation import is_infinite
from regretlab.reference.support.stored_json import Json
from regretlab.verify.audits.regrets import bounds_regret


def check_claim(
    objections: Objections, claim: Claim, evidence: Evidence, recorded: Json, fresh: Json
) -> None:
    """`claim` is the one that the repeated audit judged."""
    place, witness, usual = f"claims[{claim.id}]", recorded.get("witness"), fresh["witness"]
    if usual and "segments" in usual and isinstance(witness, dict) and "segments" in witness:
        instance = claim.instance(evidence)
        assert isinstance(instance, Evidence)
        evidence = instance
        same = witness["segments"] == usual["segments"]
        comparator = read_comparator(witness["segments"], evidence.losses)
        sides = _sides(claim, evidence, comparator)
        if sides is not None:
            direct = _check_sides(objections, f"{place}.witness", witness, sides)
            if not same:
                usual = usual | {name: direct[name] for name in ("regret", "bound")}
            is_as_telling = (sides.slack < 0) == (fresh["verdict"] == Verdict.VIOLATED)
            if not same and _takes_any_witness(claim, fresh) and is_as_telling:
                usual, fresh = usual | {"slack": direct["slack"]}, fresh | {"slack": direct["slack"]}
        elif not _is_as_good(claim, evidence, comparator, usual):
            objections.add(f"{place}.witness", f"it is not among {claim.scope}")
        fresh = fresh | {"witness": usual | {"segments": witness["segments"]}}
    objections.compare(place, recorded, fresh)


@np.errstate(all="ignore")  # a branch that is not taken may divide by zero
def check_definitions(
    objections: Objections, instance: Instance, recorded: Json, in_hand: dict[str, Comparator]
) -> None:
    """A verdict needs the claim's hypotheses, a witness with the recorded sides, and no comparator against it."""
    claim, verdict = instance.claim, recorded["verdict"]
    place = f"claims[{claim.id}]"
    if verdict not in (Verdict.HOLDS, Verdict.VIOLATED, Verdict.VACUOUS):
        return
    if fault := next(instance.unmet(), None):
        objections.add(f"{place}.verdict", f"{verdict!r} is outside the claim's hypotheses: {fault}")
        return
    witness = recorded.get("witness")
    if isinstance(witness, dict):
        losses, given = instance.run.evidence.losses, in_hand.get("generalized")
        comparator = read_comparator(witness["segments"], losses) if "segments" in witness else given
        sides = instance.sides(comparator) if comparator else "it has no comparator"
        if isinstance(sides, str):
            objections.add(f"{place}.witness", sides)
        elif sides is not None:
            for name, side in zip(("regret", "bound"), sides, strict=True):
                if isinstance(side, Fraction) and witness.get(name) is not None:
                    objections.agree(
                        f"{place}.witness.{name}", witness[name], side, "its definition in mpmath"
                    )
    for name, comparator in (
        in_hand.items() if verdict != Verdict.VIOLATED and isinstance(claim, Bound) else ()
    ):
        sides = instance.sides(comparator)
        if isinstance(sides, tuple) and sides[0] - sides[1] > objections.room(sides[0]):
            objections.add(
                f"{place}.verdict",
                f"recorded {verdict!r}, but the comparator of the {name} regret violates it",
            )


def _sides(claim: Claim, evidence: Evidence, comparator: Comparator) -> Sides | None:
    totals = comparator.totals(evidence.losses)
    if isinstance(claim, RoundInequality) and not (totals["U"] == 1 == comparator.mass.largest):
        return None  # its witness is one cell
    if not isinstance(claim, DiscountBound):
        return claim.sides(evidence, comparator)
    if not comparator.belongs_to("fixed"):
        return None  # its witness is an expert, who is given the discounts as mass
    assert evidence.question.discount is not None
    losses = evidence.losses
    gains = evidence.excess_losses - losses.excess[:, comparator.experts[0]] * BALLS.number(losses.value(1))
    return Sides(np.dot(evidence.question.discount.weights(), gains), claim.limit(evidence))


def _check_sides(objections: Objections, place: str, witness: Json, sides: Sides) -> Json:
    direct: Json = {}
    for name, value in {"regret": sides.left, "bound": sides.right, "slack": sides.slack}.items():
        direct[name] = _enclosed(value)
        if direct[name] is None or witness.get(name) is None:
            if direct[name] is not witness.get(name):
                objections.add(
                    f"{place}.{name}", "the formula and the record disagree on whether it is finite"
                )
        else:
            nearest = sorted([*ends(direct[name]), ends(witness[name])[0]])[1]
            objections.agree(f"{place}.{name}", witness[name], nearest, "the formula on this witness")
    return direct


def _enclosed(value: Any) -> Json | None:
    return None if is_infinite(value) else Enclosure.of(value, current_bits() // 3).to_json()


def _takes_any_witness(claim: Claim, fresh: Json) -> bool:
    """Whether any comparator that bears the verdict out is a witness, as where no least slack exists or is found."""
    if isinstance(claim, Bound) and claim.against in ("mixtures", "intervals"):
        return True
    if not isinstance(claim, Bound) or fresh["verdict"] != Verdict.VIOLATED:
        return False
    return not claim.finds_own_witness or bool(
        claim.against == "all" and claim.prices and claim.prices.constant != 0
    )


def _is_as_good(claim: Claim, evidence: Evidence, comparator: Comparator, usual: Json) -> bool:
    """For a claim about the best expert, which has no formula in the comparator."""
    best = read_comparator(usual["segments"], evidence.losses)
    return _sides(claim, evidence, best) is None and best.totals(evidence.losses) == comparator.totals(
        evidence.losses
    )


def with_own_bound(
    objections: Objections,
    place: str,
    records: tuple[Json, Json],
    evidence: Evidence,
    comparator: Comparator,
    discrepancy: Fraction,
) -> Json:
    """A recomputed regret, with the bound of the claim that the record cites in place of its own choice."""
    recorded, fresh = records
    if "claim" not in recorded:
        newer = fresh.get("claim") not in FIRST_CLAIMS or place == "regret.static"
        return {name: each for name, each in fresh.items() if not (newer and name in ("claim", "bound"))}
    claim = theorems.claim(recorded["claim"])
    instance = claim.instance(evidence) if bounds_regret(claim) else "it is no bound"
    sides = None if isinstance(instance, str) else claim.sides(instance, comparator)
    if sides is None:
        objections.add(f"{place}.claim", f"{claim.id} gives no bound here", Weight.REFUTED)
        return fresh
    fresh = {name: each for name, each in fresh.items() if name != "bound"} | {"claim": claim.id}
    if is_infinite(sides.right):
        return fresh
    carried = discrepancy * comparator.totals(evidence.losses)["U"]
    return fresh | {"bound": _enclosed(BALLS.number(sides.right) + BALLS.number(carried))}
