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
    from ...operations._targets import target_rows
    from ...operations._terminal import table_lines

    rows = target_rows(recipes or [])
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    columns = [key for key in rows[0] if key not in ("validationNote", "source")]
    cells = [["" if row[key] is None else row[key] for key in columns] for row in rows]
    print(*table_lines(columns, cells), sep="\n")
