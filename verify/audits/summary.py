"""An audit as a person reads it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import sympy
from rich.text import Text

from regretlab.reference.arithmetic.enclosure import Enclosure
from regretlab.reference.claims import Bound, ProofStep, Verdict
from regretlab.reference.formulas.algebra import to_float
from regretlab.reference.limits import ROUNDS_A_ROUNDING
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.support.layout import table_lines
from regretlab.reference.support.wording import count, joined, listed, printable
from regretlab.verify.audits.results import (
    Audit,
    Blend,
    ClaimResult,
    Comparison,
    Coverage,
    LogCheck,
    Regret,
    Segment,
    Setting,
)
from regretlab.verify.audits.standings import Standing, standing_rows

_LABEL_WIDTH = 11
EXPERTS_HEADING = "Mean loss of each expert"
_COLOURS = {Verdict.HOLDS: "green", Verdict.VIOLATED: "bold red", Verdict.UNDECIDED: "bold yellow"}


def title_of(audit: Audit) -> str:
    title = (
        f"{audit.algorithm.label} on {count(audit.rounds, 'round')} x {count(len(audit.experts), 'expert')}"
    )
    return f"Logged weights, held to {title}" if audit.conformance else title


def summary(audit: Audit) -> Text:
    lines = [
        Text(printable(title_of(audit)), "bold"),
        *table_lines(setting_rows(audit), [_LABEL_WIDTH]),
        Text(),
        Text(EXPERTS_HEADING, "bold"),
        *table_lines(expert_rows(audit), [_LABEL_WIDTH]),
        Text(),
        Text("Regret", "bold"),
        *table_lines(regret_rows(audit), [_LABEL_WIDTH]),
        Text(),
        Text("Claims", "bold"),
        *_claims(audit),
        Text(),
        Text(headline(audit), ("green", "bold red", "", "bold yellow")[audit.exit_status]),
    ]
    return Text("\n").join(lines)


def headline(audit: Audit) -> str:
    by_verdict = defaultdict(list)
    for result in audit.claims:
        by_verdict[result.verdict].append(result.id)
    faults = [f"Violated: {', '.join(by_verdict[Verdict.VIOLATED])}."] if by_verdict[Verdict.VIOLATED] else []
    if audit.conformance and audit.conformance.departure:
        faults.append(f"The log leaves the algorithm in round {audit.conformance.departure.round}.")
    if faults:
        return " ".join(faults)
    if explained := [each.id for each in audit.claims if each.verdict == Verdict.UNDECIDED and each.reason]:
        return f"Undecided: {', '.join(dict.fromkeys(explained + by_verdict[Verdict.UNDECIDED]))}."
    if by_verdict[Verdict.UNDECIDED] or not audit.certified:
        what = ", ".join(by_verdict[Verdict.UNDECIDED]) or f"some of the {audit.digits} digits"
        return f"Undecided at the precision cap of {audit.precision_bits:,} bits: {what}."
    if audit.conformance and audit.conformance.checked_to is not None:
        return f"No bound is exceeded, but the log could be checked only up to round {audit.conformance.checked_to}."
    if audit.exit_status:
        unchecked = ", ".join(by_verdict[Verdict.NOT_APPLICABLE])
        return f"Not checked: {unchecked if audit.asked_by_name else 'no claim applies'}."
    if audit.conformance and not by_verdict[Verdict.HOLDS] + by_verdict[Verdict.VACUOUS]:
        return f"The log is that of {audit.algorithm.label}, which no claim covers."
    checked = count(len(by_verdict[Verdict.HOLDS]) + len(by_verdict[Verdict.VACUOUS]), "claim")
    is_short = audit.blend and audit.blend.digits is not None and audit.blend.digits < audit.digits
    is_tied = audit.coverage and audit.coverage.undecided
    fewer = ["blend's"] * bool(is_short) + ["coverage's"] * bool(is_tied)
    numbers = f"all numbers but the {joined(fewer)}" if fewer else "all numbers"
    return f"No bound is exceeded: {checked} checked, {numbers} certified to {audit.digits} digits."


def parameters_of(algorithm: Algorithm) -> str:
    def shown(value: object) -> str:
        if isinstance(value, tuple):
            return f"({listed([shown(sympy.S(each)) for each in value], 6)})"
        return (
            f"{to_float(value):.10g}"
            if isinstance(value, sympy.Expr) and not value.free_symbols
            else str(value)
        )

    values = {**algorithm.arguments, "prior": algorithm.prior}
    given = [
        f"{name} = {shown(value)}"
        for name, value in values.items()
        if value is not None and value is not False
    ]
    return ", ".join(given) or "none"


def _number(value: Enclosure | None, digits: int = 10) -> str:
    return "infinite" if value is None else value.shown(digits)


def _in_all_and_mean(total: Enclosure | None, mean: Enclosure | None) -> str:
    return f"loss {_number(total, 15)}, mean {_number(mean, 15)}"


def setting_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    setting = audit.setting
    yield "experts", listed(audit.experts, 100)
    yield "parameters", parameters_of(audit.algorithm)
    if audit.tuning:
        yield "", f"{joined(audit.tuned)} left out, so chosen by {audit.tuning}"
    source = f"{setting.loss} loss, {'with' if setting.gradient else 'without'} the gradient trick"
    yield "losses", f"{source if setting.loss else 'as given'}; range S = {_number(audit.loss_range)}"
    if setting.delay:
        unit = "block" if setting.rows > audit.rounds else "row"
        yield "timing", f"each {unit} is predicted {setting.delay:,} {unit}s ahead, which no bound covers"
    elif setting.loss or setting.rows > audit.rounds:
        yield "timing", timing(setting.rows, audit.rounds)
    yield from _irregularities(setting)
    yield "learner", _in_all_and_mean(audit.learner_loss, audit.mean_loss)
    if audit.coverage:
        yield "coverage", _coverage(audit.coverage)
    if audit.draws:
        yield "drawn", f"loss {_number(audit.draws.loss)} with seed {audit.draws.seed}"
    if audit.conformance:
        yield "conformance", _conformance(audit.conformance)


def coverage_in_words(covered: int, rows: int, level: float) -> str:
    counted = f"{covered:,} of {count(rows, 'outcome')} at or below the forecast"
    return f"{covered / rows:.2%} at level {100 * level:.6g}% ({counted})"


def _coverage(coverage: Coverage) -> str:
    ties = f"; {count(coverage.undecided, 'more', '')} too near it to tell" * bool(coverage.undecided)
    return coverage_in_words(coverage.covered, coverage.rows, float(coverage.level)) + ties


def expert_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    standings = (
        Standing(name, each.mean_loss and each.mean_loss.lo, _number(each.mean_loss, 15), each.rows)
        for name, each in audit.expert_losses.items()
    )
    return standing_rows(standings, audit.setting.rows)


def timing(rows: int, rounds: int) -> str:
    if rows == rounds:
        return "each outcome is known before the next row"
    return f"{rows:,} rows in {count(rounds, 'block')}; a block's outcomes arrive together, as one round"


def _irregularities(setting: Setting) -> Iterator[tuple[str, str]]:
    if setting.sleeping_cells:
        yield (
            "sleeping",
            f"{count(setting.sleeping_cells, 'missing cell')}, each an expert asleep in that row",
        )
    if setting.skipped_rows:
        yield (
            "skipped",
            f"{count(setting.skipped_rows, 'row')} with no outcome or no awake expert, so no round",
        )
    if setting.nonconvex_round:
        yield (
            "convexity",
            f"the loss is not convex in round {setting.nonconvex_round}, so no bound covers the regrets",
        )
    if setting.rounded_state:
        yield (
            "rounded run",
            f"its balls kept widening, so its state is rounded every {ROUNDS_A_ROUNDING} rounds; "
            "the measured effect on each weight is part of every number",
        )
    if setting.rounding_bits:
        moved = f"at most {_number(setting.discrepancy, 2)} a round"
        yield "rounding", f"fed losses keep {setting.rounding_bits} extra bits, which moves regret by {moved}"


def _conformance(finding: LogCheck) -> str:
    if (departure := finding.departure) is not None:
        return (
            f"departs in round {departure.round}: {departure.expert} has weight {departure.logged:.12g}, "
            f"expected {departure.expected:.12g} within {departure.allowed:.2g}"
        )
    return (
        f"agrees in every round, within printing and {finding.dtype}"
        if finding.conforms
        else f"not decided: {finding.reason}"
    )


def segments_of(segments: Sequence[Segment]) -> str:
    def shown(segment: Segment) -> str:
        rounds = f"{segment.first}" if segment.first == segment.last else f"{segment.first}-{segment.last}"
        mass = "" if segment.mass in (None, 1) else f"{float(segment.mass or 0):.4g} x "
        return f"{mass}{segment.expert} {rounds}"

    return listed([shown(segment) for segment in segments]) or "u = 0"


def _beside_bound(regret: Regret) -> str:
    return _number(regret.value) + (
        f", bound {_number(regret.bound)} ({regret.claim})" if regret.claim else ""
    )


def regret_rows(audit: Audit) -> Iterator[tuple[str, str]]:
    static, shifting, adaptive, discounted = (
        audit.regret[name] for name in ("static", "shifting", "adaptive", "discounted")
    )
    awake = f"mean loss {_number(static.mean_loss, 15)}" if static.loss else "over its awake rounds"
    yield "static", f"{_beside_bound(static)}"
    yield "", f"against {static.expert}, {awake}"
    if audit.blend:
        yield from _blend_rows(audit.blend, audit.digits)
    if shifting.path:
        yield "shifting", _beside_bound(shifting)
        limit = count(shifting.switches or 0, "switch", "es")
        yield (
            "",
            f"best path with at most {limit}: {_in_all_and_mean(shifting.loss, shifting.mean_loss)}",
        )
        yield "", segments_of(shifting.path)
    else:
        yield "shifting", f"none: {shifting.reason}"
    if adaptive.value:
        where = f"rounds {adaptive.first}-{adaptive.last} (window {adaptive.window})"
        yield "adaptive", f"{_number(adaptive.value)} against {adaptive.expert} on {where}"
    if discounted.value:
        yield "discounted", f"{_number(discounted.value)} against {discounted.expert}"
    if own := audit.regret.get("generalized"):
        yield "comparator", _beside_bound(own)
        yield "", ", ".join(f"{name} = {_number(value)}" for name, value in (own.totals or {}).items())


def _blend_rows(blend: Blend, digits: int) -> Iterator[tuple[str, str]]:
    if blend.weights is None:
        yield "blend", f"none: {blend.reason}"
        return
    yield "blend", f"{_number(blend.regret)} against the best fixed weights in hindsight"
    yield "", _in_all_and_mean(blend.loss, blend.mean_loss)
    if blend.loss and blend.digits != digits:
        shown = (blend.digits or 0) + 3
        low, high = (
            Context(shown, ROUND_FLOOR).plus(blend.loss.lo),
            Context(shown, ROUND_CEILING).plus(blend.loss.hi),
        )
        yield (
            "",
            f"certified to {count(blend.digits or 0, 'digit')} only: the loss is from {low:g} to {high:g}",
        )
    used = sorted((each for each in blend.weights.items() if each[1]), key=lambda each: -each[1])
    yield "", listed([f"{name} {float(weight):.4g}" for name, weight in used])


def sides_of(comparison: Comparison) -> str:
    relation = {Verdict.VIOLATED: ">", Verdict.UNDECIDED: "vs"}.get(comparison.verdict, "<=")
    digits = 12 if comparison.verdict == Verdict.VIOLATED else 6
    return f"{_number(comparison.regret, digits)} {relation} {_number(comparison.bound, digits)}"


def _claims(audit: Audit) -> Iterator[Text]:
    checked = [result for result in audit.claims if result.verdict != Verdict.NOT_APPLICABLE]
    rows: list[tuple[str | Text, ...]] = []
    for result in checked:
        rows.append((result.id, Text(result.verdict, _COLOURS.get(result.verdict, "")), _details(result)))
        rows += [("", "", result.reason)] if result.reason and result.witness else []
        rows += [("", "", f"your comparator: {sides_of(result.comparator)}")] if result.comparator else []
    yield from table_lines(rows, [0, len(Verdict.VIOLATED)])
    if any(result.rescaling and result.rescaling.scale.exact != 1 for result in checked):
        yield Text(
            "  On losses divided by S, a claim is taken at the rate eta S, and multiplied by S.", "dim"
        )
    for line in not_applicable(audit):
        yield Text(printable(f"  not applicable: {line}"), "dim")


def not_applicable(audit: Audit) -> list[str]:
    """The claims that do not apply, grouped by the reason. Those about other algorithms are left out."""
    by_reason = defaultdict(list)
    for result in audit.claims:
        if result.verdict == Verdict.NOT_APPLICABLE and (
            audit.asked_by_name or result.claim.concerns(audit.algorithm)
        ):
            by_reason[result.reason].append(result.id)
    return [f"{', '.join(ids)} ({reason})" for reason, ids in by_reason.items()]


def _details(result: ClaimResult) -> str:
    if result.witness is None:
        return without_witness(result)
    return f"slack {_number(result.slack, 6)}; {sides_of(result.witness)} at {closest_of(result)}"


def without_witness(result: ClaimResult) -> str:
    if isinstance(result.claim, ProofStep) and not result.reason:
        return "no round meets its conditions"
    limited = isinstance(result.claim, Bound) and result.claim.limits
    return (
        result.reason or f"the bound is infinite{', or no comparator meets its conditions' * bool(limited)}"
    )


def closest_of(result: ClaimResult) -> str:
    """The witness, and the losses on which the claim was judged unless they are those given."""
    assert result.witness is not None
    segments, rescaling = result.witness.segments, result.rescaling
    parts = ["your comparator" if segments is None else segments_of(segments)]
    if rescaling:
        losses = "l" if not rescaling.shifted else "shifted l"
        parts.append(
            f"on {losses}" + ("" if rescaling.scale.exact == 1 else f"/{_number(rescaling.scale, 6)}")
        )
    return "; ".join(parts + ["trivial"] * result.trivial)
