import json
from enum import StrEnum
from typing import Annotated

import typer


class FileKind(StrEnum):
    stack = "stack"
    recipe = "recipe"


def schema(
    kind: Annotated[FileKind, typer.Argument(help="The kind of file.")] = FileKind.stack,
) -> None:
    """Print the JSON Schema of a stack file or a recipe, for your editor."""
    from ...stacks._config.schemas import recipe_schema, stack_schema

    print(json.dumps(stack_schema() if kind is FileKind.stack else recipe_schema(), indent=2))
