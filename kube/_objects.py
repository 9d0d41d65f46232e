"""Kubernetes objects as plain dictionaries, and the few readings of them that recur."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..inputs._quantities import quantity

KubeObject = dict[str, Any]


def dig(source: Any, *path: str | int, default: Any = None) -> Any:
    """The value at `path`, or `default` where a step is missing."""
    for step in path:
        try:
            source = source[step]
        except (KeyError, IndexError, TypeError):
            return default
    return default if source is None else source


def name_of(item: KubeObject) -> str:
    return item["metadata"]["name"]


def labels_of(item: KubeObject) -> dict[str, str]:
    return dig(item, "metadata", "labels", default={})


def has_labels(item: KubeObject, selector: Mapping[str, str]) -> bool:
    return selector.items() <= labels_of(item).items()


def condition(item: KubeObject, kind: str) -> KubeObject:
    """The condition of that type, or an empty map."""
    conditions = dig(item, "status", "conditions", default=[])
    return next((entry for entry in conditions if entry["type"] == kind), {})


def is_true(item: KubeObject, kind: str) -> bool:
    return condition(item, kind).get("status") == "True"


def is_deleting(item: KubeObject) -> bool:
    return "deletionTimestamp" in item["metadata"]


def is_ready(pod: KubeObject) -> bool:
    return is_true(pod, "Ready") and not is_deleting(pod)


def is_finished(pod: KubeObject) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def containers_of(pod_spec: KubeObject) -> list[KubeObject]:
    return [*pod_spec.get("initContainers", []), *pod_spec.get("containers", [])]


def container_statuses(pod: KubeObject) -> list[KubeObject]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def gpus_of(pod_spec: KubeObject) -> int:
    """GPUs of any maker that one such pod holds."""
    return sum(
        int(quantity(count))
        for container in pod_spec.get("containers", [])
        for resource, count in dig(container, "resources", "limits", default={}).items()
        if resource.endswith("/gpu")
    )


def values_under(content: Any, key: str) -> Iterator[Any]:
    """Every value under `key`, at any depth."""
    if isinstance(content, dict):
        if key in content:
            yield content[key]
        content = list(content.values())
    for child in content if isinstance(content, list) else ():
        yield from values_under(child, key)


def main_container(pod_spec: KubeObject) -> KubeObject:
    return next(item for item in containers_of(pod_spec) if item["name"] == "main")
