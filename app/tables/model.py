"""What a caller asks of a file, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass

from regretlab.reference.shapes import Array
from regretlab.reference.table import Table


@dataclass(frozen=True)
class Selection:
    """The options --outcome, --experts, --by and --block COLUMN (the keys), and --na."""

    outcome: str | None = None
    experts: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    # The roles that an earlier file settled. With them, any expert and the outcome may be absent.
    known_experts: tuple[str, ...] = ()
    known_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """A whole file, exactly."""

    cells: Table
    outcome: Table | None
    labels: dict[str, list[str]]  # every other column, in file order
    keys: dict[str, str]  # each requested key -> the file's own name of that column
    lines: Sequence[int]  # where each row stands in the file, for messages
    notes: tuple[str, ...]  # the decisions that a user should see


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of a file in float64, with NaN where a cell is missing."""

    cells: Array
    names: tuple[str, ...]
    outcome: Array | None
    labels: dict[str, list[str]]
    keys: dict[str, str]
    lines: Sequence[int]
    notes: tuple[str, ...]
