"""Simulated nodes and storage classes."""

from collections.abc import Mapping, Sequence

from ..components._compute_domain.args import CLIQUE
from ..kube._client import NODE, Client
from ..kube._objects import KubeObject
from ..kube._scheduling import HOSTNAME
from ..recipes._schema import Gpu
from ._node.pod import now
from ._node.storage import PROVISIONER

CPU_NODE = "cpu-0"
_ROOM = {"cpu": "144", "memory": "2Ti", "ephemeral-storage": "4Ti", "pods": "110"}


def add_storage_class(client: Client, name: str, default: bool = False) -> None:
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    client.apply(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": name, "annotations": annotations},
            "provisioner": PROVISIONER,
            "allowVolumeExpansion": True,
        }
    )


def add_node(
    client: Client,
    log_port: int,
    name: str,
    labels: Mapping[str, str] | None = None,
    resources: Mapping[str, str] | None = None,
    taints: Sequence[KubeObject] = (),
) -> None:
    defaults = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    metadata = {"name": name, "labels": {**defaults, **(labels or {})}}
    client.apply({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    room = {**_ROOM, **(resources or {})}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now()}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}},
    }
    client.patch(NODE, name, None, {"status": status}, "/status")
    # This also lifts the not-ready taint that every new node is given.
    client.patch(NODE, name, None, {"spec": {"taints": list(taints)}})


def add_cpu_node(client: Client, log_port: int, labels: Mapping[str, str] | None = None) -> None:
    add_node(client, log_port, CPU_NODE, labels)


def add_gpu_node(
    client: Client,
    log_port: int,
    name: str,
    gpu: Gpu,
    labels: Mapping[str, str] | None = None,
    resources: Mapping[str, str] | None = None,
) -> None:
    own = {**gpu.labels, "kubernetes.io/arch": gpu.arch or "amd64"}
    if gpu.compute_domain:
        own[CLIQUE] = "rehearsal.0"
    devices = {gpu.resource: str(gpu.per_node)} if gpu.resource else {}
    taints = [{"key": key, "value": "true", "effect": "NoSchedule"} for key in devices]
    add_node(
        client, log_port, name, {**own, **(labels or {})}, {**(resources or {}), **devices}, taints
    )
