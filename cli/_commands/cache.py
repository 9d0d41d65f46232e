import json
from typing import Annotated

import typer

from .._arguments import AsJson, StackFile

Named = Annotated[
    str,
    typer.Argument(metavar="REPO@REVISION", help="As `cache list` shows it, or with its commit."),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def list_cache(file: StackFile, as_json: AsJson = False) -> None:
    """Show the revisions in a stack's cache, and what uses them."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from ...components._scripts.meter import bytes_text
    from ...stacks._kubernetes.tending import open_cache

    listing = open_cache(file).list()
    if as_json:
        print(json.dumps([entry.as_json() for entry in listing.entries], indent=2))
        return
    table = Table(
        "Cache", "Repository", "Revisions", "Commit", "Size", "State", "Used by", box=None
    )
    for entry in listing.entries:
        state = "verified" if entry.complete else "unfinished"
        cells = (entry.copy, entry.repo, ", ".join(entry.revisions), entry.commit)
        cells += (bytes_text(entry.bytes), state, ", ".join(entry.used_by()))
        table.add_row(*map(Text, cells))
    # Wide, so that no commit is cut short.
    Console(width=1000).print(table if listing.entries else "The cache holds no revision.")
    for copy, free in listing.free_bytes.items():
        print(f"{copy}: {bytes_text(free)} free")


def remove(file: StackFile, named: Named, yes: Yes = False) -> None:
    """Remove one revision from a stack's cache, unless something uses it."""
    from ...stacks._kubernetes.tending import open_cache

    cache = open_cache(file)
    removal = cache.plan_removal(named)
    print(removal.description)
    if not yes:
        typer.confirm("Remove it?", abort=True)
    cache.remove(removal)
    print(f"Removed {named}.")


def register(app: typer.Typer) -> None:
    cache = typer.Typer(help="Tend a stack's weights.", no_args_is_help=True, rich_markup_mode=None)
    cache.command("list")(list_cache)
    cache.command("remove")(remove)
    app.add_typer(cache, name="cache")
