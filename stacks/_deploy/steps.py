"""Work that the program does itself between two resources, and skips in a preview."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import pulumi

from ...components._cluster import Cluster
from ...components._resources import SKIP_AWAIT, Component, Ready, all_ready
from ...kube._objects import KubeObject


def then(after: Sequence[Ready | pulumi.Resource], work: Callable[[], Awaitable[object]]) -> Ready:
    """Resolves once `after` has been created and `work` is done."""

    async def run(parts: Sequence[pulumi.Resource]) -> Sequence[pulumi.Resource]:
        if not pulumi.runtime.is_dry_run():
            await work()
        return parts

    return all_ready(*after).apply(lambda parts: _created(parts).apply(lambda _: run(parts)))


def _created(parts: Sequence[pulumi.Resource]) -> pulumi.Output[object]:
    # A URN is known in a preview too, and in an update only once its resource is there.
    return pulumi.Output.all(*(part.urn for part in parts), None)


class Objects(Component):
    """Plain objects, by role, under the type token `kind`."""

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
            self._add(role, item, after, SKIP_AWAIT if item["kind"] == "Service" else None)
            for role, item in items.items()
        )
        return all_ready(*made)
