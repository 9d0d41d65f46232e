"""The scheduler's hard rules, as far as they can prove that pods do not fit.

A rule that is left out here can only make more pods fit, so a shortage is always real.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..inputs._quantities import quantity
from ._objects import KubeObject, containers_of, dig

HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}

Amounts = dict[str, int]
"""Resource name to thousandths of its unit."""
ONE = 1000


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: Sequence[KubeObject]
    cordoned: bool
    allocatable: Amounts
    runtime: str = ""
    """Such as cri-o://1.34.1."""


@functools.lru_cache(maxsize=4096)
def _thousandths(text: str | int | float) -> int:
    return math.ceil(quantity(text) * ONE)


def amounts(quantities: Mapping[str, Any]) -> Amounts:
    return {name: _thousandths(text) for name, text in quantities.items()}


def amount_text(resource: str, amount: int) -> str:
    if "memory" in resource or "storage" in resource or "hugepages" in resource:
        return f"{round(amount / ONE / 2**30, 2):g}Gi"
    return f"{amount / ONE:g}"


def pod_requests(spec: KubeObject, part: str = "requests") -> Amounts:
    """What the scheduler sets aside for a pod, or with `part` its limits."""

    def of(container: KubeObject) -> Counter[str]:
        resources = container.get("resources") or {}
        # A request that is left out equals the limit.
        return Counter(amounts({**resources.get("limits", {}), **resources.get(part, {})}))

    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", []):
        peak |= running + of(container)
        if container.get("restartPolicy") == "Always":
            running += of(container)
    for container in spec.get("containers", []):
        running.update(of(container))
    total = Counter({**(running | peak), **amounts(dig(spec, "resources", part, default={}))})
    total.update(amounts(spec.get("overhead", {})))
    return {**total, "pods": ONE}


def _holds(expression: KubeObject, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values", [])
    operator = expression["operator"]
    if operator in ("Gt", "Lt"):
        try:
            difference = int(value or "") - int(values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if operator == "Gt" else difference < 0
    found = value in values if operator in ("In", "NotIn") else value is not None
    return found == (operator in ("In", "Exists"))


def selects(selector: KubeObject | None, labels: Mapping[str, str]) -> bool:
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_holds(item, labels) for item in selector.get("matchExpressions", []))
    )


def node_terms(spec: KubeObject) -> list[KubeObject]:
    return dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=[])


def pinned_hosts(spec: KubeObject) -> set[str] | None:
    """The only host names that the pod can run on, if it is confined to some."""
    limits = []
    if host := dig(spec, "nodeSelector", HOSTNAME):
        limits.append({host})
    per_term = [
        [
            set(item.get("values", []))
            for item in term.get("matchExpressions", [])
            if (item["key"], item["operator"]) == (HOSTNAME, "In")
        ]
        for term in node_terms(spec)
    ]
    if per_term and all(per_term):
        limits.append({host for hosts in per_term for host in set.intersection(*hosts)})
    return set.intersection(*limits) if limits else None


def _tolerates(toleration: KubeObject, taint: KubeObject) -> bool:
    return (
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and (
            toleration.get("operator") not in (None, "", "Equal")
            or toleration.get("value", "") == taint.get("value", "")
        )
    )


@dataclass
class Demand:
    """`count` pods of one kind that are to be placed."""

    role: str
    spec: KubeObject
    labels: Mapping[str, str]
    count: int
    requests: Amounts = field(init=False)

    def __post_init__(self) -> None:
        self.requests = {name: need for name, need in pod_requests(self.spec).items() if need}

    @functools.cached_property
    def _tolerations(self) -> list[KubeObject]:
        # Managed clusters add a toleration for each device that a pod asks for.
        devices = [name for name in self.requests if "/" in name]
        added = [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in devices]
        return [*self.spec.get("tolerations", []), *added]

    @functools.cached_property
    def _host_ports(self) -> set[tuple[int, str]]:
        key = "containerPort" if self.spec.get("hostNetwork") else "hostPort"
        return {
            (port[key], port.get("protocol", "TCP"))
            for container in containers_of(self.spec)
            for port in container.get("ports", [])
            if port.get(key) and not port.get("hostIP")
        }

    @functools.cached_property
    def one_per_node(self) -> bool:
        return self.shuns(self)

    def barred_from(self, node: Node) -> str | None:
        """Why the pod cannot run on `node`, however empty it is."""
        if name := self.spec.get("nodeName"):
            return None if name == node.name else f"not the node {name}"
        for key, value in self.spec.get("nodeSelector", {}).items():
            if node.labels.get(key) != value:
                return f"without the label {key}={value}"
        if (terms := node_terms(self.spec)) and not any(
            all(_holds(item, node.labels) for item in term.get("matchExpressions", []))
            and all(
                _holds(item, {"metadata.name": node.name}) for item in term.get("matchFields", [])
            )
            for term in terms
        ):
            return "outside its `nodes` or node affinity"
        for name in self.requests:
            if "/" in name and not node.allocatable.get(name):
                return f"without {name}"
        for taint in [*([_CORDON] if node.cordoned else []), *node.taints]:
            if taint["effect"] != "PreferNoSchedule" and not any(
                _tolerates(toleration, taint) for toleration in self._tolerations
            ):
                return "cordoned" if taint is _CORDON else f"with the taint {taint['key']}"
        return None

    def terms(self, kind: str, topology: str) -> Iterator[KubeObject]:
        """Its required `podAffinity` or `podAntiAffinity` towards its own deployment's pods."""
        narrowing = ("namespaces", "namespaceSelector", "matchLabelKeys", "mismatchLabelKeys")
        for term in dig(self.spec, "affinity", kind, REQUIRED, default=[]):
            if term["topologyKey"] == topology and not any(key in term for key in narrowing):
                yield term

    def shuns(self, other: "Demand") -> bool:
        """Whether a pod of each can never share a node."""
        return bool(self._host_ports & other._host_ports) or any(
            selects(term.get("labelSelector"), second.labels)
            for first, second in ((self, other), (other, self))
            for term in first.terms("podAntiAffinity", HOSTNAME)
        )


@dataclass(frozen=True)
class Shortage:
    demands: Sequence[Demand]
    room: int
    """How many of their pods the nodes can hold, at most."""


FreeByRole = Mapping[str, Mapping[str, Amounts]]
"""For each role, what is free on each node that its pods may use."""


def slots(demand: Demand, free: Amounts) -> int:
    most = min(max(0, free.get(name, 0)) // need for name, need in demand.requests.items())
    return min(most, 1 if demand.one_per_node else demand.count)


def shortage(demands: Sequence[Demand], room: FreeByRole) -> Shortage | None:
    """The smallest set of roles that the nodes cannot hold together."""
    waiting = [demand for demand in demands if demand.count]
    for size in range(1, len(waiting) + 1):
        for together in itertools.combinations(waiting, size):
            most = most_pods(together, room)
            if most < sum(demand.count for demand in together):
                return Shortage(together, most)
    return None


def most_pods(demands: Sequence[Demand], room: FreeByRole) -> int:
    pairs = itertools.combinations_with_replacement(demands, 2)
    alone = all(first.shuns(second) for first, second in pairs)
    nodes = {node for demand in demands for node in room[demand.role]}
    return sum(_most_on(node, demands, room, alone) for node in nodes)


def _most_on(node: str, demands: Sequence[Demand], room: FreeByRole, alone: bool) -> int:
    """An upper bound: each resource in turn is given to the pods that ask least of it."""
    here = [(demand, room[demand.role][node]) for demand in demands if node in room[demand.role]]
    fitting = [(demand, slots(demand, free)) for demand, free in here]
    most = sum(count for _, count in fitting)
    if alone or most <= 1:
        return min(most, 1)
    for name in {name for demand, _ in fitting for name in demand.requests}:
        left, placed = max(0, *(free.get(name, 0) for _, free in here)), 0
        for need, count in sorted((demand.requests.get(name, 0), n) for demand, n in fitting):
            taken = min(count, left // need) if need else count
            left, placed = left - taken * need, placed + taken
        most = min(most, placed)
    return most
