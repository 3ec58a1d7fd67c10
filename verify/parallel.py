"""Independent jobs on every core, or on a Dask cluster, with the results of one process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TypeVar

from regretlab.reference.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")
_CONNECTION_SECONDS = 10


def spread(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """The results in the jobs' order. `workers` defaults to the number of cores; 1 stays in this process."""
    if workers is not None and workers < 1:
        raise InputError(f"the number of jobs must be at least 1, not {workers}")
    if scheduler is None and (workers == 1 or len(jobs) < 2):
        yield from map(work, jobs)
        return
    with ExitStack() as stack:
        if scheduler is not None:
            try:
                import distributed
            except ImportError:
                raise InputError("a Dask scheduler needs the extra: pip install '.[cluster]'") from None
            try:
                client = distributed.Client(scheduler, timeout=_CONNECTION_SECONDS)  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
            for future in stack.enter_context(client).map(work, jobs, pure=False):
                yield future.result()
            return
        import joblib

        pool = joblib.Parallel(min(workers or joblib.cpu_count(), len(jobs)), return_as="generator")
        yield from pool(joblib.delayed(work)(job) for job in jobs)
