"""Pods that live and die as a group, one per node, as under Grove and LeaderWorkerSet."""

from collections.abc import Callable

from ...components._base.names import digest
from ...kube._client import POD
from ...kube._objects import (
    KubeObject,
    container_statuses,
    dig,
    is_deleting,
    is_finished,
    is_ready,
    labels_of,
    name_of,
)
from .base import StandIn

_SET = "kimi-serving/stand-in-set"
_TEMPLATE = "kimi-serving/stand-in-template"
_LEADER = "kimi-serving/stand-in-leader"

Templates = Callable[[int], dict[str, KubeObject]]
"""A replica's index, to its pods' names and templates."""


def reconcile_groups(
    operator: StandIn,
    owner: KubeObject,
    name: str,
    replicas: int,
    templates: Templates,
    restart_together: bool = False,
    has_leader: bool = False,
) -> int:
    """Replace one replica at a time, with no surge. Returns how many are Ready, old or new.

    With `has_leader`, only a group's first pod is deleted, and the rest once it has gone. That is
    the slower of the real controller's two ways: under a drain it deletes them together.
    """
    client, namespace = operator.simulation.client, owner["metadata"]["namespace"]
    live = {
        name_of(pod): pod
        for pod in operator.children(owner, POD)
        if labels_of(pod).get(_SET) == name
    }
    wanted = [templates(index) for index in range(replicas)]
    leaders = {pod["metadata"]["uid"] for pod in live.values()}
    followed = {key: labels_of(pod).get(_LEADER) for key, pod in live.items()}
    orphans = [key for key, leader in followed.items() if leader and leader not in leaders]
    up = {key for key, pod in live.items() if is_ready(pod) and key not in orphans}
    ready = [group.keys() <= up for group in wanted]
    doomed = [key for key in live if not any(key in group for group in wanted)]
    may_stop_a_ready_one = all(ready)
    for group, is_up in zip(wanted, ready, strict=True):
        present = [live[key] for key in group if key in live and key not in orphans]
        stale = any(labels_of(pod)[_TEMPLATE] != digest(group[name_of(pod)]) for pod in present)
        broken = any(is_finished(pod) or (restart_together and _restarted(pod)) for pod in present)
        if broken or (stale and (may_stop_a_ready_one or not is_up)):
            doomed += map(name_of, present)
            may_stop_a_ready_one = False
        elif not stale:
            first = next(iter(group))
            leader = dig(live, first, "metadata", "uid") if has_leader else None
            for key in group.keys() - live.keys():
                if leader or key == first or not has_leader:
                    pod = _pod(name, key, group[key], {_LEADER: leader} if leader else {})
                    client.request("POST", POD.path(namespace), operator.own(owner, pod))
    for key in [*orphans, *(key for key in doomed if not followed[key])]:
        if not is_deleting(live[key]):
            client.delete(POD, key, namespace, preconditions={"uid": live[key]["metadata"]["uid"]})
    return sum(ready)


def _restarted(pod: KubeObject) -> bool:
    return any(status["restartCount"] for status in container_statuses(pod))


def _pod(group_set: str, name: str, template: KubeObject, more: dict[str, str]) -> KubeObject:
    metadata = template.get("metadata", {})
    labels = metadata.get("labels", {}) | {_SET: group_set, _TEMPLATE: digest(template)} | more
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {**metadata, "name": name, "labels": labels},
        "spec": template["spec"],
    }
