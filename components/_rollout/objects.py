"""The objects that go beside an engine: its disruption budgets, and a Service of its own."""

from ...kube import _labels as labels
from ...kube._objects import KubeObject, labels_of, name_of
from .._base.names import metadata
from .._endpoint.args import PORT
from .._engine.workload import PodGroup, Workload


def _beside(workload: Workload, purpose: str) -> KubeObject:
    engine = workload.engine
    name, namespace = f"{name_of(engine)}-{purpose}", engine["metadata"]["namespace"]
    return metadata(name, namespace, labels_of(engine)[labels.NAME])


def budgets(workload: Workload) -> dict[str, KubeObject]:
    """One pod of a role may be evicted at a time, so a lone replica never blocks a drain."""
    return {
        f"budget-{group.role}": {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": _beside(workload, group.role),
            "spec": {
                **_one_at_a_time(workload, group),
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
                "selector": {
                    "matchLabels": {key: group.labels[key] for key in (labels.ENGINE, labels.ROLE)}
                },
            },
        }
        for group in workload.groups
    }


def _one_at_a_time(workload: Workload, group: PodGroup) -> KubeObject:
    """`maxUnavailable` asks the pods' controller for its count, so it is used only if need be."""
    if workload.is_elastic(group.role):
        return {"maxUnavailable": 1}
    return {"minAvailable": group.pods - 1}


def direct_service(workload: Workload) -> KubeObject:
    """By this the smoke test asks an engine that takes no traffic yet."""
    port = {"name": "http", "port": PORT, "targetPort": workload.port}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _beside(workload, "direct"),
        "spec": {"selector": workload.selector, "ports": [port]},
    }


def direct_url(workload: Workload) -> str:
    place = _beside(workload, "direct")
    return f"http://{place['name']}.{place['namespace']}.svc:{PORT}/v1"
