"""A component of plain objects that belong to no other."""

from collections.abc import Mapping, Sequence

import pulumi

from ...components._base.cluster import Cluster
from ...components._base.resources import SKIP_AWAIT, Component, Ready, all_ready
from ...kube._objects import KubeObject


class Objects(Component):
    """Plain objects, by resource name, under the type token `kind`."""

    def __init__(
        self,
        kind: str,
        name: str,
        items: Mapping[str, KubeObject],
        cluster: Cluster,
        after: Sequence[Ready],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__(kind, name, cluster, after, opts)
        self.ready = self.add(items)
        self.register_outputs({})

    def add(self, items: Mapping[str, KubeObject], after: Sequence[Ready] = ()) -> Ready:
        # The provider would wait for a Service's pods.
        made = (
            self._add(part, item, after, SKIP_AWAIT if item["kind"] == "Service" else None)
            for part, item in items.items()
        )
        return all_ready(*made)
