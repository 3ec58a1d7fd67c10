"""Figures and pages from Python. Each call takes the losses and the keywords that `verify.audit` got."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from regretlab.reference.errors import InputError
from regretlab.reference.files import replacing
from regretlab.reference.losses import LINEAR
from regretlab.reference.problem import Problem
from regretlab.reports.audit_figures import audit_panels
from regretlab.reports.audits import audit_page, counterexample_panels, falsify_page
from regretlab.reports.canvas import Panel
from regretlab.reports.pages import Page
from regretlab.verify.auditing import posed
from regretlab.verify.results import Audit
from regretlab.verify.search.outcome import Falsification


class Figures(dict[str, Figure]):
    """Matplotlib figures by name. Asking for one that was left out says why it was."""

    def __init__(self, panels: Mapping[str, Panel]) -> None:
        super().__init__({name: panel.figure for name, panel in panels.items() if panel.figure})
        self.captions = {name: panel.caption.strip() for name, panel in panels.items()}

    def __missing__(self, name: str) -> Figure:
        raise KeyError(self.captions.get(name, f"{name!r} is not among the figures: {', '.join(self)}"))


def figures(result: Audit | Falsification, losses: Any = None, **arguments: Any) -> Figures:
    """The figures of the result's page. A search's result needs no losses."""
    if isinstance(result, Falsification):
        return Figures(counterexample_panels(result.counterexample) if result.counterexample else {})
    return Figures(audit_panels(result, *_posed(result, losses, arguments)))


def page(result: Audit | Falsification, losses: Any = None, **arguments: Any) -> Page:
    """The page as text, which a notebook displays."""
    if isinstance(result, Falsification):
        return falsify_page(result)
    return audit_page([("", result, *_posed(result, losses, arguments))])


def save(result: Audit | Falsification, losses: Any, path: str | Path, **arguments: Any) -> None:
    """Write the page. For a search's result, `losses` is None."""
    text = page(result, losses, **arguments)
    with replacing(path) as stream:
        stream.write(text.encode())


def _posed(audit: Audit, losses: Any, arguments: Mapping[str, Any]) -> tuple[Problem, dict[str, Any]]:
    if not isinstance(audit, Audit) or losses is None:
        raise InputError("give the result of verify.audit with its losses, or the result of verify.falsify")
    problem, matched = posed(losses, {**arguments, "digits": audit.digits})
    scored, setting = problem.scored, audit.setting
    given = (
        scored.rounds,
        scored.cells.names,
        None if scored.loss == LINEAR else scored.loss.name,
        scored.gradient,
    )
    if given != (audit.rounds, audit.experts, setting.loss, setting.gradient):
        raise InputError(
            "this is not what was audited; give the same losses, and the same outcomes, loss, gradient and blocks"
        )
    return problem, matched
