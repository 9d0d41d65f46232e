"""The endpoint, planned and deployed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...components.endpoint.args import EndpointArgs
from ...components.endpoint.objects import endpoint_objects
from ...components.engine.workload import Workload
from ...kube.objects import KubeObject
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components.cluster import Cluster
    from ...components.endpoint.resource import Endpoint
    from ...components.resources import Ready


@dataclass(frozen=True)
class EndpointPlan:
    basis: Basis
    args: EndpointArgs

    def objects(self) -> list[KubeObject]:
        return endpoint_objects(self.args)

    def deploy(
        self,
        name: str,
        cluster: "Cluster",
        after: Sequence["Ready"],
        opts: "pulumi.ResourceOptions",
    ) -> "Endpoint":
        from ...components.endpoint.resource import Endpoint

        return Endpoint(f"{name}-endpoint", self.args, cluster, after=after, opts=opts)


def plan_endpoint(basis: Basis, workload: Workload) -> EndpointPlan:
    args = EndpointArgs(
        name=basis.name,
        namespace=basis.namespace,
        selector=workload.selector,
        target_port=workload.port,
    )
    return EndpointPlan(basis, args)
