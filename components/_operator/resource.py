"""Owns one Helm release. Helm leaves the CRDs and the namespace behind, and so do we."""

from collections.abc import Sequence

import pulumi
from pulumi_kubernetes.helm.v3 import Release, RepositoryOptsArgs

from .._cluster import Cluster
from .._resources import Component, Ready, all_ready
from .args import OperatorArgs

_TIMEOUT_SECONDS = 900


class Operator(Component):
    release: Release

    def __init__(
        self,
        name: str,
        args: OperatorArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("Operator", name, cluster, after, opts, args)
        # A Release, because the v4 Chart drops the hooks that create Dynamo's queues.
        self.release = Release(
            f"{name}-release",
            name=args.release,
            namespace=args.namespace,
            create_namespace=True,
            chart=args.chart,
            version=args.version,
            repository_opts=RepositoryOptsArgs(repo=args.repository) if args.repository else None,
            values=args.values,
            timeout=_TIMEOUT_SECONDS,
            opts=self._options(delete_before_replace=True, retain_on_delete=args.retain),
        )
        self.ready = all_ready(self.release)
        self.register_outputs({"release": args.release})
