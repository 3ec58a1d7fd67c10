"""Hypothesis as a library: no folder left behind, and draws that depend on the seed alone."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from unittest import mock

from hypothesis import configuration
from hypothesis.internal.conjecture import providers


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
            stack.enter_context(mock.patch.object(providers, "_get_local_constants", lambda: none))
            providers.CONSTANTS_CACHE.cache.clear()
        yield
