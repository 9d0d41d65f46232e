"""Owns the namespace and the storage, and deletes neither. A storage class is the user's."""

from collections.abc import Sequence

import pulumi

from ...inputs._problems import Refused, refuse_any
from ...inputs._pulumi_internals import wait
from ...kube._client import CLAIM
from ...kube._objects import KubeObject, dig
from .._base.cluster import Cluster
from .._base.inputs import with_unknowns
from .._base.resources import Component, Ready, all_ready
from .args import CacheVolume, ModelCacheArgs, namespace_object
from .aws.args import AwsCacheArgs
from .builder import Attached, CacheBuilder, uid_of
from .existing import ExistingCacheArgs
from .host_path import HostPathCacheArgs
from .live import claim_problems, claim_to_apply, sdk_problems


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
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        offline: bool = False,
    ) -> None:
        super().__init__("ModelCache", name, cluster, after, opts, args)
        namespace = self._keep("namespace", namespace_object(args.namespace))
        kept = [namespace]

        def keep(
            role: str, item: KubeObject, after: Sequence[pulumi.Resource] = ()
        ) -> pulumi.Resource:
            kept.append(self._keep(role, item, [namespace, *after]))
            return kept[-1]

        asked = None if offline and pulumi.runtime.is_dry_run() else self._cluster
        if opts and opts.depends_on:
            wait(self.urn.future())  # One of them may be the claim that is looked for next.
        try:
            attached = _attach(args, CacheBuilder(name, self, args.namespace, asked, keep))
        except Refused as refusal:
            raise pulumi.RunError(f"Refused.\n{refusal}") from None
        self.volume = attached.volume
        self.identity = pulumi.Output.from_input(attached.identity)
        self.namespace_ready = all_ready(namespace)
        self.ready = all_ready(*kept)
        self.register_outputs({"claim": with_unknowns(args.claim)})


def _attach(args: ModelCacheArgs, builder: CacheBuilder) -> Attached:
    """Creates what this kind of cache needs."""
    if isinstance(args, HostPathCacheArgs):
        # A node that comes back under its old name may have lost its disk.
        return Attached(args.volume, ",".join(map(builder.node_uid, args.nodes)))
    live = builder.live(CLAIM, args.name)
    refuse_any([*sdk_problems(args), *claim_problems(args, live)])
    if isinstance(args, AwsCacheArgs):
        from .aws.attach import attach_aws

        return attach_aws(args, builder, live)
    volume = args.volume.as_claimed(live)
    if isinstance(args, ExistingCacheArgs):
        return Attached(volume, dig(live, "metadata", "uid", default=""))
    return Attached(volume, uid_of(builder.keep("claim", claim_to_apply(args, live))))
