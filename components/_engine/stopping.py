"""Sets how a role's pods stop, and whether a node autoscaler may stop them."""

from typing import Any

from ...kube._objects import KubeObject
from .args import Role

LEAVE_SECONDS = 5
"""Requests go on arriving for a moment after a pod has left its Service."""
_EXIT_SECONDS = 55
NOT_TO_BE_DISRUPTED = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


def sleep(seconds: int) -> list[str]:
    return ["sleep", str(seconds)]


def draining(
    role: Role, seconds: int, pre_stop: list[str] | None = None, env: dict[str, Any] | None = None
) -> Role:
    """The role, with a grace period that covers `seconds`. Its own variables win over `env`."""
    patch: KubeObject = {"terminationGracePeriodSeconds": seconds + LEAVE_SECONDS + _EXIT_SECONDS}
    if pre_stop:
        hook = {"preStop": {"exec": {"command": pre_stop}}}
        patch["containers"] = [{"name": "main", "lifecycle": hook}]
    changes = {"patches": [*role.patches, patch], "env": {**(env or {}), **role.env}}
    return role.model_copy(update=changes)
