"""From a published recipe to the args of each component, for a program that composes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...components._cache.args import ModelCacheArgs
from ...components._endpoint.args import EndpointArgs
from ...components._operator.args import OperatorArgs
from ...components._smoke.args import SmokeTestArgs
from ...components._weights.args import WeightDownloadArgs
from ...inputs._key_facts import keys_not_in_args
from ...inputs._outputs import derived
from ...inputs._problems import Problem, Refused, refuse_any
from .._checks.deferred import deferring, unknown_keys
from .._checks.review import review
from .._config.settings import Settings
from .._config.stack import Stack, canonical_settings
from .._plan.kubernetes.plan import KubernetesPlan
from .._plan.planner import plan_stack


@dataclass(frozen=True)
class RecipeArgs:
    cache: ModelCacheArgs
    download: WeightDownloadArgs
    operators: dict[str, OperatorArgs]
    """Those to install, by name."""
    engine: Any
    """`InferaArgs`, `DynamoArgs`, `NimArgs` or `EngineArgs`, by the target's platform."""
    endpoint: EndpointArgs
    smoke: SmokeTestArgs
    warnings: list[Problem]
    """What the checks that need no cluster found, short of refusing."""


def recipe_args(name: str, settings: Settings | Mapping[str, Any]) -> RecipeArgs:
    """`settings` select the recipe and override it, with the keys of stack config.

    `name` is the default of the key `name`. Raises `Refused`. It reads no cluster.
    """
    own = canonical_settings(settings)
    refuse_any(keys_not_in_args(own))
    plan = plan_stack(Stack(own, name, folder=Path.cwd()))
    if not isinstance(plan, KubernetesPlan):
        advice = "Use `KimiServing`, or write the args of the three CoreWeave components."
        raise Refused.because("platform", f"only Kubernetes targets have these args. {advice}")
    found = deferring(review(plan, offline=True), unknown_keys(own), False)
    refuse_any(found.problems)
    engine = plan.engine.model_copy(update={"rolls": own.rollout.strategy == "rolling"})
    return RecipeArgs(
        derived(plan.weights.cache, own, "cache"),
        derived(plan.weights.download, own),
        {name: derived(args, own) for name, args in plan.installs.items()},
        derived(engine, own),
        derived(plan.endpoint, own),
        derived(plan.smoke, own),
        found.warnings,
    )
