"""`python -m tests.regenerate` rewrites the JSON Schemas and the config reference."""

import json

from kimi_serving.stacks._reference import config_reference
from kimi_serving.stacks._schemas import recipe_schema, stack_schema
from tests.support import ROOT

MARK = "<!-- The rest is generated from the settings by `python -m tests.regenerate`. -->\n"


def generated_files():
    """Path to what it should hold."""
    page = ROOT / "docs" / "config.md"
    by_hand, _ = page.read_text().split(MARK)
    return {
        ROOT / "schema" / "stack.json": json.dumps(stack_schema(), indent=2) + "\n",
        ROOT / "schema" / "recipe.json": json.dumps(recipe_schema(), indent=2) + "\n",
        page: f"{by_hand}{MARK}\n{config_reference()}",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
