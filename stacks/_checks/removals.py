"""A key with no value removes something. Where it removes nothing, YAML has usually misled."""

import difflib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ...components._base.check import check
from ...inputs._plain_data import leaves
from ...inputs._problems import Problem, Refused, warning
from .._config.settings import Settings
from .._plan.base import Plan
from .._plan.planner import plan_stack

_MAPS = ("args", "env", "node_selector", "labels", "annotations", "requests", "limits")
_MOST = 30
"""Each one costs a plan."""


@check("removals", "config")
def idle_removals(plan: Plan) -> list[Problem] | None:
    """Warns of a flag, variable or label with no value that removes nothing, as `{A: x,y}`
    leaves."""
    # The platforms add values of their own, so it plans without the key and compares.
    settings = plan.stack.settings.model_copy(update={"paused": False})
    nulls = list(itertools.islice(_nulls(settings, ""), _MOST))
    if not nulls:
        return []

    def documents(trial: Settings) -> list[dict[str, Any]] | None:
        try:
            return plan_stack(replace(plan.stack, settings=trial)).documents()
        except Refused:
            return None

    if (rendered := documents(settings)) is None:
        return None
    words = {str(value) for _, value in leaves(rendered)}
    return [
        warning(f"{section}.{name}", _advice(plan, section, name, words))
        for section, name, without in nulls
        if documents(without) == rendered
    ]


def _nulls(model: Any, path: str) -> Iterator[tuple[str, str, Any]]:
    """Each map and key with a null, and the model as it would be without that key."""
    for field, info in type(model).model_fields.items():
        value, section = getattr(model, field), f"{path}{info.alias}"
        if isinstance(value, BaseModel):
            for *where, without in _nulls(value, f"{section}."):
                yield where[0], where[1], model.model_copy(update={field: without})
        elif field in _MAPS and isinstance(value, dict):
            for name in (name for name, item in value.items() if item is None):
                rest = {other: item for other, item in value.items() if other != name}
                yield section, name, model.model_copy(update={field: rest})


def _advice(plan: Plan, section: str, name: str, words: set[str]) -> str:
    is_flag = section.endswith(".args")
    word = f"--{name}" if is_flag else name
    if word in words and (is_flag or section.endswith(".env")):
        return "has no value, which cannot remove what the platform sets. Give it a value instead."
    idle = "has no value, which means to remove it, and there is none to remove."
    meaning = plan.recipe.engine.flags.meaning(name) if is_flag else None
    if meaning:
        value = "true" if meaning.flag.takes == "switch" else "VALUE"
        return f"{idle} To pass the flag, write `{name}: {value}`."
    if close := difflib.get_close_matches(word[:200], words, n=1, cutoff=0.88):
        idle += f" Did you mean {close[0].removeprefix('--')}?"
    return f'{idle} Inside {{...}} a comma starts a new key: quote a value such as "a,{name}".'
