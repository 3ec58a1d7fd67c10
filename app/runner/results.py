"""What a run gives: its rows as they stream, and a summary at the end."""

from dataclasses import asdict, dataclass
from typing import Any

from regretlab.reference.problems.shapes import Array
from regretlab.reference.protocol.algorithm import Algorithm

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Played:
    """Consecutive rows of the output. NaN marks no prediction, or no loss."""

    experts: tuple[str, ...]
    labels: dict[str, Array]
    series: Array | None
    lines: Array
    # In seconds from 1970, if the rows have dates.
    times: Array | None
    cells: Array
    # Both None for a table of losses or prices.
    outcomes: Array | None
    predictions: Array | None
    weights: Array
    losses: Array


@dataclass(frozen=True)
class ExpertLoss:
    """Over the scored rows in which the expert was awake. None where it is not finite, or there is no row."""

    rows: int
    loss: float | None
    mean_loss: float | None


@dataclass(frozen=True)
class Coverage:
    """The scored rows whose outcome is at most the combined forecast."""

    level: float
    share: float
    rows: int
    covered: int


@dataclass(frozen=True)
class Score:
    """Mean losses over the scored rows. The best expert's is over the rows in which it was awake."""

    scored_rows: int
    mean_loss: float | None
    average_mean_loss: float | None
    best_expert: str | None
    best_expert_mean_loss: float | None
    best_expert_rows: int
    expert_losses: dict[str, ExpertLoss]
    # Only under a pinball loss.
    coverage: Coverage | None = None


@dataclass(frozen=True)
class WildCell:
    row: int
    column: str
    value: float


@dataclass(frozen=True)
class Skipped:
    """Rows of one kind of `Arrival`, and the first few of them."""

    count: int
    rows: list[int]


@dataclass(frozen=True)
class Summary:
    """Of this file's rows alone, apart from `rounds`, which counts those in the state too."""

    algorithm: Algorithm
    defaults: tuple[str, ...]
    experts: tuple[str, ...]
    loss: str | None
    gradient: bool
    timing: str
    rows: int
    rounds: int
    pending_rows: int
    empty_rows: int
    sleeping_cells: int
    score: Score
    series: dict[str, Score]
    wild_count: int
    wild_cells: list[WildCell]
    repeats: dict[str, Skipped]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self) | {"algorithm": self.algorithm.to_json()}
        return {"format": FORMAT, **fields.pop("score"), **fields}
