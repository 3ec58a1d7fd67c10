"""Results go to standard output; progress and messages to standard error."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from rich.console import Console

from regretlab.reference.errors import InputError
from regretlab.reference.support import progress
from regretlab.reference.support.files import descriptor_of
from regretlab.reference.support.wording import printable

_PATIENCE_SECONDS = 0.5


def complain(message: str) -> None:
    """A message that nobody can read must not change the exit status."""
    with suppress(OSError):
        print(f"regretlab: {printable(message)}", file=sys.stderr)


@contextmanager
def standard_output() -> Iterator[None]:
    """Around anything that writes a result."""
    yield
    sys.stdout.flush()


@contextmanager
def dependable_streams() -> Iterator[None]:
    """Python has no stream for a closed descriptor, and changes the exit status if its last flush fails."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    streams = sys.stdout, sys.stderr
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(renderable: Any) -> None:
    """Print something of rich's. Text is never read as markup."""
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    with console.capture() as captured:
        console.print(renderable, soft_wrap=hasattr(renderable, "plain") or isinstance(renderable, str))
    with standard_output():
        sys.stdout.write(captured.get().encode(console.encoding, "backslashreplace").decode(console.encoding))


def show_json(value: Any) -> None:
    with standard_output():
        print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def then(show_result: Callable[[], None], *files: str | Path | None) -> Iterator[None]:
    """Around the writing of these files. A closed pipe then costs no file, and a full disk no result.

    If one of the files is standard output, the result goes to standard error.
    """
    is_taken = any(descriptor_of(file) == 1 for file in files if file)

    def show_beside() -> None:
        with redirect_stdout(sys.stderr if is_taken else sys.stdout):
            show_result()

    try:
        yield
    except Exception:
        with suppress(OSError):
            show_beside()
        raise
    show_beside()


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, and only once the work has proved long."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, began = bar.add_task(""), time.monotonic()

    def update(stage: str, done: int, total: int) -> None:
        bar.update(task, description=stage, completed=done, total=total)
        if time.monotonic() - began > _PATIENCE_SECONDS:
            bar.start()

    try:
        with progress.listening(update):
            yield
    finally:
        if bar.live.is_started:
            bar.stop()


def require_separate(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Before any work: no output may be an input or another output, or lie in a missing folder."""
    taken = [Path(path) for path in inputs if path]
    for output in (Path(path) for path in outputs if path is not None):
        for other in taken:
            if output.resolve() == other.resolve() or (
                output.exists() and other.exists() and output.samefile(other)
            ):
                raise InputError(
                    f"{output} would overwrite {other}, which this command also uses; choose another name"
                )
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(f"{output}: {'is a folder' if output.is_dir() else 'its folder does not exist'}")
        taken.append(output)
