import functools
from collections.abc import Sequence

import pulumi

from ....recipes._roles import RoleName
from ..._base.cluster import Cluster
from ..._base.resources import Ready
from ..._engine.resource import EngineComponent, require_roles, with_commands
from .args import DynamoArgs
from .objects import dynamo_workload


class DynamoDeployment(EngineComponent):
    """Kimi on NVIDIA Dynamo, with its ComputeDomain if it needs one.

    Pass the operators' and the download's `ready` in `after`. The CRDs are the operator's.
    """

    def __init__(
        self,
        name: str,
        args: DynamoArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        require_roles(args)
        args = with_commands(args, functools.partial(_module, args))
        super().__init__("DynamoDeployment", name, cluster, after, opts, args)
        self._start(args, dynamo_workload(args))


def _module(args: DynamoArgs, role: RoleName) -> str | None:
    """Only in NVIDIA's images: another may have an entrypoint that takes the flags."""
    is_nvidias = "/ai-dynamo/" in (args.roles[role].image or "")
    return f"dynamo.{role if role == 'frontend' else args.engine}" if is_nvidias else None
