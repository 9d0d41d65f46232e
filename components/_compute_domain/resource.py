from collections.abc import Sequence

import pulumi

from .._base.cluster import Cluster
from .._base.resources import Component, KubeResource, Ready, all_ready
from .args import ComputeDomainArgs, compute_domain_object


class ComputeDomain(Component):
    """Put the DRA driver's `ready` in `after`, and this `ready` in the pods' owner's.

    That gives the order of deletion too: pods whose domain went first never terminate.
    """

    resource: KubeResource
    channel_template: str

    def __init__(
        self,
        name: str,
        args: ComputeDomainArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("ComputeDomain", name, cluster, after, opts, args)
        # A renamed domain is another resource, so that the old one goes only after its pods.
        self.resource = self._add(f"domain-{args.name}", compute_domain_object(args))
        self.channel_template = args.channel_template
        self.ready = all_ready(self.resource)
        self.register_outputs({"channelTemplate": self.channel_template})
