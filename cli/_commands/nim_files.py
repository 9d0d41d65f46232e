import os
from typing import Annotated

import typer

Org = Annotated[str | None, typer.Option(help="Your NGC organization, for a key without nvapi-.")]
Mirror = Annotated[str | None, typer.Option(help="An address to use in place of NGC's API.")]


def nim_files(org: Org = None, mirror: Mirror = None) -> None:
    """List NIM's tuning files on NGC, with their header comments. Reads NGC_API_KEY."""
    from ...components._platforms.nim.tuning_files import tuning_file_headers

    for name, header in tuning_file_headers(os.environ.get("NGC_API_KEY"), org, mirror):
        print(name, *(f"    {line}" for line in header.splitlines()), "", sep="\n")
