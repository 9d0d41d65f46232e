from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from ..engine.args import EngineArgs
from ..engine.platform import Platform, PlatformInputs
from ..engine.workload import Workload
from .objects import plain_workload

if TYPE_CHECKING:
    import pulumi

    from ..cluster import Cluster
    from ..engine.resource import Engine
    from ..resources import Ready


class Plain(Platform[EngineArgs]):
    name = "kubernetes"
    has_frontend = False
    unusable_role_keys: ClassVar = {"rdma": "the small model runs on one CPU pod"}

    def configure(self, common: EngineArgs, inputs: PlatformInputs) -> EngineArgs:
        return common

    def render(self, args: EngineArgs) -> Workload:
        return plain_workload(args)

    def deploy(
        self,
        name: str,
        args: EngineArgs,
        cluster: "Cluster",
        secrets: Mapping[str, "pulumi.Input[str]"],
        after: Sequence["Ready"],
        opts: "pulumi.ResourceOptions",
    ) -> "Engine":
        from .resource import PlainDeployment

        return PlainDeployment(name, args, cluster, after, opts)
