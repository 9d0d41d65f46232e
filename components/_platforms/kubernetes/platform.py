from typing import TYPE_CHECKING

from ..._engine.args import EngineArgs
from ..._engine.platform import DeployContext, Platform, PlatformInputs
from ..._engine.workload import Workload
from .objects import plain_workload

if TYPE_CHECKING:
    from ..._engine.resource import Engine


class Kubernetes(Platform[EngineArgs]):
    name = "kubernetes"
    has_frontend = False
    unusable_role_keys = {"rdma": "the small model runs on one CPU pod"}

    def configure(self, common: EngineArgs, inputs: PlatformInputs) -> EngineArgs:
        return common

    def render(self, args: EngineArgs) -> Workload:
        return plain_workload(args)

    def deploy(self, name: str, args: EngineArgs, context: DeployContext) -> "Engine":
        from .resource import PlainDeployment

        return PlainDeployment(name, args, context.cluster, context.after, context.opts)
