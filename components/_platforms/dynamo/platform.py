from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from ....inputs._problems import Problem, refuse_any
from ....kube._client import Kind
from ....kube._objects import KubeObject
from ....recipes._roles import RoleName
from ..._compute_domain.args import compute_domain_object
from ..._engine.args import EngineArgs, Role
from ..._engine.platform import DeployContext, OperatorState, Platform, PlatformInputs, Reference
from ..._engine.stopping import LEAVE_SECONDS, draining, sleep
from ..._engine.workload import Workload
from .args import DynamoArgs
from .gang_scheduling import HELM_VALUES, orchestrator_problems, queues
from .limits import CHECKS, env_order_problems
from .objects import component_name, dynamo_workload

if TYPE_CHECKING:
    from ..._engine.resource import Engine


class Dynamo(Platform[DynamoArgs]):
    name = "dynamo"
    engines = ("vllm", "sglang", "trtllm")
    config_keys = ("dynamo",)
    checks = CHECKS
    restarts_workers_together = True
    engine_kinds = (Kind("nvidia.com/v1beta1", "DynamoGraphDeployment"),)
    injected_env_prefixes = ("GROVE_", "DYNAMO_")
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
        return {"dynamo": HELM_VALUES if args.multi_node else {}, **driver}

    def reference_problems(self, workload: Workload) -> Iterable[Problem]:
        return [problem for group in workload.groups for problem in env_order_problems(group)]

    def references(self, workload: Workload, installs: Collection[str]) -> Iterable[Reference]:
        return queues(workload.engine, "dynamo" in installs)

    def operator_problems(self, args: DynamoArgs, operators: OperatorState) -> Iterable[Problem]:
        needs_one = args.multi_node and "dynamo" in operators.present
        return orchestrator_problems(operators) if needs_one else []

    def drained(self, name: RoleName, role: Role, seconds: int) -> Role:
        if name == "frontend":
            env = {"DYN_HTTP_GRACEFUL_SHUTDOWN_TIMEOUT_SECS": seconds}
            return draining(role, seconds, sleep(LEAVE_SECONDS), env)
        # Only the first rank waits by itself. The others would stop from under its streams.
        is_other_rank = (
            "tr '\\0' ' ' </proc/1/cmdline | grep -Eq -e '--headless|--node-rank[ =][1-9]'"
        )
        wait = ["sh", "-c", f"if {is_other_rank}; then sleep {seconds}; fi"]
        env = {"DYN_GRACEFUL_SHUTDOWN_GRACE_PERIOD_SECS": seconds}
        return draining(role, seconds, wait if role.node_count > 1 else None, env)

    def rolling_losses(self, args: DynamoArgs, restarting: Collection[str]) -> Iterable[str]:
        counts = [role.replicas for name, role in args.workers.items() if name in restarting]
        if counts and args.disaggregated:
            yield "prefill and decode roll apart, and an old one cannot pair with a new one"
        elif 2 in counts:
            yield "of two replicas, the last old one goes before the frontend has the first new one"

    def scale_target(self, args: DynamoArgs, workload: Workload, role: RoleName) -> KubeObject:
        return {
            "apiVersion": "nvidia.com/v1beta1",
            "kind": "DynamoGraphDeploymentScalingAdapter",
            "name": f"{workload.name}-{component_name(args, role).lower()}",
        }

    def replicas_patch(self, args: DynamoArgs, role: RoleName) -> KubeObject:
        return {"components": [{"name": component_name(args, role), "replicas": "COUNT"}]}

    def deploy(self, name: str, args: DynamoArgs, context: DeployContext) -> "Engine":
        from .resource import DynamoDeployment

        return DynamoDeployment(name, args, context.cluster, context.after, context.opts)
