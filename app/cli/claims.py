"""regretlab claims"""

from typing import Annotated

import typer

from regretlab.cli import terminal
from regretlab.cli.options import AsJson, option


def claims(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Default: all.")] = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, option("Output", "Print the manual's page of claims.", "--markdown")] = False,
) -> None:
    """List the claims, with source, conditions, formula and status."""
    from regretlab.reference.theorems import catalogue
    from regretlab.reports import claim_listing
    from regretlab.verify import plugins

    chosen = [plugins.claim(name) for name in ids] if ids else list(catalogue().values())
    if as_json:
        terminal.show_json({"format": 1, "claims": [claim_listing.described(claim) for claim in chosen]})
    else:
        terminal.show(claim_listing.as_markdown(chosen) if markdown else claim_listing.as_text(chosen))
