from typing import Annotated

import typer

from .._arguments import StackFile

_Yes = Annotated[bool, typer.Option("--yes", help="Clear it. Without this, it only shows.")]
FullName = Annotated[
    str | None,
    typer.Option(help="Pulumi's name of the stack, such as acme/prod. By default, the file's."),
]


def recover(file: StackFile, yes: _Yes = False, stack: FullName = None) -> None:
    """After a killed update: show what it left, and with --yes clear it."""
    from ...operations._recover import recovery_steps

    for step in recovery_steps(file, stack):
        print(f"{'Now' if yes else 'Would'}: {step.description}", flush=True)
        if yes:
            step.run()
    print("Run the killed command again." if yes else "Nothing was changed. Add --yes to do it.")
