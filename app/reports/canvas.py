"""Figures that need no pyplot, and that leave the host program's settings and backend alone."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from regretlab.reference.errors import InputError
from regretlab.reference.problems.shapes import Array
from regretlab.reference.support.wording import printable

# Okabe and Ito's colours, and one of Tol's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288")
BLUE, RED, GREY, INK = COLOURS[0], COLOURS[5], "#c4c8cc", "#1f2328"
_LONGEST_NAME = 24
# Matplotlib takes differences and multiples of an axis's ends.
_LARGEST_DRAWN = 1e300
_TOO_LARGE = "its numbers are too large for floats"
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "regretlab",
}


class NotDrawnError(Exception):
    """Why a figure is left out."""


class Chart(Figure):
    """A figure that a notebook shows even though pyplot was never imported."""

    def __init__(self, height: float = 3.0) -> None:
        super().__init__(figsize=(8.6, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


@dataclass(frozen=True)
class Panel:
    """A figure with its caption, or no figure and the reason."""

    title: str
    figure: Figure | None
    caption: str


Drawing = tuple[Figure, str]


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(), np.errstate(all="ignore"):
        # A page's text is set by the browser, which has more scripts than Matplotlib's font.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def panels(drawers: Mapping[str, Callable[[], Drawing]]) -> list[Panel]:
    """By title. What floats cannot draw never costs the reader the verdicts."""
    found = []
    for title, draw in drawers.items():
        try:
            with styled():
                found.append(Panel(title, *draw()))
        except (NotDrawnError, InputError) as reason:
            cause = str(reason).partition("\n")[0].rstrip(".")
            found.append(Panel(title, None, f"Not drawn: {cause}."))
        except OverflowError:
            found.append(Panel(title, None, f"Not drawn: {_TOO_LARGE}."))
    return found


def rendered(figure: Figure, kind: str, outlines: bool = False, **options: Any) -> bytes:
    """With `outlines`, an SVG holds the shapes of its letters and so needs no font."""
    stream = io.BytesIO()
    with styled(), matplotlib.rc_context({"svg.fonttype": "path" if outlines else "none"}):
        undated = {"Date": None, "Creator": None} if kind == "svg" else None
        figure.savefig(stream, format=kind, dpi=144, metadata=undated, **options)
    return stream.getvalue()


def literal(name: str, longest: int = _LONGEST_NAME) -> str:
    """A user's text as a label: short, and never read as mathematics."""
    name = printable(name)
    half = longest // 2
    return (name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}").replace("$", r"\$")


def require_drawable(*arrays: Array) -> None:
    if any((abs(values) > _LARGEST_DRAWN).any() for values in arrays):
        raise NotDrawnError(_TOO_LARGE)
