import sys
from pathlib import Path
from typing import Annotated

import typer

from .._arguments import AsJson, StackFile

Offline = Annotated[bool, typer.Option("--offline", help="Run only what needs no cluster.")]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]
OutputsFile = Annotated[
    Path | None,
    typer.Option(
        "--outputs",
        metavar="FILE",
        help="What `pulumi stack output --json` printed, to tell that it is the same cluster.",
    ),
]


def check(
    file: StackFile,
    offline: Offline = False,
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    outputs: OutputsFile = None,
) -> None:
    """Run the preview's checks and say what the change costs. It only reads."""
    from ...operations._check import check_file

    if as_json and markdown:
        raise typer.BadParameter("give --json or --markdown, not both.")
    report = check_file(file, offline, outputs)
    print(report.json() if as_json else report.markdown() if markdown else report.text())
    if report.review.problems and not (as_json or markdown):
        print(report.problem_text(), file=sys.stderr)
    raise typer.Exit(1 if report.errors else 0)
