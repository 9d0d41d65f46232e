"""The plan of a stack on Kubernetes: the args of every component."""

from dataclasses import dataclass
from typing import Any

from ....components._endpoint.args import EndpointArgs
from ....components._endpoint.objects import endpoint_objects
from ....components._engine.args import EngineArgs, Role
from ....components._engine.platform import Platform, PlatformInputs
from ....components._engine.pods import config_key
from ....components._engine.workload import Workload
from ....components._names import dns_safe
from ....components._operator.args import OperatorArgs, OperatorSettings, operator_args
from ....components._smoke.args import SmokeTestArgs
from ....components._smoke.objects import smoke_job
from ....inputs._problems import Problem, refuse_any
from ....kube._client import Client, ClusterError
from ....kube._objects import KubeObject
from ....recipes._layers import merge_values
from ....recipes._roles import RoleName
from ..._config.stack import Stack
from ..._config.typed_keys import TypedKeys
from ..base import Plan
from ..recipe import Recipe, refuse_unsupported
from .endpoint import plan_endpoint
from .inputs import PlanInputs
from .loading import with_loading
from .pod_templates import pod_problems, role_templates
from .record import Record, record_object
from .smoke import plan_smoke
from .unsupported_keys import unsupported_keys
from .weights import WeightsPlan, plan_weights

DEFAULT_NAMESPACE = "kimi-serving"


@dataclass(frozen=True)
class KubernetesPlan(Plan):
    inputs: PlanInputs
    weights: WeightsPlan
    operators: dict[str, OperatorArgs]
    """Every operator that the engine needs, whoever installs it."""
    engine: EngineArgs
    workload: Workload
    endpoint: EndpointArgs
    smoke: SmokeTestArgs

    @property
    def name(self) -> str:
        return self.inputs.name

    @property
    def namespace(self) -> str:
        return self.inputs.namespace

    @property
    def platform(self) -> Platform[Any]:
        return self.inputs.platform

    @property
    def installs(self) -> dict[str, OperatorArgs]:
        """The operators that this stack installs."""
        own = self.stack.settings.operators
        return {
            name: args
            for name, args in self.operators.items()
            if name not in own or own[name].install
        }

    @property
    def record(self) -> Record:
        return Record(
            stack=self.stack.identity,
            name=self.name,
            namespace=self.namespace,
            uses=list(self.operators),
            installs=list(self.installs),
            retains=[name for name, args in self.installs.items() if args.retain],
            id=self.stack.state.id if self.stack.state else None,
        )

    @property
    def gpus(self) -> int:
        return self.workload.gpus

    def connect(self) -> Client:
        for key in self.stack.provider.encrypted:
            if not getattr(self.stack.settings.cluster, key):
                raise ClusterError(f"`kubernetes:{key}` is a secret, which only Pulumi can read")
        return Client(self.stack.kubeconfig, self.stack.context)

    def documents(self) -> list[KubeObject]:
        # The pre-pull is made from the roles' pod specs, which a patch may have broken.
        faults = pod_problems(TypedKeys(self.stack.settings), role_templates(self.workload.groups))
        refuse_any(fault for fault in faults if fault.check is None)
        running = not self.stack.settings.paused
        return [
            *self.weights.objects(self.workload),
            record_object(self.record),
            *(self.platform.objects(self.engine) if running else []),
            *endpoint_objects(self.endpoint),
            *(smoke_job(self.smoke).objects() if running else []),
        ]


def plan_kubernetes(stack: Stack, recipe: Recipe, platform: Platform[Any]) -> KubernetesPlan:
    settings = stack.settings
    refuse_unsupported(recipe, unsupported_keys(recipe, platform))
    inputs = PlanInputs(
        stack=stack,
        recipe=recipe,
        platform=platform,
        name=settings.name or dns_safe(stack.name),
        namespace=settings.namespace or recipe.common.namespace or DEFAULT_NAMESPACE,
        roles=_roles(recipe, platform),
    )
    weights = plan_weights(inputs)
    engine = with_loading(inputs, weights.download, _engine_args(inputs, weights))
    operators = _operators(inputs, engine)
    if own := next(iter(operators.values()), None):
        engine = engine.model_copy(update={"operator_namespace": own.namespace})
    workload = platform.render(engine)
    endpoint = plan_endpoint(inputs, workload)
    return KubernetesPlan(
        stack=stack,
        recipe=recipe,
        inputs=inputs,
        weights=weights.read_by(workload),
        operators=operators,
        engine=engine,
        workload=workload,
        endpoint=endpoint,
        smoke=plan_smoke(inputs, workload, endpoint),
    )


def _roles(recipe: Recipe, platform: Platform[Any]) -> dict[RoleName, Role]:
    frontend: list[RoleName] = ["frontend"] if platform.has_frontend else []
    roles: dict[RoleName, Role] = {
        name: recipe.role(name) for name in frontend + recipe.worker_roles
    }
    refuse_any(
        Problem(f"{config_key(name)}.image", "the recipe names no image for this role. Set it.")
        for name, role in roles.items()
        if not role.image
    )
    return roles


def _engine_args(inputs: PlanInputs, weights: WeightsPlan) -> EngineArgs:
    recipe, settings = inputs.recipe, inputs.settings
    common = EngineArgs(
        name=inputs.name,
        namespace=inputs.namespace,
        engine=recipe.target.engine,
        served_model=recipe.served_model,
        load_timeout_seconds=recipe.load_timeout_seconds,
        gpu_resource=recipe.gpu.resource,
        roles=inputs.roles,
        weights=weights.download.weights,
        images=settings.images,
    )
    own = {
        key: value
        for key, value in settings.given().items()
        if key in inputs.platform.config_keys and value is not None
    }
    extra = PlatformInputs(recipe.gpu, recipe.common.options, own, inputs.jobs)
    return inputs.platform.configure(common, extra)


def _operators(inputs: PlanInputs, engine: EngineArgs) -> dict[str, OperatorArgs]:
    recipe, settings = inputs.recipe, inputs.settings
    needed = inputs.platform.operators(engine)
    refuse_any(
        Problem(f"operators.{name}", f"{recipe.target} does not use it. Remove the key.")
        for name in settings.operators
        if name not in needed
    )
    return {
        name: operator_args(
            recipe.catalogue.operators[name],
            merge_values(values, recipe.common.operators.get(name, {})),
            settings.operators.get(name, OperatorSettings()),
            settings.images,
        )
        for name, values in needed.items()
    }
