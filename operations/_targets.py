"""The catalogue as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..recipes._catalogue import Catalogue
from ..recipes._schema import Target
from ..stacks._config.stack import Stack, parse_settings
from ..stacks._plan.recipe import select_recipe


def target_rows(recipes: Sequence[Path] = ()) -> list[dict[str, Any]]:
    return [
        {
            **target.keys,
            "gpus": _gpus(target, recipes),
            "validation": target.validation,
            "validationNote": target.validation_note,
            "source": target.source,
        }
        for target in Catalogue.load(recipes).targets
    ]


def _gpus(target: Target, recipes: Sequence[Path]) -> int:
    """As published. Where the user gives the node count, this is for one node."""
    settings = parse_settings({**target.keys, "recipes": [str(path) for path in recipes]})
    recipe = select_recipe(Stack(settings, "targets"))
    roles = map(recipe.role, recipe.worker_roles)
    return sum(role.replicas * role.node_count * role.gpus for role in roles)
