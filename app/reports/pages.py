"""A page: sections of verdicts, text, figures and formulas, in one file that fetches nothing."""

import base64
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
from matplotlib.figure import Figure

from regretlab.reference.claims import Claim
from regretlab.reference.support.wording import printable
from regretlab.reports.canvas import Panel, rendered, styled

# A page stays small by drawing only so many of its sections.
MOST_DRAWN = 4


class Page(str):
    """HTML. A notebook shows it in a frame, which keeps the two apart in style."""

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox srcdoc="{html.escape(self)}" style="width:100%;height:45em;border:0"></iframe>'
        )


@dataclass(frozen=True)
class Line:
    """A row of a table of verdicts. `verdict` sets its colour."""

    subject: str
    verdict: str
    cells: Sequence[str]


@dataclass(frozen=True)
class Section:
    title: str
    headline: str = ""
    # An exit status, which colours the headline.
    status: int | None = None
    header: Sequence[str] = ()
    lines: Sequence[Line] = ()
    text: str = ""
    # The claims that do not apply, and why.
    asides: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    # Tables of labelled facts, by heading.
    facts: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict)


def page_of(title: str, sections: Sequence[Section], claims: Sequence[Claim] = ()) -> Page:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regretlab.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _image, "typeset": _typeset, "printable": printable}
    return Page(environment.get_template("page.html").render(title=title, sections=sections, claims=claims))


def _image(figure: Figure, **options: Any) -> str:
    """As an image, an SVG can neither run nor restyle anything."""
    return f"data:image/svg+xml;base64,{base64.b64encode(rendered(figure, 'svg', **options)).decode()}"


def _typeset(claim: Claim) -> str | None:
    return _typeset_latex(claim.latex())


@cache
def _typeset_latex(latex: str) -> str | None:
    """In outlines, so that it needs no font. None if Matplotlib's TeX lacks something in it."""
    figure = Figure()
    with styled():
        figure.text(0, 0, "$" + latex.replace(r"\frac", r"\dfrac") + "$", size=11, math_fontfamily="cm")
    try:
        return _image(figure, outlines=True, bbox_inches="tight", pad_inches=0.03, transparent=True)
    except ValueError:
        return None
