"""regretlab recheck"""

from typing import Annotated

import typer

from regretlab.cli import terminal
from regretlab.cli.options import AsJson, option


def recheck(
    certificate: Annotated[
        str,
        typer.Argument(metavar="CERTIFICATE", help="A file that audit or falsify wrote with --certificate."),
    ],
    data: Annotated[
        list[str] | None,
        option("Input", "A large table that is not beside the certificate. Repeatable.", metavar="FILE"),
    ] = None,
    code: Annotated[
        list[str] | None,
        option("Input", "The file of an own rule or claim. It will be run. Repeatable.", metavar="FILE.py"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a certificate, check its witnesses against the formulas, and cross-check it in mpmath.

    Exit status 0 means that the certificate is right, even if it records a violation.
    """
    from regretlab import certificates

    with terminal.showing_progress():
        result = certificates.recheck(certificate, data=data or (), code=code or ())
    if as_json:
        terminal.show_json(result.to_json())
    else:
        terminal.show(str(result))
    raise typer.Exit(result.exit_status)
