"""What is free on nodes, for a pod of some priority."""

from collections.abc import Collection

from ._client import Kind
from ._facts import Facts
from ._objects import KubeObject, name_of
from ._scheduling import Amounts, Node

PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass")


def priority_of(facts: Facts, spec: KubeObject) -> int:
    """The scheduler evicts pods below this priority to make room."""
    name = spec.get("priorityClassName")
    for item in facts.all(PRIORITY_CLASS):
        if name_of(item) == name if name else item.get("globalDefault"):
            return -(2**31) if item.get("preemptionPolicy") == "Never" else item["value"]
    return 0


def free_on(
    facts: Facts, nodes: Collection[Node], leaving: Collection[str], priority: int
) -> dict[str, Amounts]:
    """By node, once the pods with the uids in `leaving` have gone."""
    free = {node.name: dict(node.allocatable) for node in nodes}
    for bound_pod in facts.bound_pods() if free else ():
        left = free.get(bound_pod.node)
        if left and bound_pod.priority >= priority and bound_pod.uid not in leaving:
            for name, amount in bound_pod.requests.items():
                left[name] = left.get(name, 0) - amount
    return free
