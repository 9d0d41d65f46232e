import sys
from pathlib import Path
from typing import Annotated

import typer

from .init import Assignments, text_option

Manifests = Annotated[
    list[Path],
    typer.Argument(metavar="MANIFEST...", help="Files or folders, or - for standard input."),
]


def import_(
    manifests: Manifests,
    model: Annotated[str | None, text_option("A name for it, or its hub repository.")] = None,
    gpu: Annotated[str | None, text_option("By default, what the manifest selects.")] = None,
    stack: Annotated[str | None, text_option("By default, the manifest's name.")] = None,
    only: Annotated[str | None, text_option("The deployment to take, of several.")] = None,
    assignments: Assignments = None,
) -> None:
    """Write a recipe and a stack file here, from manifests. It overwrites nothing."""
    from ...inputs._problems import printable
    from ...operations._import.importer import import_manifests
    from ...operations._init.flags import config_of

    config = config_of({}, assignments or [])
    done = import_manifests(manifests, stack=stack, model=model, gpu=gpu, only=only, config=config)
    for heading, lines in (
        (f"Wrote {', '.join(done.files)}.", done.notes),
        ("Not carried over as it was:" if done.left else "All was carried over.", done.left),
        ("Added:", done.added),
        ("Next:", done.next_steps),
    ):
        print(printable("\n".join([heading, *(f"  {line}" for line in lines)])))
    for problem in done.problems:
        print(f"{problem.severity}: {problem}", file=sys.stderr)
    if any(problem.severity == "error" for problem in done.problems):
        print("The files are written, and do not pass the checks yet.", file=sys.stderr)
        raise typer.Exit(1)
