from collections.abc import Sequence

import pulumi

from ..._cluster import Cluster
from ..._engine.resource import Engine
from ..._resources import Ready
from .args import InferaArgs
from .objects import infera_workload


class InferaDeployment(Engine):
    """Kimi on AMD Infera. Pass the operator's and the download's `ready` in `after`."""

    def __init__(
        self,
        name: str,
        args: InferaArgs,
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("InferaDeployment", name, cluster, after, opts)
        self._start(infera_workload(args), args.load_timeout_seconds)
