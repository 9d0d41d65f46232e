import json
import sys
from typing import Annotated

import typer

from .._arguments import AsJson, StackFile

Named = Annotated[
    str,
    typer.Argument(
        metavar="REPO@REVISION", help="As `cache list` shows it, with its commit, or kernels@KEY."
    ),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
Force = Annotated[
    bool, typer.Option("--force", help="Even if a stack that cannot be seen from here used it.")
]
Repair = Annotated[bool, typer.Option("--repair", help="Fetch the files that are wrong.")]

app = typer.Typer(
    help="List, verify and remove a stack's weights.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_cache(file: StackFile, as_json: AsJson = False) -> None:
    """Show the revisions and kernels in a stack's cache, and what uses them."""
    from ...components._scripts.weights.meter import bytes_text
    from ...inputs._problems import counted
    from ...operations._cache_admin import KERNELS, moment, open_cache
    from ...operations._terminal import table_lines

    listing = open_cache(file).list()
    if as_json:
        items = [*listing.entries, *listing.kernels]
        print(json.dumps([item.as_json() for item in items], indent=2))
        return
    header = ("Cache", "Repository", "Revisions", "Commit", "Size", "State", "Hashed", "Used by")
    rows = [
        (
            entry.copy,
            entry.repo,
            entry.source or ", ".join(entry.revisions),
            entry.commit,
            bytes_text(entry.bytes),
            entry.state + f" ({counted(entry.suspect_files, 'file')})" * bool(entry.suspect_files),
            moment(entry.verified_at) or "",
            ", ".join(user.name for user in entry.used_by()),
        )
        for entry in listing.entries
    ]
    print("\n".join(table_lines(header, rows)) if rows else "The cache holds no revision.")
    for entry in listing.entries:
        if entry.source:
            print(f"{entry.copy}: the hashes of {entry.source} are from {entry.hashes_from}")
    for kept in listing.kernels:
        saved = f", saved {moment(kept.saved_at)}" if kept.saved_at else ""
        print(f"{kept.copy}: {KERNELS}@{kept.key}, {bytes_text(kept.bytes)}{saved}")
    for copy, free in listing.free_bytes.items():
        print(f"{copy}: {bytes_text(free)} free")


@app.command()
def verify(file: StackFile, repair: Repair = False, as_json: AsJson = False) -> None:
    """Hash every file of a stack's weights again. Exits 1 if any is wrong, and is left so."""
    from ...components._scripts.weights.meter import bytes_text
    from ...operations import _cache_verify
    from ...operations._cache_admin import open_cache, open_canary_cache
    from ...operations._terminal import progress_line

    stable, canary = open_cache(file), open_canary_cache(file)
    verdicts: list[_cache_verify.Verification] = []
    for cache in filter(None, [stable, canary]):
        with progress_line("starting the pods") as report:
            found = _cache_verify.verify(cache, report, cache is canary)
        for verdict in [] if as_json else found:
            print("\n".join(verdict.lines()), file=sys.stderr if verdict.wrong else sys.stdout)
        if repair:
            with progress_line("starting the pods") as report:
                found = _cache_verify.repair(cache, found, report)
        verdicts += found
    if as_json:
        print(json.dumps([verdict.as_json() for verdict in verdicts], indent=2))
    for verdict in [] if as_json else verdicts:
        if verdict.fetched_bytes is not None:
            print(
                f"{verdict.subject}: repaired, with {bytes_text(verdict.fetched_bytes)} fetched. "
                "A worker that loaded a wrong file keeps it until it restarts."
            )
    if not all(verdict.is_sound for verdict in verdicts):
        print("Run this again with --repair to fetch them.", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def remove(file: StackFile, named: Named, yes: Yes = False, force: Force = False) -> None:
    """Remove one revision, or one set of kernels, unless something uses it."""
    from ...operations._cache_admin import open_cache

    cache = open_cache(file)
    removal = cache.plan_removal(named, force)
    print(removal.description)
    if not yes:
        typer.confirm("Remove it?", abort=True)
    cache.remove(removal)
    print(f"Removed {named}.")
