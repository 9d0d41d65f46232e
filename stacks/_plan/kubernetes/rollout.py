"""Applies `rollout` and `autoscaling` to the roles and to the engine's name."""

from collections.abc import Iterator
from typing import Any

from ....components._engine.args import EngineArgs, Role
from ....components._engine.platform import Platform
from ....components._engine.pods import config_key
from ....components._engine.stopping import NOT_TO_BE_DISRUPTED
from ....components._engine.workload import side_by_side_suffix
from ....inputs._problems import Problem, refuse_any
from ....kube import _labels as labels
from ....recipes._roles import RoleName
from ..._config.settings import Settings
from ..._config.typed_keys import TypedKeys


def with_rollout(
    roles: dict[RoleName, Role], settings: Settings, platform: Platform[Any]
) -> dict[RoleName, Role]:
    refuse_any(_problems(roles, settings, platform))
    changed = {}
    for name, role in roles.items():
        if role.autoscaling:
            role = role.model_copy(update={"replicas": role.autoscaling.min})
        if settings.rollout.protect and name != "frontend":
            role = role.model_copy(update={"annotations": NOT_TO_BE_DISRUPTED | role.annotations})
        drain = settings.rollout.drain
        changed[name] = platform.drained(name, role, drain) if drain else role
    return changed


def _problems(
    roles: dict[RoleName, Role], settings: Settings, platform: Platform[Any]
) -> Iterator[Problem]:
    typed, rollout = TypedKeys(settings), settings.rollout
    if rollout.protect and (reason := platform.unusable_role_keys.get("annotations")):
        yield Problem("rollout.protect", f"{reason}. Remove the key: the budgets still hold.")
    for name, role in roles.items():
        count = typed.role_key(config_key(name), "replicas")
        if role.autoscaling and count in typed:
            yield Problem(count, "is set beside `autoscaling`, which owns the count. Remove one.")
        grace = typed.role_key(config_key(name), "patch.terminationGracePeriodSeconds")
        if rollout.drain and grace in typed:
            yield Problem(grace, "is derived from `rollout.drain`. Remove one of them.")


def with_strategy(args: EngineArgs, settings: Settings, platform: Platform[Any]) -> EngineArgs:
    """Under blueGreen an engine is named by its pods, so any change to them is a new engine."""
    strategy = settings.rollout.strategy
    args = args.model_copy(update={"rolls": strategy != "inPlace"})
    if strategy != "blueGreen":
        return args
    # Whatever the counts, so that a promoted canary keeps its name, and so its pods.
    single = {"replicas": 1, "autoscaling": None}
    roles = {name: role.model_copy(update=single) for name, role in args.roles.items()}
    workload = platform.render(args.model_copy(update={"roles": roles}))
    content = [workload.name, [group.labels[labels.REVISION] for group in workload.groups]]
    return args.model_copy(update={"suffix": side_by_side_suffix(content)})


def canary_problems(settings: Settings) -> Iterator[Problem]:
    if settings.rollout.strategy != "blueGreen":
        advice = "Set `rollout.strategy: blueGreen`, by which a promotion keeps the canary's pods."
        yield Problem("canary", f"is a second engine beside the first. {advice}")
    if not (settings.api_keys or settings.expose):
        yield Problem("canary", "needs the proxy, which splits the requests. Set `apiKeys`.")
