import os
from typing import Annotated

import typer

Org = Annotated[str | None, typer.Option(help="Your NGC organization, for a key without nvapi-.")]
Mirror = Annotated[str | None, typer.Option(help="An address to use in place of NGC's API.")]


def nim_files(org: Org = None, mirror: Mirror = None) -> None:
    """List NIM's tuning files on NGC, with their header comments. Reads NGC_API_KEY."""
    from ...components._scripts.job_io import Fatal
    from ...components._scripts.ngc import header_of, list_files, read_file
    from ...recipes import Catalogue, Refused

    if not (api_key := os.environ.get("NGC_API_KEY")):
        raise Refused.because("NGC_API_KEY", "is not set. Export your NGC key in it.")
    resource = str(Catalogue.load().fragments["nim"].options["resource"])
    try:
        for name, url in sorted(list_files(resource, api_key, org, mirror).items()):
            header = header_of(read_file(url)) if name.endswith((".yaml", ".yml")) else ""
            print(name, *(f"    {line}" for line in header.splitlines()), "", sep="\n")
    except Fatal as error:
        raise Refused.because(resource, str(error)) from None


def register(app: typer.Typer) -> None:
    app.command()(nim_files)
