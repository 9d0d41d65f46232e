"""From a stack to its plan."""

import importlib

from ..components._platforms import PLATFORMS
from ..recipes._problems import Refused, suggest
from ._config import Stack
from ._kubernetes.plan import plan_kubernetes
from ._plan import Plan
from ._recipe import select_recipe

# Platforms that are not Kubernetes. Each has `plan_stack` in `_<platform>/plan.py`.
_HOSTED = ("coreweave",)


def plan_stack(stack: Stack) -> Plan:
    """Pure: it reads recipe files and nothing else. Raises `Refused`."""
    recipe = select_recipe(stack)
    platform = recipe.target.platform
    if platform in PLATFORMS:
        return plan_kubernetes(stack, recipe, PLATFORMS[platform])
    if platform in _HOSTED:
        return importlib.import_module(f"._{platform}.plan", __package__).plan_stack(stack, recipe)
    known = [*PLATFORMS, *_HOSTED]
    raise Refused.because(
        "recipes", f"there is no platform {platform!r}. {suggest(platform, known)}"
    )
