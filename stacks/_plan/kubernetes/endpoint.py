"""Plans the endpoint."""

from dataclasses import asdict

from ....components._endpoint.args import EndpointArgs, MetricsSource
from ....components._endpoint.keys import parse_keys
from ....components._endpoint.problems import endpoint_errors
from ....components._engine.workload import Workload
from ....components._rollout.settings import DEFAULT_DRAIN_SECONDS
from ....inputs._outputs import is_output
from ....inputs._problems import Refused, refuse_any
from ..._config.secrets import Secret
from .inputs import PlanInputs


def plan_endpoint(inputs: PlanInputs, workload: Workload) -> EndpointArgs:
    settings = inputs.settings
    args = EndpointArgs(
        **inputs.job_owner,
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
        paused=settings.paused,
        load_timeout_seconds=inputs.recipe.load_timeout_seconds,
        host_network_roles=[g.role for g in workload.groups if g.spec.get("hostNetwork")],
        drain_seconds=settings.rollout.drain or DEFAULT_DRAIN_SECONDS,
        operator_namespace=workload.operator_namespace,
    )
    problems = endpoint_errors(args)
    try:
        known_keys(settings.api_keys)
    except Refused as refusal:
        problems += refusal.problems
    refuse_any(problems)
    return args


def known_keys(secret: Secret | None) -> list[tuple[str, str]]:
    """Empty where the keys are not decrypted, or are an Output, which the component checks."""
    value = secret.value if secret else None
    parts = list(value.values()) if isinstance(value, dict) else value
    parts = parts if isinstance(parts, list) else [parts]
    if value is None or any(map(is_output, parts)):
        return []
    return parse_keys(value)
