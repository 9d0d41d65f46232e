"""The watch between an engine and its smoke test.

The operators' status goes stale on update, so it reads pods: the rollout is done when every
role has its count of Ready pods with the new revision label, and no other pod is left.
"""

from collections import Counter
from dataclasses import dataclass

from . import labels
from .client import POD, Client, Kind
from .diagnosis import fault_of, phase_of
from .objects import KubeObject, is_deleting, is_finished, is_ready, labels_of
from .waiting import Progress, Report, WaitFailed, wait_until


@dataclass(frozen=True)
class RolePods:
    role: str
    revision: str
    count: int


@dataclass(frozen=True)
class Rollout:
    namespace: str
    engine_kind: Kind
    engine_name: str
    roles: tuple[RolePods, ...]
    timeout_seconds: int
    operator_namespace: str | None = None


async def watch(client: Client, rollout: Rollout, report: Report) -> None:
    """Return once the rollout is done. Raises `WaitFailed` at the first fatal state."""
    await wait_until(
        lambda: _look(client, rollout),
        rollout.timeout_seconds,
        report,
        "read the pods' logs. If they are still loading, raise `loadTimeout` and run "
        "`pulumi up` again.",
    )


def _look(client: Client, rollout: Rollout) -> Progress:
    selector = {labels.ENGINE: rollout.engine_name}
    pods = [pod for pod in client.each(POD, rollout.namespace, selector) if not is_finished(pod)]
    done = True
    lines = []
    current_count = 0
    for role in rollout.roles:
        current = [pod for pod in pods if _is_current(pod, role)]
        for pod in current:
            if fault := fault_of(client, pod):
                raise WaitFailed(str(fault))
        ready = sum(map(is_ready, current))
        phases = Counter(phase_of(pod) for pod in current if not is_ready(pod))
        detail = "".join(f", {count} {phase}" for phase, count in phases.items())
        lines.append(f"{role.role} {ready}/{role.count} ready{detail}")
        done = done and ready == len(current) == role.count
        current_count += len(current)
    if old := len(pods) - current_count:
        lines.append(f"{old} old still running")
    return Progress(done and not old, "; ".join(lines))


def _is_current(pod: KubeObject, role: RolePods) -> bool:
    found = labels_of(pod)
    same = (found.get(labels.ROLE), found.get(labels.REVISION)) == (role.role, role.revision)
    return same and not is_deleting(pod)
