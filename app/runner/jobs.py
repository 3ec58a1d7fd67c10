"""One run of one file, from nothing or from a state."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from regretlab.fast import former_auto
from regretlab.reference.protocol.family import Family
from regretlab.runner import defaults
from regretlab.runner.results import Summary
from regretlab.runner.rows import Columns, Reading, read_rows
from regretlab.runner.runner import Observer, Runner
from regretlab.runner.state import StateFile
from regretlab.tables.sources import Source


@dataclass(frozen=True)
class Finished:
    summary: Summary
    runner: Runner
    # Whether this was the last file again, played from the state before it. There is then nothing to save.
    is_retry: bool


def digest_of(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def run_file(
    file: Source,
    reading: Reading,
    family: Callable[[Sequence[str]], Family],
    observers: Sequence[Observer] = (),
    *,
    state: StateFile | None = None,
    digest: str | None = None,
    keep: int | None = None,
    may_be_retry: bool = True,
) -> Finished:
    """Each observer sees every batch of output rows. `family` is given the experts' names.

    A run that will be saved, or goes on from `state`, needs the file's `digest`.
    """
    batches = read_rows(file, reading, *((state.columns, state.settled) if state else ()))
    first = next(batches)
    columns, notes, is_retry = first.columns, [], False
    if state is None:
        chosen = family(columns.experts)
        algorithm = defaults.causal(
            chosen, len(columns.experts), defaults.opening_range(chosen, first, reading)
        )
        runner = Runner(algorithm, reading, columns, remembers=digest is not None, keep=keep)
        if digest and not columns.identity:
            notes.append("no column labels the rows, so a row that is sent twice will be learned twice")
    else:
        chosen, formerly = family(state.columns.experts), state.content.formerly
        chosen = replace(chosen, template=former_auto.continuing(chosen.template, formerly))
        if state.is_newly_renamed:
            notes.append(
                f"the state was made by the {formerly} of an earlier release, which is now called {chosen.label}. "
                f"It goes on as {chosen.label}, in later runs too. To move to the new auto, "
                "run the past rows again with a new --state file"
            )
        before = (
            state.before() if may_be_retry and columns.identity and state.files[-1:] == [digest] else None
        )
        start, is_retry = before or state, before is not None
        runner = replace(
            _resumed(start, chosen, state, reading, columns), keep=keep, sent_before=digest in start.files
        )
        if is_retry:
            notes.append(
                "this is the last file again, so its output is repeated and nothing is learned twice"
            )
        elif not columns.identity and digest in state.files:
            notes.append(
                "the same file was run before; with no labels to tell a retry by, it is learned again"
            )
    for batch in chain([first], batches):
        played = runner.play(batch)
        for observe in observers:
            observe(played)
    return Finished(
        runner.finish(
            () if state or not chosen.template.has_tuning else tuple(chosen.left_out), tuple(notes)
        ),
        runner,
        is_retry,
    )


def _resumed(
    start: StateFile, family: Family, latest: StateFile, reading: Reading, columns: Columns
) -> Runner:
    """With the experts that are new since `start` joined to every series."""
    algorithm = defaults.resumed(family, len(latest.columns.experts), latest.algorithm)
    known = len(start.columns.experts)
    own = algorithm.given(prior=algorithm.prior[:known]) if algorithm.prior else algorithm
    series, rounds = start.series(own)
    if newcomers := columns.experts[known:]:
        algorithm = own.with_newcomers(len(newcomers))
        for name, each in series.items():
            wider = each.checkpoint.joined_by(newcomers), each.window.with_experts(len(columns.experts))
            series[name] = each._replace(checkpoint=wider[0], window=wider[1])
    return Runner(algorithm, reading, columns, series, remembers=True, rounds=rounds)
