"""The options that several commands share, and what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regretlab.reference.errors import InputError
from regretlab.reference.exact import fraction

if TYPE_CHECKING:
    from regretlab.reference.tune import Recipe
    from regretlab.tables import Selection


def option(panel: str, text: str, *names: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **more)


AsJson = Annotated[bool, option("Output", "Print JSON in place of the summary.", "--json")]
Report = Annotated[str | None, option("Output", "Also write a self-contained page.", metavar="FILE.html")]
Certificate = Annotated[
    str | None, option("Output", "Also write a certificate, for recheck.", metavar="FILE.json")
]
Jobs = Annotated[int | None, option("Running", "Processes to use. Default: one a core.", metavar="N", min=1)]
Scheduler = Annotated[
    str | None, option("Running", "Run on the Dask cluster at this address.", metavar="ADDRESS")
]


class Cells(StrEnum):
    LOSSES = "losses"
    PRICES = "prices"
    RELATIVES = "relatives"


@dataclass(frozen=True)
class InputOptions:
    outcome: Annotated[
        str | None, option("Input", "The column of outcomes; the cells are then forecasts.", metavar="COLUMN")
    ] = None
    experts: Annotated[
        str | None, option("Input", "The experts' columns. Default: every column of numbers.", metavar="A,B")
    ] = None
    loss: Annotated[
        str | None,
        option(
            "Input",
            "square (default), absolute, percentage, pinball:0.9, log, brier, or a convex formula in x and y.",
            metavar="NAME",
        ),
    ] = None
    gradient: Annotated[
        bool | None,
        option(
            "Input",
            "The gradient trick. Default: on, except for log, brier and log-wealth.",
            "--gradient/--no-gradient",
        ),
    ] = None
    input: Annotated[
        Cells | None,
        option("Input", "What the cells are, without --outcome. Prices are scored by log-wealth."),
    ] = None
    block: Annotated[
        str | None, option("Input", "Outcomes arrive a block of rows at a time.", metavar="N|day|COLUMN")
    ] = None
    by: Annotated[
        str | None, option("Input", "Treat each series of a long table on its own.", metavar="COLUMN")
    ] = None
    na: Annotated[
        list[str] | None, option("Input", "Another spelling of a missing cell.", metavar="VALUE")
    ] = None

    def __post_init__(self) -> None:
        _require_values(self, "outcome", "experts", "loss", "block", "by")
        portfolio = self.input in (Cells.PRICES, Cells.RELATIVES)
        if self.outcome and self.input:
            raise InputError("--outcome makes the cells forecasts, so --input does not go with it")
        if self.loss == "log-wealth" and not portfolio:
            raise InputError("log-wealth needs --input prices or --input relatives, which cannot be guessed")
        if self.loss and not self.outcome and self.loss != "log-wealth":
            raise InputError(f"--loss {self.loss} needs --outcome COLUMN")
        if self.gradient and not (self.outcome or portfolio):
            raise InputError("--gradient needs forecasts: give --outcome COLUMN")

    @property
    def loss_name(self) -> str | None:
        """None for a table of losses."""
        if self.outcome:
            return self.loss or "square"
        return "log-wealth" if self.input in (Cells.PRICES, Cells.RELATIVES) else None

    @property
    def block_rows(self) -> int | None:
        return int(fraction(self.block)) if self.block and re.fullmatch(r"[+-]?\d+", self.block) else None

    @property
    def block_column(self) -> str | None:
        return self.block if self.block_rows is None and self.block != "day" else None

    def selection(self) -> "Selection":
        import csv

        from regretlab.tables import Selection

        lines = csv.reader((self.experts or "").splitlines(keepends=True))
        experts = tuple(name.strip() for line in lines for name in line)
        keys = tuple(name for name in (self.by, self.block_column) if name)
        return Selection(self.outcome, experts, keys, tuple(self.na or ()))

    def block_keys(self, labels: dict[str, list[str]], keys: dict[str, str]) -> list[str] | None:
        """Each row's block, where a column gives it."""
        from regretlab.tables import days

        if self.block == "day":
            return days(labels)
        return labels[keys[self.block_column]] if self.block_column else None

    def require_unambiguous(
        self, outside_unit_interval: Any, names: Sequence[str], lines: Sequence[int]
    ) -> None:
        if not (self.outcome or self.input) and outside_unit_interval.any():
            row, column = divmod(int(outside_unit_interval.argmax()), len(names))
            raise InputError(
                f"row {lines[row]}, column {names[column]!r} is outside [0, 1], so the cells may not be losses. "
                "If they are forecasts, give --outcome COLUMN; if they are losses, give --input losses"
            )


@dataclass(frozen=True)
class AlgorithmOptions:
    algorithm: Annotated[
        str | None,
        option(
            "Algorithm",
            "fixed-share, hedge, rwm, projected, sparse-share, past-posteriors, time-varying, auto, "
            "or your own rule as FILE.py:NAME.",
            metavar="NAME",
        ),
    ] = None
    eta: Annotated[
        str | None,
        option(
            "Algorithm",
            "The rate: a number or a formula in d and T. For time-varying, also in t, or a list.",
            metavar="X",
        ),
    ] = None
    alpha: Annotated[
        str | None, option("Algorithm", "The share, from 0 to 1; written like --eta.", metavar="X")
    ] = None
    share: Annotated[
        str | None,
        option(
            "Algorithm", "Herbster and Warmuth's share, alpha (d - 1)/d, in place of --alpha.", metavar="X"
        ),
    ] = None
    epsilon: Annotated[str | None, option("Algorithm", "rwm's penalty, between 0 and 1.", metavar="X")] = None
    linear: Annotated[bool, option("Algorithm", "rwm multiplies by 1 - epsilon x loss.", "--linear")] = False
    gamma: Annotated[
        str | None, option("Algorithm", "How fast sparse-share forgets. Default: 0.", metavar="X")
    ] = None
    past: Annotated[
        str | None, option("Algorithm", "How past-posteriors weighs the past.", metavar="uniform|decaying")
    ] = None
    prior: Annotated[
        str | None,
        option("Algorithm", "Weights for the experts, in order or by name.", metavar="1,2|A=1,B=2"),
    ] = None
    param: Annotated[
        list[str] | None, option("Algorithm", "A parameter of your own rule.", metavar="NAME=X")
    ] = None

    def __post_init__(self) -> None:
        _require_values(self, "algorithm")

    @property
    def file(self) -> str | None:
        """The file of a user's own rule."""
        return file_of(self.algorithm)

    def given(self, experts: Sequence[str] | None = None) -> dict[str, Any]:
        """The algorithm's arguments, as text. A prior by name needs the experts."""
        named = {name: getattr(self, name) for name in ("eta", "alpha", "share", "epsilon", "gamma", "past")}
        given: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
        given |= dict(assignment(text, "--param") for text in self.param or ())
        if self.algorithm == "time-varying":
            given = {name: _one_or_list(value) for name, value in given.items()}
        if self.linear:
            given["linear"] = True
        if self.prior is not None:
            given["prior"] = _prior(self.prior, experts or ())
        return given

    def recipe(self, experts: Sequence[str] | None = None, default: str = "fixed-share") -> "Recipe":
        from regretlab.reference.tune import Recipe
        from regretlab.verify import plugins

        return Recipe(plugins.family(self.algorithm or default), self.given(experts))


def _require_values(options: object, *names: str) -> None:
    """An unset shell variable must not quietly choose the default."""
    for name in names:
        if getattr(options, name) == "":
            raise InputError(f"--{name} is empty")


def file_of(reference: str | None) -> str | None:
    """The file in FILE.py:NAME, or None for a built-in name."""
    return (reference or "").rpartition(":")[0] or None


def assignment(text: str, owner: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise InputError(f"{owner} takes NAME=VALUE, not {text!r}")
    return name.strip(), value


def _one_or_list(text: str) -> str | list[str]:
    """Split at the commas that stand outside brackets."""
    parts, depth = [""], 0
    for letter in text.strip().removeprefix("[").removesuffix("]"):
        depth += (letter == "(") - (letter == ")")
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return parts if len(parts) > 1 else parts[0]


def _prior(text: str, experts: Sequence[str]) -> list[str]:
    if "=" not in text:
        return text.split(",")
    masses = dict(assignment(part, "--prior") for part in text.split(","))
    if masses.keys() != set(experts):
        raise InputError(f"--prior must name exactly the experts: {', '.join(experts)}")
    return [masses[name] for name in experts]
