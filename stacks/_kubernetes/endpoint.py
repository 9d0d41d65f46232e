"""The endpoint, planned and deployed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from ...components._endpoint.args import EndpointArgs, MetricsSource
from ...components._endpoint.keys import parse_keys
from ...components._endpoint.objects import endpoint_objects
from ...components._endpoint.problems import endpoint_errors, endpoint_warnings
from ...components._engine.workload import Workload
from ...kube._objects import KubeObject
from ...recipes._problems import Problem, Refused, refuse_any
from .._secrets import Secret
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components._cluster import Cluster
    from ...components._endpoint.resource import Endpoint
    from ...components._resources import Ready

_SHORTEST_SAFE_KEY = 16


@dataclass(frozen=True)
class EndpointPlan:
    basis: Basis
    args: EndpointArgs

    def objects(self) -> list[KubeObject]:
        return endpoint_objects(self.args)

    def problems(self) -> list[Problem]:
        """Warnings. What cannot work was refused when the plan was made."""
        problems = endpoint_warnings(self.args)
        if any(len(key) < _SHORTEST_SAFE_KEY for key in _known_keys(self.basis.settings.api_keys)):
            advice = (
                f"a key of under {_SHORTEST_SAFE_KEY} characters can be guessed. "
                "Make one with `openssl rand -hex 32`."
            )
            problems.append(Problem("apiKeys", advice, "warning"))
        return problems

    def deploy(
        self,
        name: str,
        cluster: "Cluster",
        after: Sequence["Ready"],
        opts: "pulumi.ResourceOptions",
        engine_ready: Sequence["Ready"] = (),
    ) -> "Endpoint":
        from ...components._endpoint.resource import Endpoint

        keys = self.basis.settings.api_keys
        value = keys.value if keys else None
        return Endpoint(
            f"{name}-endpoint",
            self.args,
            cluster,
            after,
            opts,
            api_keys=value,
            engine_ready=engine_ready,
        )


def plan_endpoint(basis: Basis, workload: Workload) -> EndpointPlan:
    settings = basis.settings
    args = EndpointArgs(
        **basis.job_owner,
        selector=workload.selector,
        target_port=workload.port,
        has_api_keys=settings.api_keys is not None,
        expose=settings.expose,
        network_policy=settings.network_policy,
        monitoring=settings.monitoring,
        metrics=[
            MetricsSource(role=group.role, **asdict(group.metrics))
            for group in workload.groups
            if group.metrics
        ],
        host_network_roles=[g.role for g in workload.groups if g.spec.get("hostNetwork")],
        operator_namespace=workload.operator_namespace,
    )
    problems = endpoint_errors(args)
    try:
        _known_keys(settings.api_keys)
    except Refused as refusal:
        problems += refusal.problems
    refuse_any(problems)
    return EndpointPlan(basis, args)


def _known_keys(secret: Secret | None) -> list[str]:
    """Empty where the keys are not decrypted, or are an Output, which the component checks."""
    value = secret.value if secret else None
    parts = value if isinstance(value, list) else [value]
    if value is None or any(type(part).__module__ == "pulumi.output" for part in parts):
        return []
    return parse_keys(value)
