"""Owns the namespace and the storage, and deletes neither. A storage class is the user's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pulumi

from ...kube._client import NODE, ClusterError, Kind
from ...kube._objects import KubeObject, dig
from ...recipes._problems import Refused
from .._cluster import Cluster
from .._pod_parts import HOSTNAME
from .._resources import Component, Ready, all_ready
from .args import CacheVolume, ModelCacheArgs, namespace_object


@dataclass(frozen=True)
class Site:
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


class ModelCache(Component):
    """With `offline`, a preview does not look at what is on the cluster already."""

    volume: CacheVolume
    identity: pulumi.Output[str]
    """Changes when the storage behind the cache does, and so runs the download again."""
    namespace_ready: Ready

    def __init__(
        self,
        name: str,
        args: ModelCacheArgs,
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        offline: bool = False,
    ) -> None:
        super().__init__("ModelCache", name, cluster, after, opts)
        namespace = self._keep("namespace", namespace_object(args.namespace))
        kept = [namespace]

        def keep(
            role: str, item: KubeObject, after: Sequence[pulumi.Resource] = ()
        ) -> pulumi.Resource:
            kept.append(self._keep(role, item, [namespace, *after]))
            return kept[-1]

        asked = None if offline and pulumi.runtime.is_dry_run() else cluster
        try:
            attached = args.attach(Site(name, self, args.namespace, asked, keep))
        except Refused as refusal:
            raise pulumi.RunError(f"Refused.\n{refusal}") from None
        self.volume = attached.volume
        self.identity = pulumi.Output.from_input(attached.identity)
        self.namespace_ready = all_ready(namespace)
        self.ready = all_ready(*kept)
        self.register_outputs({"claim": args.claim})
