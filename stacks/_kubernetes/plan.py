"""The plan of a stack on Kubernetes: the args of every component."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...components._engine.args import EngineArgs, Role
from ...components._engine.platform import Platform, PlatformInputs
from ...components._engine.pods import config_key
from ...components._engine.workload import Workload
from ...components._names import dns_safe
from ...components._operator.args import OperatorArgs, OperatorSettings, operator_args
from ...kube._client import Client, is_kubeconfig_text
from ...kube._objects import KubeObject
from ...recipes._layers import merge_values
from ...recipes._problems import Problem, refuse_any
from ...recipes._roles import RoleName
from .._checks.pod_fields import malformed_roles
from .._checks.subject import Subject
from .._config import Stack, local_path
from .._plan import Outputs, Plan, Review
from .._recipe import Recipe, refuse_misfits
from .basis import Basis
from .endpoint import EndpointPlan, plan_endpoint
from .misfits import misfit_problems
from .record import record_object
from .smoke import SmokePlan, plan_smoke
from .weights import WeightsPlan, plan_weights

if TYPE_CHECKING:
    import pulumi

    from ...components._cluster import Cluster

DEFAULT_NAMESPACE = "kimi-serving"


@dataclass(frozen=True)
class KubernetesPlan(Plan):
    basis: Basis
    weights: WeightsPlan
    operators: dict[str, OperatorArgs]
    """Every operator that the engine needs, whoever installs it."""
    engine: EngineArgs
    workload: Workload
    endpoint: EndpointPlan
    smoke: SmokePlan

    @property
    def platform(self) -> Platform[Any]:
        return self.basis.platform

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
    def gpus(self) -> int:
        return self.workload.gpus

    @property
    def kubeconfig(self) -> str | None:
        given = self.stack.settings.cluster.kubeconfig
        if not given or is_kubeconfig_text(given):
            return given
        return str(local_path(self.stack.folder, given))

    def connect(self) -> Client:
        return Client(self.kubeconfig, self.stack.settings.cluster.context)

    def documents(self) -> list[KubeObject]:
        # The pre-pull is made from the roles' pod specs, which a patch may have broken.
        refuse_any(malformed_roles(Subject(self)))
        running = not self.stack.settings.paused
        return [
            *self.weights.objects(self.workload),
            record_object(self),
            *(self.platform.objects(self.engine) if running else []),
            *self.endpoint.objects(),
            *(self.smoke.objects() if running else []),
        ]

    def review(
        self, previous: Outputs, offline: bool = False, cluster: "Cluster | None" = None
    ) -> Review:
        from .._checks.review import review_kubernetes

        connect = (lambda: cluster.client) if cluster else self.connect
        return review_kubernetes(self, previous, None if offline else connect)

    def deploy(
        self, name: str, parent: "pulumi.Resource", previous: Outputs, cluster: "Cluster | None"
    ) -> Outputs:
        from .deploy import deploy_kubernetes

        return deploy_kubernetes(self, name, parent, previous, cluster)


def plan_kubernetes(stack: Stack, recipe: Recipe, platform: Platform[Any]) -> KubernetesPlan:
    settings = stack.settings
    refuse_misfits(recipe, misfit_problems(recipe, platform))
    basis = Basis(
        stack=stack,
        recipe=recipe,
        platform=platform,
        name=settings.name or dns_safe(stack.name),
        namespace=settings.namespace or recipe.common.namespace or DEFAULT_NAMESPACE,
        roles=_roles(recipe, platform),
    )
    weights = plan_weights(basis)
    engine = _engine_args(basis, weights)
    workload = platform.render(engine)
    endpoint = plan_endpoint(basis, workload)
    return KubernetesPlan(
        stack=stack,
        recipe=recipe,
        basis=basis,
        weights=weights,
        operators=_operators(basis, engine),
        engine=engine,
        workload=workload,
        endpoint=endpoint,
        smoke=plan_smoke(basis, workload, endpoint.args.internal_url),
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


def _engine_args(basis: Basis, weights: WeightsPlan) -> EngineArgs:
    recipe, settings = basis.recipe, basis.settings
    common = EngineArgs(
        name=basis.name,
        namespace=basis.namespace,
        engine=recipe.target.engine,
        served_model=recipe.served_model,
        load_timeout_seconds=recipe.load_timeout_seconds,
        gpu_resource=recipe.gpu.resource,
        roles=basis.roles,
        weights=weights.download.weights,
        images=settings.images,
    )
    own = {
        key: value
        for key, value in settings.given().items()
        if key in basis.platform.config_keys and value is not None
    }
    inputs = PlatformInputs(recipe.gpu, recipe.common.options, own, basis.jobs)
    return basis.platform.configure(common, inputs)


def _operators(basis: Basis, engine: EngineArgs) -> dict[str, OperatorArgs]:
    recipe, settings = basis.recipe, basis.settings
    needed = basis.platform.operators(engine)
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
