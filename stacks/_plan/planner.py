"""Chooses the recipe of a stack, and the planner of its platform."""

from ...components._platforms.registry import PLATFORMS
from ...inputs._problems import Refused, suggest
from .._config.stack import Stack
from .base import Plan
from .coreweave.canary import plan_with_canary
from .kubernetes.plan import plan_kubernetes
from .recipe import select_recipe


def plan_stack(stack: Stack) -> Plan:
    """Reads recipe files and nothing else. Raises `Refused`."""
    recipe = select_recipe(stack)
    platform = recipe.target.platform
    if platform in PLATFORMS:
        return plan_kubernetes(stack, recipe, PLATFORMS[platform])
    if platform == "coreweave":
        return plan_with_canary(stack, recipe)
    advice = suggest(platform, [*PLATFORMS, "coreweave"])
    raise Refused.because("recipes", f"there is no platform {platform!r}. {advice}")
