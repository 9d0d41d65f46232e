"""What each kind of cache is built with, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pulumi

from ...kube._client import NODE, ClusterError, Kind
from ...kube._objects import KubeObject, dig
from ...kube._scheduling import HOSTNAME
from .._base.cluster import Cluster
from .args import CacheVolume


@dataclass(frozen=True)
class CacheBuilder:
    """What a kind of cache builds with."""

    name: str
    parent: pulumi.Resource
    namespace: str
    cluster: Cluster | None
    """None where it may not be asked."""
    keep: Callable[..., pulumi.Resource]
    """(role, object, after): a Kubernetes object that stays, and that the cache waits for."""

    def live(self, kind: Kind, name: str, namespaced: bool = True) -> KubeObject | None:
        """None also where the cluster does not say. It then refuses a wrong guess itself."""
        try:
            namespace = self.namespace if namespaced else None
            return self.cluster.client.get(kind, name, namespace) if self.cluster else None
        except ClusterError:
            return None

    def node_uid(self, host_name: str) -> str:
        try:
            nodes = (
                self.cluster.client.each(NODE, labels={HOSTNAME: host_name}) if self.cluster else []
            )
            return dig(list(nodes), 0, "metadata", "uid", default="")
        except ClusterError:
            return ""


@dataclass(frozen=True)
class Attached:
    """A cache as it is on the cluster."""

    volume: CacheVolume
    identity: pulumi.Input[str]


def uid_of(resource: Any) -> pulumi.Output[str]:
    return resource.metadata.apply(lambda metadata: metadata.get("uid", ""))
