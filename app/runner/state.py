"""The file that carries a run from one day to the next. docs/file-formats.md describes it."""

import base64
import json
import stat
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from regretlab.fast.saving import require_sealed, sealed
from regretlab.fast.streaming import Forecaster
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.errors import InputError
from regretlab.reference.files import clear_drafts, copy_access, replacing
from regretlab.runner.repeats import REMEMBERED, Mark
from regretlab.runner.rows import Columns
from regretlab.runner.running import Runner
from regretlab.runner.series import Series

KIND, FORMAT = "regretlab-run", 1
LOCK_SECONDS = 10.0
_FILES_REMEMBERED = 32
_MARK = struct.Struct("<QdII")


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
    content: dict[str, Any]
    options: dict[str, Any]
    algorithm: dict[str, Any]
    columns: Columns
    # Digests of the latest input files, oldest first.
    files: list[str]

    @classmethod
    def load(cls, path: str | Path) -> "State | None":
        """None if there is no such file yet."""
        path = Path(path)
        if not path.exists():
            return None
        with _reading(path):
            saved = json.loads(path.read_bytes())
            require_sealed(saved, KIND, FORMAT)
            columns = Columns(**{part: tuple(map(str, names)) for part, names in saved["columns"].items()})
            algorithm = {**saved["algorithm"], "name": str(saved["algorithm"]["name"])}
            return cls(path, saved, dict(saved["options"]), algorithm, columns, list(saved["files"]))

    def series(self, algorithm: Algorithm) -> dict[str, Series]:
        with _reading(self.path):
            return {name: _series(saved, algorithm) for name, saved in self.content["series"].items()}

    def series_before(self, algorithm: Algorithm) -> dict[str, Series] | None:
        """As they were before the last file, or None if that state is no longer at hand."""
        if self.content.get("previous") is None:
            return {}
        try:
            before = State.load(companions(self.path)[0])
            kept = before is not None and before.content["checksum"] == self.content["previous"]
            return before.series(algorithm) if before and kept else None
        except InputError:
            return None


def save(path: str | Path, runner: Runner, options: dict[str, Any], digest: str, old: State | None) -> None:
    content = {
        "kind": KIND,
        "format": FORMAT,
        "options": options,
        "algorithm": runner.algorithm.to_json(),
        "columns": asdict(runner.columns),
        "series": {name: _series_json(series) for name, series in runner.series.items()},
    }
    content = json.loads(json.dumps(content))
    if old and all(old.content[name] == value for name, value in content.items()):
        return  # a file with nothing new must not push out the previous state
    content["files"] = [*(old.files if old else []), digest][-_FILES_REMEMBERED:]
    content["previous"] = old.content["checksum"] if old else None
    if old:
        _write(companions(path)[0], old.content, like=path)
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
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, struct.error) as error:
        cause = "it is not JSON" if isinstance(error, json.JSONDecodeError | UnicodeError) else repr(error)
        raise InputError(f"{path}: the state is damaged: {cause}{way_back}") from None


def _series_json(series: Series) -> dict[str, Any]:
    return {
        "forecaster": series.forecaster.to_json(),
        "settled": series.settled,
        "unsettled": series.unsettled,
        "block_key": series.block_key,
        "left_block": series.left_block,
        "prices": None if series.prices is None else list(map(repr, series.prices.tolist())),
        "spreads": list(map(repr, series.spreads)),
        "recent": _packed(series.recent, REMEMBERED),
        "waiting": _packed(series.waiting, 0),
    }


def _series(saved: dict[str, Any], algorithm: Algorithm) -> Series:
    # Parsing the parameters for every series is slow, but needed if SymPy now prints them another way.
    usable = (
        isinstance(algorithm, GeneralizedShare) or algorithm.to_json() == saved["forecaster"]["algorithm"]
    )
    forecaster = Forecaster.from_json(saved["forecaster"], algorithm if usable else None)
    prices = saved["prices"]
    return Series(
        forecaster,
        int(saved["settled"]),
        int(saved["unsettled"]),
        saved["block_key"],
        bool(saved["left_block"]),
        None if prices is None else np.array(prices, float).reshape(len(forecaster.experts)),
        _unpacked(saved["recent"]),
        _unpacked(saved["waiting"]),
        list(map(float, saved["spreads"])),
    )


def _packed(marks: Sequence[Mark], room: int) -> str:
    """Padded with zeros, so that the first day's state shows how large it will be."""
    packed = b"".join(_MARK.pack(*mark) for mark in marks)
    return base64.b64encode(packed.ljust(room * _MARK.size, b"\0")).decode()


def _unpacked(text: str) -> list[Mark]:
    marks = map(Mark._make, _MARK.iter_unpack(base64.b64decode(text, validate=True)))
    return [mark for mark in marks if mark.cells]
