"""The command line. A command's module imports what it needs only when it runs, so --help is quick."""

import os
import signal
import sys
import threading
from contextlib import ExitStack

import typer

from regretlab.cli import audit, claims, falsify, recheck, run, tune, verify
from regretlab.cli.grouping import GroupedCommand, grouped
from regretlab.cli.terminal import complain, dependable_streams
from regretlab.reference.errors import InputError, PrecisionError
from regretlab.reference.support.exit_status import (
    BAD_INPUT,
    CLOSED_PIPE,
    INTERNAL_ERROR,
    INTERRUPTED,
    SIGNALLED,
    UNDECIDED,
)

_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

app = typer.Typer(
    help="Checkable regret bounds for Fixed Share, Hedge and their relatives.",
    epilog="Exit status: 0 nothing is wrong; 1 a violation, disagreement or counterexample; "
    "2 bad input or usage; 3 undecided or unchecked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for command in (
    audit.audit,
    run.run,
    tune.tune,
    verify.verify,
    falsify.falsify,
    recheck.recheck,
    claims.claims,
):
    app.command(cls=GroupedCommand)(grouped(command))


class _Signalled(BaseException):
    """A signal as an exception, so that drafts are removed and child processes stopped on the way out."""


def _raise_signalled(number: int, _: object) -> None:
    raise _Signalled(number)


def main() -> None:
    with ExitStack() as stack:
        stack.enter_context(dependable_streams())
        for number in _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, _raise_signalled))
        try:
            _run()
        except _Signalled as ending:
            sys.exit(SIGNALLED + ending.args[0])


def _run() -> None:
    try:
        app(prog_name="regretlab")
    except SystemExit as ending:
        # A reader that has left, such as `head`, is no error. Typer and Rich give it the status of a violation.
        sys.exit(CLOSED_PIPE if isinstance(ending.__context__, BrokenPipeError) else ending.code)
    except BrokenPipeError:
        sys.exit(CLOSED_PIPE)
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error),
            BAD_INPUT,
        )
    except MemoryError:
        _fail("the job does not fit in memory", BAD_INPUT)
    except PrecisionError as error:
        _fail(f"undecided: {error}", UNDECIDED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if os.environ.get("REGRETLAB_DEBUG"):
            raise
        # Python's own status for an exception is 1, which here would read as a violation.
        _fail(f"internal error: {error!r}; set REGRETLAB_DEBUG=1 for the details", INTERNAL_ERROR)


def _fail(message: str, status: int) -> None:
    complain(message)
    sys.exit(status)
