"""Owns the namespace and the claim, and deletes neither. The storage class is the user's."""

from collections.abc import Sequence

import pulumi

from ..cluster import Cluster
from ..resources import Component, Ready, all_ready
from .args import CacheVolume, ModelCacheArgs, claim_object, namespace_object


class ModelCache(Component):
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
    ) -> None:
        super().__init__("ModelCache", name, cluster, after, opts)
        namespace = self._keep("namespace", namespace_object(args.namespace))
        claim = self._keep("claim", claim_object(args), [namespace])
        self.volume = args.volume
        self.identity = claim.metadata.apply(lambda metadata: metadata.get("uid", ""))
        self.namespace_ready = all_ready(namespace)
        self.ready = all_ready(claim)
        self.register_outputs({"claim": args.claim})
