"""One run of one file, from nothing or from a state."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from regretlab.reference.errors import InputError
from regretlab.reference.tune import Recipe
from regretlab.runner import choosing
from regretlab.runner.results import Summary
from regretlab.runner.rows import Reading, read_rows
from regretlab.runner.running import Observer, Runner
from regretlab.runner.state import State


@dataclass(frozen=True)
class Finished:
    summary: Summary
    runner: Runner
    # Whether this was the last file again, played from the state before it. There is then nothing to save.
    is_retry: bool


@contextmanager
def rereadable(file: str | Path) -> Iterator[tuple[Path, str]]:
    """A path that can be read twice, even for a pipe, and a digest of its content."""
    with ExitStack() as stack:
        path = Path(file)
        if str(file) == "-" or not path.is_file():
            with nullcontext(sys.stdin.buffer) if str(file) == "-" else path.open("rb") as source:
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
                with path.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        yield path, digest


def run_file(
    file: str | Path,
    reading: Reading,
    recipe: Callable[[Sequence[str]], Recipe],
    observers: Sequence[Observer] = (),
    *,
    state: State | None = None,
    digest: str | None = None,
    identity: Sequence[str] | None = None,
) -> Finished:
    """Each observer sees every batch of output rows. `recipe` is given the experts' names.

    A run that will be saved, or goes on from `state`, takes `file` and `digest` from `rereadable`.
    """
    batches = read_rows(file, reading, state.columns if state else None, identity)
    first = next(batches)
    columns, chosen = first.columns, recipe(first.columns.experts)
    if state is None:
        algorithm = choosing.causal(
            chosen, len(columns.experts), choosing.opening_range(chosen, first, reading)
        )
        runner, is_retry = Runner(algorithm, reading, columns, remembers=digest is not None), False
    else:
        if identity is not None and _folded(identity) != _folded(columns.identity):
            raise InputError(f"the state has --label {','.join(columns.identity) or 'none'}; leave it out")
        runner, is_retry = _resume(file, reading, chosen, state, digest)
    for batch in chain([first], batches):
        played = runner.play(batch)
        for observe in observers:
            observe(played)
    notes = first.notes
    if is_retry:
        notes += ("this is the last file again, so its output is repeated and nothing is learned twice",)
    elif digest and not columns.identity and state is None:
        notes += ("no column labels the rows, so a row that is sent twice will be learned twice",)
    elif state and not columns.identity and digest in state.files:
        notes += ("the same file was run before; with no labels to tell a retry by, it is learned again",)
    return Finished(runner.finish(() if state else chosen.left_out, notes), runner, is_retry)


def _resume(
    file: str | Path, reading: Reading, recipe: Recipe, state: State, digest: str | None
) -> tuple[Runner, bool]:
    """The runner, and whether it has gone back to before the last file so as to play that again."""
    columns = state.columns
    algorithm = choosing.resumed(recipe, len(columns.experts), state.algorithm)
    before = state.series_before(algorithm) if columns.identity and state.files[-1:] == [digest] else None
    series, files = (state.series(algorithm), state.files) if before is None else (before, state.files[:-1])
    runner = Runner(algorithm, reading, columns, series, remembers=True)
    if columns.identity:
        runner.survey(read_rows(file, reading, columns), sent_before=digest in files)
    return runner, before is not None


def _folded(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]
