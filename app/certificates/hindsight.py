"""Rechecking the blend and the coverage, which may have fewer digits than the audit."""

from fractions import Fraction
from typing import Any

import numpy as np

from regretlab.certificates.crosscheck import Crosscheck, exactly
from regretlab.certificates.findings import Objections, Weight, ends
from regretlab.certificates.notation import MALFORMED, rational
from regretlab.reference.problems.problem import as_numbers
from regretlab.reference.support.stored_json import Json, validated

_ENCLOSURES = ("regret", "loss", "mean_loss")


def check(objections: Objections, run: Crosscheck, recorded: Json, fresh: Json) -> Json:
    """Returns blanks for the findings that were checked here, which the comparison of the rest must pass over."""
    checked: Json = {}
    for name, check_one in (("blend", _check_blend), ("coverage", _check_coverage)):
        if name in recorded and fresh[name] is not None and recorded[name] is not None:
            check_one(objections, run, validated(recorded[name], Json, MALFORMED), fresh[name])
            checked[name] = None
    return checked


def _check_blend(objections: Objections, run: Crosscheck, recorded: Json, fresh: Json) -> None:
    """Equally good weights may stand in place of the recomputed ones."""
    if not recorded and not run.problem.loss.is_convex:
        return  # a later release may prove more losses convex
    if recorded.keys() != fresh.keys():
        text = f"recorded {sorted(recorded)!r:.80}, recomputed {sorted(fresh)}"
        objections.add("blend", text, Weight.DIFFERENT)
    elif recorded:
        digits = validated(recorded["digits"], int, MALFORMED)
        if not 0 <= digits <= objections.digits:
            objections.add("blend.digits", f"they must be from 0 to the audit's {objections.digits}")
            return
        own = Objections(digits, digits > 0, objections.found)
        for name in _ENCLOSURES:
            own.compare(f"blend.{name}", recorded[name], fresh[name])
        _check_weights(objections, run, recorded)


def _check_weights(objections: Objections, run: Crosscheck, recorded: Json) -> None:
    """Their loss, straight from its definition in mpmath, must lie in the recorded enclosures."""
    problem, numbers = run.problem, run.numbers
    given = validated(recorded["weights"], dict[str, str], MALFORMED)
    weights = [rational(given.get(name, "-1")) for name in problem.cells.names]
    if len(given) != len(weights) or min(weights) < 0 or sum(weights) != 1:
        objections.add("blend.weights", "each expert needs one of at least 0, and they must add up to 1")
        return
    # From the least forecast, so that a large common level costs no digits of the weights.
    above_least = problem.cells.excess.astype(object).dot(np.array(weights))
    forecasts = numbers.number(
        (above_least + problem.cells.floors.astype(object)) / problem.cells.denominator
    )
    loss = exactly(problem.loss_of(forecasts[:, None], numbers).sum())
    noise = run.noise * exactly(abs(as_numbers(problem.incurred, numbers)).max(axis=1).sum() + 1)
    low, high = ends(recorded["loss"])
    if not low - noise <= loss <= high + noise:
        objections.add(
            "blend.weights", f"in mpmath their loss is not the recorded {recorded['loss']['lo']:.60}"
        )


def _check_coverage(objections: Objections, run: Crosscheck, recorded: Json, fresh: Json) -> None:
    """More digits may decide a tie that was left open."""
    (least, most), (fresh_least, fresh_most) = _covered(recorded), _covered(fresh)
    for name in ("level", "rows"):
        objections.compare(f"coverage.{name}", recorded[name], fresh[name])
    if recorded.keys() != fresh.keys() or not 0 <= least <= most <= fresh["rows"]:
        objections.add("coverage", MALFORMED)
    elif not least <= fresh_least <= fresh_most <= most:
        weight = Weight.UNCONFIRMED if max(least, fresh_least) <= min(most, fresh_most) else Weight.REFUTED
        objections.add(
            "coverage.covered",
            f"recorded {least} to {most}, recomputed {fresh_least} to {fresh_most}",
            weight,
        )
    (low, high), room = ends(recorded["share"]), objections.room(Fraction(0))
    shares = Fraction(least, fresh["rows"]), Fraction(most, fresh["rows"])
    exact: Any = recorded["share"].get("exact")
    if not (0 <= shares[0] - low <= room and 0 <= high - shares[1] <= room) or (
        exact is not None and not shares[0] == rational(exact) == shares[1]
    ):
        objections.add("coverage.share", "it is not the share of the rows that are covered")


def _covered(coverage: Json) -> tuple[int, int]:
    covered, undecided = (validated(coverage[name], int, MALFORMED) for name in ("covered", "undecided"))
    return covered, covered + undecided
