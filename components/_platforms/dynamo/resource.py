from collections.abc import Sequence

import pulumi

from ..._cluster import Cluster
from ..._compute_domain.resource import ComputeDomain
from ..._engine.resource import Engine
from ..._resources import Ready
from .args import DynamoArgs
from .objects import dynamo_workload


class DynamoDeployment(Engine):
    """Kimi on NVIDIA Dynamo, with its ComputeDomain if it needs one.

    Pass the operators' and the download's `ready` in `after`. The CRDs are the operator's.
    """

    def __init__(
        self,
        name: str,
        args: DynamoArgs,
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("DynamoDeployment", name, cluster, after, opts)
        needs = []
        if domain := args.compute_domain:
            child = pulumi.ResourceOptions(parent=self)
            needs.append(ComputeDomain(f"{name}-nvlink", domain, cluster, after, child).ready)
        self._start(dynamo_workload(args), args.load_timeout_seconds, needs)
