"""Figures and pages from Python. A result holds all that they show."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from regretlab.reference.errors import InputError
from regretlab.reference.support.files import replacing
from regretlab.reports.audit_figures import audit_panels
from regretlab.reports.audits import audit_page, counterexample_panels, falsify_page
from regretlab.reports.canvas import Panel
from regretlab.reports.pages import Page
from regretlab.verify.audits.results import Audit
from regretlab.verify.search.outcome import Falsification


class Figures(dict[str, Figure]):
    """Matplotlib figures by name. Asking for one that was left out says why it was."""

    def __init__(self, panels: Mapping[str, Panel]) -> None:
        super().__init__({name: panel.figure for name, panel in panels.items() if panel.figure})
        self.captions = {name: panel.caption.strip() for name, panel in panels.items()}

    def __missing__(self, name: str) -> Figure:
        raise KeyError(self.captions.get(name, f"{name!r} is not among the figures: {', '.join(self)}"))


def figures(result: Audit | Falsification, losses: Any = None, **arguments: Any) -> Figures:
    """The figures of the result's page. Here and below, the audit's own arguments may be passed, but are not used."""
    result = _checked(result)
    if isinstance(result, Audit):
        return Figures(audit_panels(result))
    return Figures(counterexample_panels(result.counterexample) if result.counterexample else {})


def page(result: Audit | Falsification, losses: Any = None, **arguments: Any) -> Page:
    """The page as text, which a notebook displays."""
    result = _checked(result)
    return falsify_page(result) if isinstance(result, Falsification) else audit_page([("", result)])


def save(
    result: Audit | Falsification, *losses_and_path: Any, path: str | Path | None = None, **arguments: Any
) -> None:
    """Write the page, as in `save(result, "page.html")`."""
    path = path or (losses_and_path[-1] if losses_and_path else None)
    if not isinstance(path, str | PathLike):
        raise InputError("save needs the path of the page, as in save(result, 'page.html')")
    text = page(result)
    with replacing(path) as stream:
        stream.write(text.encode())


def _checked(result: Any) -> Audit | Falsification:
    if not isinstance(result, Audit | Falsification):
        raise InputError("give the result of verify.audit, or the result of verify.falsify")
    return result
