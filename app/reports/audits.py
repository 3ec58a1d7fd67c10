"""The pages of audits and of a search for a counterexample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from regretlab.reference.claims import Verdict
from regretlab.reference.support.exit_status import NOTHING_WRONG, SOMETHING_WRONG, UNDECIDED
from regretlab.reference.support.wording import count
from regretlab.reports import charts
from regretlab.reports.audit_figures import audit_panels, averaged, is_on_regret
from regretlab.reports.bins import Bins
from regretlab.reports.canvas import Drawing, Panel, panels
from regretlab.reports.pages import MOST_DRAWN, Line, Page, Section, page_of
from regretlab.verify.audits.results import Audit
from regretlab.verify.audits.summary import (
    EXPERTS_HEADING,
    closest_of,
    expert_rows,
    headline,
    not_applicable,
    regret_rows,
    setting_rows,
    sides_of,
    title_of,
    without_witness,
)
from regretlab.verify.search.outcome import Counterexample, Falsification

# A title and a result.
Audited = tuple[str, Audit]

_WORST_FIRST = {SOMETHING_WRONG: Verdict.VIOLATED, UNDECIDED: Verdict.UNDECIDED, NOTHING_WRONG: Verdict.HOLDS}
_MOST_LISTED = 1000


def audit_page(audits: Sequence[Audited]) -> Page:
    """Of several audits, those with a fault come first, and only the first few are shown in full."""
    ranked = sorted(audits, key=lambda each: list(_WORST_FIRST).index(each[1].exit_status))
    shown = ranked[:MOST_DRAWN]
    sections = [_section(*each) for each in shown]
    results = (result for _, audit in shown for result in audit.claims)
    claims = {result.id: result.claim for result in results if result.verdict != Verdict.NOT_APPLICABLE}
    if len(audits) == 1:
        title, sections = sections[0].title, [replace(sections[0], title="")]
    else:
        title, sections = count(len(audits), "audit"), [_overview(ranked), *sections]
    return page_of(title, sections, list(claims.values()))


def _overview(ranked: Sequence[Audited]) -> Section:
    statuses = [audit.exit_status for _, audit in ranked]
    tally = [f"{word} in {statuses.count(key):,}" for key, word in _WORST_FIRST.items() if key in statuses]
    lines = [
        Line(title, _WORST_FIRST[audit.exit_status], [headline(audit)])
        for title, audit in ranked[:_MOST_LISTED]
    ]
    text = f"The first {MOST_DRAWN} follow in full; --json has all." * (len(ranked) > MOST_DRAWN)
    return Section("", f"Verdicts: {', '.join(tally)}.", statuses[0], ("input", "verdict", ""), lines, text)


def _section(title: str, audit: Audit) -> Section:
    return Section(
        f"{title}: {title_of(audit)}" if title else title_of(audit),
        headline(audit),
        audit.exit_status,
        ("claim", "verdict", "slack", "left and right side", "closest at"),
        list(_verdicts(audit)),
        asides=not_applicable(audit),
        panels=list(audit_panels(audit).values()),
        facts={
            "Setting": list(setting_rows(audit)),
            EXPERTS_HEADING: list(expert_rows(audit)),
            "Regret": list(regret_rows(audit)),
        },
    )


def _verdicts(audit: Audit) -> Iterator[Line]:
    for result in audit.claims:
        if result.verdict == Verdict.NOT_APPLICABLE:
            continue
        slack, witness = (
            result.slack.shown(6) if result.slack else "" if result.reason else "infinite",
            result.witness,
        )
        if witness is None:
            yield Line(result.id, result.verdict, [slack, "", without_witness(result)])
        else:
            remarks = ", as no weights could exceed it" * result.trivial + (
                f"; {result.reason}" if result.reason else ""
            )
            yield Line(
                result.id, result.verdict, [slack, sides_of(witness), f"{closest_of(result)}{remarks}"]
            )
        if (own := result.comparator) and (witness is None or witness.segments is not None):
            slack = own.slack.shown(6) if own.slack else "infinite"
            yield Line("", own.verdict, [slack, sides_of(own), "the given comparator"])


def falsify_page(result: Falsification) -> Page:
    verdict = {
        SOMETHING_WRONG: "Refuted: the counterexample is certified in ball arithmetic.",
        NOTHING_WRONG: f"Not refuted in {count(result.cases, 'case')}, which is no proof.",
        UNDECIDED: "Undecided: a case that fails in floats could not be certified."
        if result.unconfirmed
        else "Unchecked: no case met the conditions with a finite bound.",
    }[result.exit_status]
    drawn = counterexample_panels(result.counterexample) if result.counterexample else {}
    # A search that finds nothing has not earned the colour of a certified verdict.
    section = Section("", verdict, result.exit_status or None, text=str(result), panels=list(drawn.values()))
    return page_of(f"Search for a counterexample to {result.claim.id}", [section], [result.claim])


def counterexample_panels(found: Counterexample) -> dict[str, Panel]:
    assert found.audit is not None
    quantity = "forecast" if found.claim.exp_concave else "loss"

    def cells() -> Drawing:
        bins = Bins.of(found.losses.floats())
        return charts.table(bins, found.losses.names, quantity), f"Each expert's {quantity}.{averaged(bins)}"

    names = ["weights"]
    if is_on_regret(found.audit.claims[0]):
        names.append("comparator" if found.witness.segments is None else "tightest")
    drawn = audit_panels(found.audit, names)
    return {"losses": panels({"The counterexample": cells})[0], **drawn}
