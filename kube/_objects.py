"""Kubernetes objects as plain dictionaries, and the few readings of them that recur."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

KubeObject = dict[str, Any]

_SUFFIXES = {
    "": Decimal(1),
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate("kMGTPE", 1)},
    **{suffix: Decimal(1000) ** -power for power, suffix in enumerate("mun", 1)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)([A-Za-z]*)")


def quantity(text: str | int | float) -> Decimal:
    """The value of a Kubernetes quantity such as 500m or 2Ti. Raises ValueError."""
    match = _QUANTITY.fullmatch(str(text))
    if not match or match[2] not in _SUFFIXES:
        raise ValueError(f"got {text!r}. Give a quantity such as 500m, 64Gi or 2Ti.")
    return Decimal(match[1]) * _SUFFIXES[match[2]]


def canonical_quantity(text: str) -> str:
    """The API server's spelling. Operators write it back, so any other would show as a diff."""
    value = quantity(text)
    binary = text.endswith("i") and value % 1 == 0
    units = [suffix for suffix in _SUFFIXES if not suffix or suffix.endswith("i") == binary]
    for suffix in sorted(units, key=_SUFFIXES.__getitem__, reverse=True):
        if value and value % _SUFFIXES[suffix] == 0:
            return f"{int(value / _SUFFIXES[suffix])}{suffix}"
    return "0"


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
