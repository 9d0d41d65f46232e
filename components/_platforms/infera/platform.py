import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ....inputs._problems import Problem, Refused
from ....inputs._quantities import quantity
from ....kube._client import Kind
from ....kube._objects import KubeObject
from ....recipes._layers import merge_values
from ....recipes._roles import RoleName
from ..._engine.args import EngineArgs, Role
from ..._engine.platform import DeployContext, Platform, PlatformInputs
from ..._engine.pods import config_key
from ..._engine.stopping import draining
from ..._engine.workload import Workload
from .args import InferaArgs
from .objects import infera_workload

if TYPE_CHECKING:
    from ..._engine.resource import Engine


class Infera(Platform[InferaArgs]):
    name = "infera"
    engines = ("vllm", "sglang")
    config_keys = ("kvd",)
    claim_key = "kvd"
    engine_kinds = (Kind("infera.amd.com/v1alpha1", "InferaDeployment"),)
    unusable_role_keys = {"annotations": "Infera's operator cannot annotate pods"}
    derived_flags = {
        "model": "weights.repo",
        "model-path": "weights.repo",
        "router-tokenizer-path": "weights.repo",
        "served-model-name": "servedModel",
    }

    def configure(self, common: EngineArgs, inputs: PlatformInputs) -> InferaArgs:
        if "kvd" in inputs.settings and "kvd" not in inputs.options:
            raise Refused.because("kvd", "this target has no kvd. Set `variant: kvd` or remove it.")
        return InferaArgs.parse({**dict(common), **merge_values(inputs.options, inputs.settings)})

    def render(self, args: InferaArgs) -> Workload:
        return infera_workload(args)

    def operators(self, args: InferaArgs) -> dict[str, dict[str, Any]]:
        return {"infera": {}}

    def problems(self, args: InferaArgs, workload: Workload) -> list[Problem]:
        if not args.kvd:
            return []
        problems = [
            Problem(
                f"{config_key(name)}.replicas",
                f"got {role.replicas}, but the replicas of a role would share one kvd claim "
                "that a single node can mount. Use 1, or a variant without kvd.",
            )
            for name, role in args.workers.items()
            if role.replicas > 1 or role.autoscaling
        ]
        if args.suffix:
            advice = "two engines would share kvd's claims, which one node mounts. Use rolling."
            problems.append(Problem("rollout.strategy", advice))
        if quantity(args.kvd.size) < 2 * quantity(args.kvd.memory):
            problems.append(
                Problem(
                    "kvd.size",
                    f"got {args.kvd.size}. L3 takes half of it and must hold at least L2, so give "
                    f"twice `kvd.memory` ({args.kvd.memory}) or more.",
                )
            )
        return problems

    def sidecar_memory(self, flags: Mapping[str, str]) -> dict[str, Decimal]:
        arena = flags.get("max-bytes", "")
        return {"kvd": Decimal(arena)} if re.fullmatch("[0-9]{1,30}", arena) else {}

    def drained(self, name: RoleName, role: Role, seconds: int) -> Role:
        if name == "frontend":
            return super().drained(name, role, seconds)
        # A preStop sleep would not help: the router sends a pod requests until it has stopped.
        return draining(role, seconds, env={"INFERA_DRAIN_TIMEOUT": seconds})

    def rolling_losses(self, args: InferaArgs, restarting: Collection[str]) -> Iterable[str]:
        if args.workers.keys() & set(restarting):
            yield "Infera before v0.2.10 does not drain, so a stopping worker's streams are cut"

    def scale_target(self, args: InferaArgs, workload: Workload, role: RoleName) -> None:
        return None

    def replicas_patch(self, args: InferaArgs, role: RoleName) -> KubeObject:
        return {"services": {role: {"replicas": "COUNT"}}}

    def deploy(self, name: str, args: InferaArgs, context: DeployContext) -> "Engine":
        from .resource import InferaDeployment

        return InferaDeployment(name, args, context.cluster, context.after, context.opts)
