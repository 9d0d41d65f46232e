"""The pods that an update starts, and the room that the nodes have for them."""

from collections.abc import Callable
from dataclasses import dataclass

from ...kube._client import CONFIG_MAP, ClusterError
from ...kube._objects import KubeObject, name_of
from ...kube._scheduling import (
    Amounts,
    Demand,
    Node,
    Room,
)
from ...recipes._problems import Problem
from .live import Live
from .named import PRIORITY_CLASS
from .subject import warning


@dataclass(frozen=True)
class Fit:
    demands: list[Demand]
    nodes: dict[str, Node]
    room: Room
    staying: dict[str, list[str]]
    """For each role, the nodes of the pods that keep running."""

    def on(self, keep: Callable[[Demand, Node], bool]) -> Room:
        return {
            d.role: {n: free for n, free in self.room[d.role].items() if keep(d, self.nodes[n])}
            for d in self.demands
        }


def fit_of(live: Live, old_engine_stays: bool = False) -> Fit:
    """The pods to place, and the room there is once the stack's outgoing pods have left."""
    lingering = live.lingering_pods() if old_engine_stays else []
    return live.facts.once(("fit", bool(lingering)), lambda: _read_fit(live, lingering))


def _read_fit(live: Live, lingering: list[KubeObject]) -> Fit:
    leaving = {_uid(pod) for pod in live.own_pods()} - {_uid(pod) for pod in lingering}
    demands, staying = [], {}
    for group in live.subject.running_groups:
        current = [
            pod
            for pod in live.engine_pods(group.role)
            if live.is_current(pod, group) and pod["spec"].get("nodeName")
        ]
        # Which pods a scale-down removes is not known, so any of their nodes may come free.
        kept = current if len(current) <= group.pods else []
        leaving -= {_uid(pod) for pod in kept}
        staying[group.role] = [pod["spec"]["nodeName"] for pod in kept]
        count = max(0, group.pods - len(current))
        demands.append(Demand(group.role, group.spec, group.labels, count))
    if not any(demand.count for demand in demands):
        return Fit([], {}, {}, staying)
    nodes = {node.name: node for node in live.facts.nodes()}
    room = {}
    for demand in demands:
        shunned = {n for other in demands if demand.shuns(other) for n in staying[other.role]}
        usable = [n for n in nodes.values() if n.name not in shunned and not demand.barred_from(n)]
        room[demand.role] = _free(live, usable, leaving, _priority(live, demand.spec))
    return Fit(demands, nodes, room, staying)


def _uid(pod: KubeObject) -> str:
    return pod["metadata"]["uid"]


def _priority(live: Live, spec: KubeObject) -> int:
    """The scheduler evicts pods below this priority to make room."""
    name = spec.get("priorityClassName")
    for item in live.facts.all(PRIORITY_CLASS):
        if name_of(item) == name if name else item.get("globalDefault"):
            return -(2**31) if item.get("preemptionPolicy") == "Never" else item["value"]
    return 0


def _free(live: Live, nodes: list[Node], leaving: set[str], priority: int) -> dict[str, Amounts]:
    free = {node.name: dict(node.allocatable) for node in nodes}
    for tenant in live.facts.tenants() if free else ():
        left = free.get(tenant.node)
        if left and tenant.priority >= priority and tenant.uid not in leaving:
            for name, amount in tenant.requests.items():
                left[name] = left.get(name, 0) - amount
    return free


def _has_autoscaler(live: Live) -> bool:
    try:
        return bool(
            live.facts.has_group("karpenter.sh")
            or live.facts.get(CONFIG_MAP, "cluster-autoscaler-status", "kube-system")
        )
    except ClusterError:
        return False


def unless_autoscaled(live: Live, key: str, message: str) -> Problem:
    if _has_autoscaler(live):
        return warning(key, f"{message} The cluster's node autoscaler may add what is missing.")
    return Problem(key, message)
