"""Declares the arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

STACK_FILE_HELP = "A Pulumi.<stack>.yaml."

StackFile = Annotated[
    Path, typer.Argument(metavar="FILE", help=STACK_FILE_HELP, exists=True, dir_okay=False)
]
OptionalStackFile = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help=STACK_FILE_HELP, exists=True, dir_okay=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Canary = Annotated[
    bool, typer.Option("--canary", help="The canary, in place of the stable engine.")
]
