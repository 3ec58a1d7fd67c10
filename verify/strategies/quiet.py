"""Hypothesis as a library: no folder left behind, and draws that depend on the seed alone."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import TypeVar
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.internal.conjecture import providers
from hypothesis.strategies import SearchStrategy

Drawn = TypeVar("Drawn")
_ONE_SEARCH_AT_A_TIME = threading.RLock()  # quieting is process-wide, and a Dask worker has several threads


class Enough(BaseException):
    """Raised by a visitor to end a search early. Hypothesis would take an `Exception` for a failure."""


@contextmanager
def quiet_hypothesis() -> Iterator[None]:
    """Keep Hypothesis from writing .hypothesis/ to the working directory, which `database=None` does not."""
    before = vars(configuration).get("__hypothesis_home_directory")
    with TemporaryDirectory(prefix="regretlab-") as folder, ExitStack() as stack:
        configuration.set_hypothesis_home_dir(folder)
        stack.callback(configuration.set_hypothesis_home_dir, before)
        # Hypothesis also draws constants from whatever modules are imported, which differs between processes.
        if hasattr(providers, "_get_local_constants"):
            none = type(providers._local_constants)()
            stack.enter_context(mock.patch.object(providers, "_get_local_constants", return_value=none))
            providers.CONSTANTS_CACHE.cache.clear()
        yield


def explore(strategy: SearchStrategy[Drawn], visit: Callable[[Drawn], None], cases: int, seed: str) -> None:
    """Show `visit` this many draws, whatever profile the host has loaded. It may steer with `target()`."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=cases,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.target),
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def search(drawn: Drawn) -> None:
        visit(drawn)

    with _ONE_SEARCH_AT_A_TIME, quiet_hypothesis(), suppress(Enough):
        search()


def sample(strategy: SearchStrategy[Drawn], cases: int, seed: str) -> list[Drawn]:
    """Draws without the first, which is always the simplest possible."""
    drawn: list[Drawn] = []
    explore(strategy, drawn.append, cases + 1, seed)
    return drawn[1:] or drawn
