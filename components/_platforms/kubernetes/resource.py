from collections.abc import Sequence

import pulumi

from ..._cluster import Cluster
from ..._engine.args import EngineArgs
from ..._engine.resource import Engine
from ..._resources import Ready
from .objects import plain_workload


class PlainDeployment(Engine):
    """The small model on ollama. It needs no operator and no GPU."""

    def __init__(
        self,
        name: str,
        args: EngineArgs,
        cluster: Cluster,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("PlainDeployment", name, cluster, after, opts)
        self._start(plain_workload(args), args.load_timeout_seconds)
