"""Starts the pre-pull Jobs. Nothing waits for them."""

import asyncio
from collections.abc import Mapping, Sequence

import pulumi

from ...kube._objects import name_of
from .._base.cluster import Cluster
from .._base.resources import SKIP_AWAIT, Component, Ready
from .objects import PrePull, confined_spec


class ImagePrePull(Component):
    """Nothing waits for it, and its pods' failures fail nothing."""

    def __init__(
        self,
        name: str,
        pulls: Mapping[str, PrePull],
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("ImagePrePull", name, cluster, after, opts)
        for pull in pulls.values():
            job = pull.job
            if pull.gpus and not pulumi.runtime.is_dry_run():
                spec = asyncio.to_thread(confined_spec, lambda: cluster.client, pull)
                job = {**job, "spec": pulumi.Output.from_input(spec)}
            # Named by a hash of all but the nodes, whose coming and going is no change.
            role = name_of(pull.job).rpartition("-")[2]
            # With any other wait, each refresh would call a failed Job unhealthy and update it.
            self._add(role, job, annotations=SKIP_AWAIT, ignore_changes=["spec"])
        self.register_outputs({})
