"""The plan of a stack on Kubernetes: the args of every component."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from ....components._endpoint.args import CanaryRoute, EndpointArgs
from ....components._endpoint.objects import endpoint_objects
from ....components._engine.args import EngineArgs, Role
from ....components._engine.platform import Platform, PlatformInputs
from ....components._engine.pods import config_key
from ....components._engine.workload import Workload, is_side_by_side
from ....components._names import dns_safe
from ....components._operator.args import OperatorArgs, OperatorSettings, operator_args
from ....components._rollout.objects import budgets, direct_service, direct_url
from ....components._scaling.objects import Scaler
from ....components._smoke.args import SmokeTestArgs
from ....components._smoke.objects import smoke_job
from ....inputs._problems import Problem, Refused, refuse_any
from ....kube._client import Client, ClusterError
from ....kube._objects import KubeObject, name_of
from ....recipes._layers import merge_values
from ....recipes._roles import RoleName
from ..._config.stack import Stack
from ..._config.typed_keys import TypedKeys
from ..base import Plan
from ..canary import plan_canary
from ..recipe import Recipe, refuse_unsupported
from .endpoint import plan_endpoint, plan_guard, without_redirects
from .inputs import PlanInputs
from .loading import with_loading
from .pod_templates import pod_problems, role_templates
from .record import Record, record_object
from .rollout import canary_problems, with_rollout, with_strategy
from .scaling import plan_scalers, scaler_objects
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
    """By the clients' way."""
    scalers: list[Scaler]
    canary: "KubernetesPlan | None" = None
    """Its `endpoint` is the canary's own Service."""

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
            host=self.endpoint.expose.host if self.endpoint.expose else None,
        )

    @property
    def gpus(self) -> int:
        return self.workload.gpus

    @property
    def tracks(self) -> list["KubernetesPlan"]:
        """The plan of each engine that runs: none while paused, and two with a canary."""
        return [] if self.stack.settings.paused else [self, *filter(None, [self.canary])]

    @property
    def is_side_by_side(self) -> bool:
        return is_side_by_side(self.workload.name)

    @property
    def first_smoke(self) -> SmokeTestArgs:
        """The whole test. An engine that starts beside another takes it before any traffic."""
        if not self.is_side_by_side:
            return self.smoke
        private = {"base_url": direct_url(self.workload), "proxy_url": None, "key_secret": None}
        return self.smoke.model_copy(update=private)

    def on_track(self, canary: bool) -> "KubernetesPlan":
        """For a command's --canary."""
        if canary and self.canary is None:
            raise Refused.because("--canary", "the stack file has no `canary`. Leave it out.")
        return self.canary if canary and self.canary else self

    def companions(self) -> dict[str, KubeObject]:
        """What goes beside this engine and ends with it, by role."""
        found = budgets(self.workload) if self.stack.settings.rollout.given() else {}
        if self.is_side_by_side:
            found["direct"] = direct_service(self.workload)
        for scaler in self.scalers:
            found |= scaler_objects(self.inputs, scaler)
        return {self.workload.role_of(role): item for role, item in found.items()}

    def connect(self) -> Client:
        for key in self.stack.provider.encrypted:
            if not getattr(self.stack.settings.cluster, key):
                raise ClusterError(f"`kubernetes:{key}` is a secret, which only Pulumi can read")
        return Client(self.stack.kubeconfig, self.stack.context)

    def documents(self) -> list[KubeObject]:
        # The pre-pull is made from the roles' pod specs, which a patch may have broken.
        faults = pod_problems(TypedKeys(self.stack.settings), role_templates(self.workload.groups))
        refuse_any(fault for fault in faults if fault.check is None)
        tracks = self.tracks
        objects = [
            *self.weights.objects(self.workload),
            record_object(self.record),
            *(item for track in tracks for item in track.platform.objects(track.engine)),
            *(item for track in tracks for item in track.companions().values()),
            *endpoint_objects(self.endpoint),
            *(item for track in tracks for item in smoke_job(track.first_smoke).objects()),
        ]
        return list({(item["kind"], name_of(item)): item for item in objects}.values())


def plan_kubernetes(stack: Stack, recipe: Recipe, platform: Platform[Any]) -> KubernetesPlan:
    plan = _plan_engine(stack, recipe, platform)
    if stack.settings.canary is None:
        return plan
    refuse_any(canary_problems(stack.settings))
    canary = plan_canary(stack, recipe, functools.partial(_plan_engine, platform=platform))
    if canary.workload.name == plan.workload.name:
        advice = "Give it an override, or delete the key if its overrides have been moved up."
        raise Refused.because("canary", f"would run the same pods as the stack does. {advice}")
    route = CanaryRoute(
        selector=canary.workload.selector,
        target_port=canary.workload.port,
        weight=stack.settings.canary.weight,
    )
    endpoint = plan.endpoint.model_copy(update={"canary": route})
    own = canary.endpoint.model_copy(update={"name": endpoint.canary_name})
    asked = {"base_url": own.internal_url, "track": "canary"}
    return replace(
        plan,
        weights=plan.weights.read_by(plan.workload, canary.workload),
        endpoint=endpoint,
        smoke=plan.smoke.model_copy(update={"track": "stable"}),
        canary=replace(canary, endpoint=own, smoke=canary.smoke.model_copy(update=asked)),
    )


def _plan_engine(stack: Stack, recipe: Recipe, platform: Platform[Any]) -> KubernetesPlan:
    settings = stack.settings
    refuse_unsupported(recipe, unsupported_keys(recipe, platform))
    inputs = PlanInputs(
        stack=stack,
        recipe=recipe,
        platform=platform,
        name=settings.name or dns_safe(stack.name),
        namespace=settings.namespace or recipe.common.namespace or DEFAULT_NAMESPACE,
        roles=with_rollout(without_redirects(_roles(recipe, platform), recipe), settings, platform),
    )
    weights = plan_weights(inputs)
    engine = with_loading(inputs, weights.download, _engine_args(inputs, weights))
    operators = _operators(inputs, engine)
    if own := next(iter(operators.values()), None):
        engine = engine.model_copy(update={"operator_namespace": own.namespace})
    engine = with_strategy(engine, settings, platform)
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
        scalers=plan_scalers(inputs, engine, workload),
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
    extra = PlatformInputs(recipe.gpu, recipe.common.options, own, inputs.jobs, plan_guard(inputs))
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
