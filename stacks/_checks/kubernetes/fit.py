"""The pods that an update starts, and the room that the nodes have for them."""

from collections.abc import Callable
from dataclasses import dataclass

from ....inputs._problems import Problem, warning
from ....kube._autoscalers import karpenter_label_advice, node_autoscaler
from ....kube._client import ClusterError
from ....kube._objects import KubeObject
from ....kube._room import free_on, priority_of
from ....kube._scheduling import Demand, FreeByRole, Node
from .cluster_state import ClusterState


@dataclass(frozen=True)
class Fit:
    demands: list[Demand]
    nodes: dict[str, Node]
    room: FreeByRole
    staying: dict[str, list[str]]
    """For each role, the nodes of the pods that keep running."""

    def on(self, keep: Callable[[Demand, Node], bool]) -> FreeByRole:
        return {
            d.role: {n: free for n, free in self.room[d.role].items() if keep(d, self.nodes[n])}
            for d in self.demands
        }


def fit_of(cluster: ClusterState, old_engine_stays: bool = False) -> Fit:
    """The pods to place, and the room there is once the stack's outgoing pods have left."""
    lingering = cluster.pods_kept_for_blue_green() if old_engine_stays else []
    return cluster.facts.once(("fit", bool(lingering)), lambda: _read_fit(cluster, lingering))


def _read_fit(cluster: ClusterState, lingering: list[KubeObject]) -> Fit:
    leaving = {_uid(pod) for pod in cluster.deployed.own_pods()} - {_uid(pod) for pod in lingering}
    demands, staying = [], {}
    for group in cluster.context.running_groups:
        current = [
            pod
            for pod in cluster.engine_pods(group.role)
            if cluster.is_current(pod, group) and pod["spec"].get("nodeName")
        ]
        # Which pods a scale-down removes is not known, so any of their nodes may come free.
        kept = current if len(current) <= group.pods else []
        leaving -= {_uid(pod) for pod in kept}
        staying[group.role] = [pod["spec"]["nodeName"] for pod in kept]
        count = max(0, group.pods - len(current))
        # Pods that a lost node left waiting must not hold up another change, such as a revocation.
        count = count if count and cluster.starts_pods(group) else 0
        demands.append(Demand(group.role, group.spec, group.labels, count))
    if not any(demand.count for demand in demands):
        return Fit([], {}, {}, staying)
    nodes = {node.name: node for node in cluster.facts.nodes()}
    room = {}
    for demand in demands:
        shunned = {n for other in demands if demand.shuns(other) for n in staying[other.role]}
        usable = [n for n in nodes.values() if n.name not in shunned and not demand.barred_from(n)]
        room[demand.role] = free_on(
            cluster.facts, usable, leaving, priority_of(cluster.facts, demand.spec)
        )
    return Fit(demands, nodes, room, staying)


def _uid(pod: KubeObject) -> str:
    return pod["metadata"]["uid"]


def unless_autoscaled(cluster: ClusterState, key: str, message: str) -> Problem:
    try:
        autoscaler = node_autoscaler(cluster.facts)
    except ClusterError:
        autoscaler = None
    if not autoscaler:
        return Problem(key, message)
    message += " The cluster's node autoscaler may add what is missing."
    if autoscaler == "Karpenter" and key != "jobs":
        selector = cluster.context.workers[0].spec.get("nodeSelector", {})
        message += f" {karpenter_label_advice(selector)}"
    return warning(key, message.strip())
