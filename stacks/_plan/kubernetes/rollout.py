"""Applies `rollout` and `autoscaling` to the roles and to the engine's name."""

from collections.abc import Iterator
from typing import Any

from ....components._base.names import digest
from ....components._engine.args import EngineArgs, Role
from ....components._engine.platform import Platform
from ....components._engine.pods import config_key
from ....components._engine.stopping import GRACE, NOT_TO_BE_DISRUPTED
from ....inputs._key_facts import excluded_on
from ....inputs._problems import Problem, refuse_any
from ....kube import _labels as labels
from ....recipes._roles import RoleName
from ..._config.settings import Settings, TypedKeys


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
        if _grace_key(settings, name):
            # The default drain overrides a recipe's grace period, and not the user's.
            *_, own = (patch[GRACE] for patch in role.patches if GRACE in patch)
            role = role.model_copy(update={"patch": {GRACE: own} | role.patch})
        changed[name] = role
    return changed


def _grace_key(settings: Settings, role: RoleName) -> str | None:
    """The key with which the user has set the role's grace period, if any."""
    typed = TypedKeys(settings)
    key = typed.role_key(config_key(role), f"patch.{GRACE}")
    return key if key in typed else None


def _problems(
    roles: dict[RoleName, Role], settings: Settings, platform: Platform[Any]
) -> Iterator[Problem]:
    typed, rollout = TypedKeys(settings), settings.rollout
    if rollout.protect and (fact := excluded_on(platform.name, Role.model_fields["annotations"])):
        yield Problem("rollout.protect", f"{fact.why}. Remove the key: the budgets still hold.")
    for name, role in roles.items():
        count = typed.role_key(config_key(name), "replicas")
        if role.autoscaling and count in typed:
            yield Problem(count, "is set beside `autoscaling`, which owns the count. Remove one.")
        if rollout.drain and "rollout.drain" in typed and (grace := _grace_key(settings, name)):
            yield Problem(grace, "is derived from `rollout.drain`. Remove one of them.")


def suffix_by_content(args: EngineArgs, platform: Platform[Any]) -> str:
    """For an engine that starts beside another. The same for any count, as a canary's must be."""
    single = {"replicas": 1, "autoscaling": None}
    roles = {name: role.model_copy(update=single) for name, role in args.roles.items()}
    workload = platform.render(args.model_copy(update={"roles": roles, "suffix": None}))
    return digest([workload.name, [group.labels[labels.REVISION] for group in workload.groups]], 4)
