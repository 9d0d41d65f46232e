from typing import TYPE_CHECKING, Any

from ...kube._objects import KubeObject
from ...recipes._problems import Problem, refuse_any
from .._compute_domain.args import compute_domain_object
from .._engine.args import EngineArgs
from .._engine.platform import Platform, PlatformInputs, Wiring
from .._engine.workload import Workload
from .args import DynamoArgs
from .limits import limit_problems
from .objects import dynamo_workload

if TYPE_CHECKING:
    from .._engine.resource import Engine

_GANG_SCHEDULING = {
    "global": {"grove": {"install": True}, "kai-scheduler": {"install": True}},
    # KAI would otherwise evict a gang that is short of a pod for a minute. It must be text.
    "kai-scheduler": {"scheduler": {"args": {"default-staleness-grace-period": "-1s"}}},
}


class Dynamo(Platform[DynamoArgs]):
    name = "dynamo"
    config_keys = ("dynamo",)
    unusable_role_keys = dict.fromkeys(("rdma.gidIndex", "rdma.libionic"), "only Infera reads it")
    derived_flags = {
        "model": "weights.repo",
        "model-path": "weights.repo",
        "model-name": "servedModel",
        "served-model-name": "servedModel",
        "http-port": "expose",
    }

    def configure(self, common: EngineArgs, inputs: PlatformInputs) -> DynamoArgs:
        own = {**inputs.options, **inputs.settings.get("dynamo", {})}
        args = DynamoArgs.parse({**dict(common), **own, "nvlink": inputs.gpu.compute_domain})
        refuse_any(
            Problem(f"dynamo.{key}", f"{reason}. Remove the key.")
            for key, unusable, reason in (
                ("queue", args.queue and not args.multi_node, "only multi-node targets use KAI"),
                ("clique", args.clique and not args.compute_domain, "no NVLink spans its nodes"),
            )
            if unusable
        )
        return args

    def render(self, args: DynamoArgs) -> Workload:
        return dynamo_workload(args)

    def objects(self, args: DynamoArgs) -> list[KubeObject]:
        domain = [compute_domain_object(args.compute_domain)] if args.compute_domain else []
        return [*domain, *super().objects(args)]

    def operators(self, args: DynamoArgs) -> dict[str, dict[str, Any]]:
        driver = {"dra": {}} if args.compute_domain else {}
        return {"dynamo": _GANG_SCHEDULING if args.multi_node else {}, **driver}

    def problems(self, args: DynamoArgs, workload: Workload) -> list[Problem]:
        return limit_problems(args, workload)

    def deploy(self, name: str, args: DynamoArgs, wiring: Wiring) -> "Engine":
        from .resource import DynamoDeployment

        return DynamoDeployment(name, args, wiring.cluster, wiring.after, wiring.opts)
