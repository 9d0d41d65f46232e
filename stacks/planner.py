"""From a stack to its plan."""

import importlib

from ..components.platforms import PLATFORMS
from ..recipes.problems import Refused, suggest
from .config import Stack
from .kubernetes.plan import plan_kubernetes
from .plan import Plan
from .recipe import select_recipe

# Platforms that are not Kubernetes. Each is a package here whose `plan` module has `plan_stack`.
_HOSTED = ("coreweave",)


def plan_stack(stack: Stack) -> Plan:
    """Pure: it reads recipe files and nothing else. Raises `Refused`."""
    recipe = select_recipe(stack)
    platform = recipe.target.platform
    if platform in PLATFORMS:
        return plan_kubernetes(stack, recipe, PLATFORMS[platform])
    if platform in _HOSTED:
        return importlib.import_module(f".{platform}.plan", __package__).plan_stack(stack, recipe)
    known = [*PLATFORMS, *_HOSTED]
    raise Refused.because(
        "recipes", f"there is no platform {platform!r}. {suggest(platform, known)}"
    )
