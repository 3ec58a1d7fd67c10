"""The file that carries a run from one day to the next. docs/file-formats.md describes it."""

import base64
import json
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from regretlab.fast.saving import require_sealed, sealed
from regretlab.fast.streaming import Forecaster
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.dates import ORDERS
from regretlab.reference.errors import InputError
from regretlab.reference.files import clear_drafts, copy_access, replacing
from regretlab.reference.shapes import Array
from regretlab.runner import format_1
from regretlab.runner.rows import Columns
from regretlab.runner.running import Runner, Series
from regretlab.runner.series import Checkpoint
from regretlab.runner.window import Window

KIND, FORMAT = "regretlab-run", 2
LOCK_SECONDS = 10.0
_FILES_REMEMBERED = 32
_SETTLED = ("orders", "dated", "clocks")


def companions(path: str | Path) -> tuple[Path, Path]:
    """The previous state and the lock. They lie beside the real file, so that a link shares them."""
    real = Path(path).resolve()
    return real.with_name(f"{real.name}.previous"), real.with_name(f"{real.name}.lock")


@contextmanager
def locked(path: str | Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, so a killed job blocks no other."""
    lock = FileLock(companions(path)[1], timeout=LOCK_SECONDS)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path} is locked: another job is using it; try again when that has ended"
        ) from None
    try:
        with suppress(OSError):  # a lock that root made must not shut out the state's owner
            copy_access(Path(path), companions(path)[1], adding=stat.S_IRUSR | stat.S_IWUSR)
        for written in (Path(path).resolve(), companions(path)[0]):
            clear_drafts(written)
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class State:
    path: Path
    # As it stands in the file, and in today's format.
    stored: dict[str, Any]
    content: dict[str, Any]
    options: dict[str, Any]
    algorithm: dict[str, Any]
    columns: Columns
    # What earlier files settled of `Timing`.
    settled: dict[str, tuple[str, ...]]
    # Digests of the latest input files, oldest first.
    files: list[str]

    @classmethod
    def load(cls, path: str | Path) -> "State | None":
        """None if there is no such file yet."""
        path = Path(path)
        if not path.exists():
            return None
        with _reading(path):
            stored = json.loads(path.read_bytes())
            require_sealed(stored, KIND, FORMAT)
            saved = format_1.migrated(stored) if stored["format"] == 1 else stored
            columns = Columns(**{part: tuple(map(str, names)) for part, names in saved["columns"].items()})
            algorithm = {**saved["algorithm"], "name": str(saved["algorithm"]["name"])}
            settled = {
                name: tuple(map(str, each)) for name, each in saved["timing"].items() if name in _SETTLED
            }
            if not set(settled.get("orders", ORDERS)) <= set(ORDERS) or not set(
                settled.get("dated", ())
            ) <= set(columns.identity):
                raise ValueError("timing")
            return cls(
                path, stored, saved, dict(saved["options"]), algorithm, columns, settled, list(saved["files"])
            )

    def series(self, algorithm: Algorithm) -> tuple[dict[str, Series], dict[str, int]]:
        """And the rounds that each has learned from."""
        with _reading(self.path):
            saved = self.content["series"]
            series = {name: _series(each, algorithm) for name, each in saved.items()}
            return series, {
                name: int(saved[name].get("rounds", each.checkpoint.forecaster.rounds))
                for name, each in series.items()
            }

    def before(self) -> "State | None":
        """As it was before the last file, or None if that state is no longer at hand."""
        if self.content.get("previous") is None:
            return replace(self, content={**self.content, "series": {}}, files=[])
        try:
            before = State.load(companions(self.path)[0])
        except InputError:
            return None
        return before if before and before.stored["checksum"] == self.content["previous"] else None


def save(path: str | Path, runner: Runner, options: dict[str, Any], digest: str, old: State | None) -> None:
    content = {
        "kind": KIND,
        "format": FORMAT,
        "options": options,
        "algorithm": runner.algorithm.to_json(),
        "columns": asdict(runner.columns),
        "timing": {name: getattr(runner.timing, name) for name in _SETTLED},
        "series": {name: _series_json(series, runner.rounds[name]) for name, series in runner.series.items()},
    }
    content = json.loads(json.dumps(content))
    if old and all(old.stored.get(name) == value for name, value in content.items()):
        return  # a file with nothing new must not push out the previous state
    content["files"] = [*(old.files if old else []), digest][-_FILES_REMEMBERED:]
    content["previous"] = old.stored["checksum"] if old else None
    if old:
        _write(companions(path)[0], old.stored, like=path)
    _write(path, sealed(content))


def _write(path: str | Path, content: dict[str, Any], like: str | Path | None = None) -> None:
    with replacing(path, like) as stream:
        stream.write(json.dumps(content, allow_nan=False).encode() + b"\n")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    previous = companions(path)[0]
    way_back = f"; the state before it is {previous}" if previous.exists() else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}{way_back}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = "it is not JSON" if isinstance(error, json.JSONDecodeError | UnicodeError) else repr(error)
        raise InputError(f"{path}: the state is damaged: {cause}{way_back}") from None


def _series_json(series: Series, rounds: int) -> dict[str, Any]:
    checkpoint, window, fingerprints = series
    return {
        "forecaster": checkpoint.forecaster.to_json(),
        "rows": checkpoint.rows,
        "block_key": checkpoint.block_key,
        "prices": None if checkpoint.prices is None else list(map(repr, checkpoint.prices.tolist())),
        "lagging": _packed(checkpoint.lagging),
        "rounds": rounds,
        "window": {
            "labels": {name: cells.tolist() for name, cells in window.labels.items()},
            "numbers": _packed(window.numbers),
            "landmarks": window.landmarks,
        },
        "fingerprints": fingerprints and asdict(fingerprints),
    }


def _series(saved: dict[str, Any], algorithm: Algorithm) -> Series:
    # Parsing the parameters for every series is slow, but needed if SymPy now prints them another way.
    usable = algorithm.runs_users_code or algorithm.to_json() == saved["forecaster"]["algorithm"]
    forecaster = Forecaster.from_json(saved["forecaster"], algorithm if usable else None)
    experts, key = len(forecaster.experts), saved["block_key"]
    prices = None if saved["prices"] is None else np.array(saved["prices"], float).reshape(experts)
    kept = saved["window"] or {"labels": {}, "numbers": "", "landmarks": 0}
    numbers = _unpacked(kept["numbers"], experts + 1)
    labels = {
        name: np.array([*map(str, cells)], object).reshape(len(numbers))
        for name, cells in kept["labels"].items()
    }
    return Series(
        Checkpoint(forecaster, _unpacked(saved["lagging"], experts), int(saved["rows"]), key, prices),
        Window(labels, numbers, min(int(kept["landmarks"]), len(numbers))),
        saved["fingerprints"] and format_1.Fingerprints(**saved["fingerprints"]),
    )


def _packed(numbers: Array) -> str:
    return base64.b64encode(np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes()).decode()


def _unpacked(text: str, columns: int) -> Array:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f8").reshape(-1, columns)
