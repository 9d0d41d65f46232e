import json
from typing import Annotated

import typer

from .._arguments import AsJson, StackFile

Named = Annotated[
    str,
    typer.Argument(metavar="REPO@REVISION", help="As `cache list` shows it, or with its commit."),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]

app = typer.Typer(
    help="List and remove a stack's weights.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_cache(file: StackFile, as_json: AsJson = False) -> None:
    """Show the revisions in a stack's cache, and what uses them."""
    from ...components._scripts.meter import bytes_text
    from ...operations._cache_admin import open_cache
    from ...operations._terminal import table_lines

    listing = open_cache(file).list()
    if as_json:
        print(json.dumps([entry.as_json() for entry in listing.entries], indent=2))
        return
    header = ("Cache", "Repository", "Revisions", "Commit", "Size", "State", "Used by")
    rows = [
        (
            entry.copy,
            entry.repo,
            ", ".join(entry.revisions),
            entry.commit,
            bytes_text(entry.bytes),
            "verified" if entry.complete else "unfinished",
            ", ".join(entry.used_by()),
        )
        for entry in listing.entries
    ]
    print("\n".join(table_lines(header, rows)) if rows else "The cache holds no revision.")
    for copy, free in listing.free_bytes.items():
        print(f"{copy}: {bytes_text(free)} free")


@app.command()
def remove(file: StackFile, named: Named, yes: Yes = False) -> None:
    """Remove one revision from a stack's cache, unless something uses it."""
    from ...operations._cache_admin import open_cache

    cache = open_cache(file)
    removal = cache.plan_removal(named)
    print(removal.description)
    if not yes:
        typer.confirm("Remove it?", abort=True)
    cache.remove(removal)
    print(f"Removed {named}.")
