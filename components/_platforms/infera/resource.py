from collections.abc import Sequence

import pulumi

from ..._base.cluster import Cluster
from ..._base.resources import Ready
from ..._engine.resource import EngineComponent, require_roles, with_commands
from .args import InferaArgs
from .objects import infera_workload


class InferaDeployment(EngineComponent):
    """Kimi on AMD Infera. Pass the operator's and the download's `ready` in `after`."""

    def __init__(
        self,
        name: str,
        args: InferaArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require_roles(args)
        worker = f"infera.engine.{args.engine}"
        args = with_commands(args, lambda role: "infera.server" if role == "frontend" else worker)
        super().__init__("InferaDeployment", name, cluster, after, opts, args)
        self._start(args, infera_workload(args))
