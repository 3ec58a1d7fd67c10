"""regretlab tune"""

from typing import Annotated

from regretlab.cli import terminal
from regretlab.cli.options import AlgorithmOptions, AsJson, InputOptions, Report, option
from regretlab.cli.run import File, title_of, write_page

Switches = Annotated[
    int | None, option("Algorithm", "What the theorems are tuned for. Default: 5.", metavar="K", min=0)
]


def tune(
    file: File,
    source: InputOptions,
    rule: AlgorithmOptions,
    switches: Switches = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Show the loss over a grid of parameters, in hindsight, beside the theorems' tunings and auto.

    The algorithm is fixed-share unless you name another. Parameters that you give are held fixed.
    """
    from regretlab import reports
    from regretlab.runner.results import FORMAT
    from regretlab.runner.summaries import landscape_text
    from regretlab.runner.tuning import landscapes
    from regretlab.verify.audits.auditing import DEFAULT_SWITCHES

    terminal.require_separate([report], [file, rule.file])
    with terminal.showing_progress():
        found = list(
            landscapes(file, source, rule.family, DEFAULT_SWITCHES if switches is None else switches)
        )
    for note in found[0].notes:
        terminal.complain(note)

    def show() -> None:
        if as_json:
            each = [landscape.to_json() for landscape in found]
            terminal.show_json({"format": FORMAT, **({"landscapes": each} if source.by else each[0])})
        else:
            terminal.show("\n\n".join(map(landscape_text, found)))

    with terminal.then(show, report):
        if report:
            write_page(report, reports.tune_page(title_of(file), found))
