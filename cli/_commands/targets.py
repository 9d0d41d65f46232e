import json
from pathlib import Path
from typing import Annotated

import typer

from .._arguments import AsJson

OwnRecipes = Annotated[
    list[Path] | None,
    typer.Option("--recipes", help="Also list your own recipe files.", exists=True),
]


def targets(as_json: AsJson = False, recipes: OwnRecipes = None) -> None:
    """List the targets that stack config can select."""
    from ...stacks._targets import target_rows

    rows = target_rows(recipes or [])
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    from rich.console import Console
    from rich.table import Table

    columns = [key for key in rows[0] if key not in ("validationNote", "source")]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if row[key] is None else str(row[key]) for key in columns))
    Console(width=120, markup=False, highlight=False).print(table)


def register(app: typer.Typer) -> None:
    app.command()(targets)
