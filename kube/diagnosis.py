"""Telling a slow pod from a dead one."""

from dataclasses import dataclass

from .client import Client
from .objects import KubeObject, condition, container_statuses, dig, is_ready, name_of

_UNPULLABLE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_RESTARTS_TOLERATED = 1


@dataclass(frozen=True)
class Fault:
    pod: str
    reason: str
    next_step: str
    log: str = ""

    def __str__(self) -> str:
        log = "".join(f"\n    {line}" for line in self.log.splitlines())
        return f"{self.pod}: {self.reason}{log}\n  Next: {self.next_step}"


def fault_of(client: Client, pod: KubeObject) -> Fault | None:
    """Why this pod will not become Ready without help, if that is certain."""
    if is_ready(pod):
        return None
    for status in container_statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") in _UNPULLABLE:
            return Fault(
                name_of(pod),
                f"the image {status['image']} cannot be pulled: {waiting.get('message', '')}",
                "check the image's name, `images.registry` and `images.pullSecrets`.",
            )
        if status["restartCount"] > _RESTARTS_TOLERATED:
            return Fault(
                name_of(pod),
                f"container {status['name']} has crashed {status['restartCount']} times",
                "correct what its log names, and run `pulumi up` again.",
                client.logs(pod, status["name"], previous=True),
            )
    return None


def phase_of(pod: KubeObject) -> str:
    """A few words on what the pod is doing now."""
    if is_ready(pod):
        return "ready"
    if not pod["spec"].get("nodeName"):
        return f"waiting for a node ({condition(pod, 'PodScheduled').get('message', 'new')})"
    return "loading" if dig(pod, "status", "phase") == "Running" else "starting"
