"""Plans a canary as the stack that it would be once promoted."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ...components._engine.pods import config_key
from ...inputs._problems import Refused
from ...recipes._layers import merge_values
from ...recipes._roles import RoleName
from .._config.settings import Settings
from .._config.stack import Stack, as_pulumi_sends
from .recipe import Recipe

Planned = TypeVar("Planned")


def plan_canary(
    stack: Stack, recipe: Recipe, planner: Callable[[Stack, Recipe], Planned]
) -> Planned:
    settings = _promoted(stack.settings, recipe.worker_roles)
    try:
        return planner(replace(stack, settings=settings), replace(recipe, settings=settings))
    except Refused as refusal:
        raise Refused(replace(p, key=f"canary.{p.key}") for p in refusal.problems) from None


def _promoted(settings: Settings, worker_roles: list[RoleName]) -> Settings:
    """The settings as they will be once the canary's overrides have been moved up."""
    canary = settings.canary
    assert canary
    changes: dict[str, Any] = {"canary": None}
    for section in ("workers", "prefill", "decode", "frontend", "weights"):
        own, over = getattr(settings, section), getattr(canary, section).given()
        merged = merge_values(own.given(), over)
        for key in {"args", "env"} & over.keys():
            merged[key] |= over[key]  # A flag's value is replaced whole, even where it is a map.
        if section not in ("frontend", "weights"):
            merged.pop("autoscaling", None)
        if section in map(config_key, worker_roles):
            merged["replicas"] = over.get("replicas", canary.replicas)
        if merged or own.given():
            changes[section] = type(own).parse(as_pulumi_sends(merged), f"canary.{section}")
    return settings.model_copy(update=changes)
