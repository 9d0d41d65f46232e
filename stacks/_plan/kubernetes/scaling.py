"""Plans a scaler for each role that has `autoscaling`."""

from collections.abc import Iterator

from ....components._base.jobs import JobOwner
from ....components._engine.args import EngineArgs
from ....components._engine.pods import config_key
from ....components._engine.workload import Workload
from ....components._scaling.objects import Scaler, scaled_object, schedule_objects
from ....inputs._problems import Problem, refuse_any
from ....kube._objects import KubeObject
from ..._config.settings import TypedKeys
from .inputs import PlanInputs


def plan_scalers(inputs: PlanInputs, engine: EngineArgs, workload: Workload) -> list[Scaler]:
    platform = inputs.platform
    scalers = [
        Scaler(
            name,
            role.autoscaling,
            workload.engine,
            platform.scale_target(workload.engine, name),
            platform.replicas_patch(workload.engine, name, "COUNT"),
        )
        for name, role in engine.workers.items()
        if role.autoscaling
    ]
    refuse_any(problem for scaler in scalers for problem in _problems(inputs, scaler))
    return scalers


def _problems(inputs: PlanInputs, scaler: Scaler) -> Iterator[Problem]:
    key = TypedKeys(inputs.settings).role_key(config_key(scaler.role), "autoscaling")
    monitoring, own = inputs.settings.monitoring, scaler.settings
    if scaler.target is None:
        yield from (
            Problem(
                f"{key}.{name}",
                f"{inputs.platform.name} has no scale subresource, so only a `schedule` can set "
                "its replicas. Remove the key.",
            )
            for name in ("requests", "scaleUpAfter", "scaleDownAfter")
            if name in own.given()
        )
    elif own.requests and not (monitoring and monitoring.enabled and monitoring.query_url):
        advice = "Set `monitoring.namespace` to where it runs, or `monitoring.prometheusUrl`."
        yield Problem(f"{key}.requests", f"is read from Prometheus. {advice}")


def scaler_objects(inputs: PlanInputs, scaler: Scaler) -> dict[str, KubeObject]:
    """By resource name."""
    if scaler.target is None:
        objects = schedule_objects(scaler, JobOwner(**inputs.job_owner))
        return {f"schedule-{scaler.role}-{part}": item for part, item in objects.items()}
    monitoring, load = inputs.settings.monitoring, inputs.recipe.load_timeout_seconds
    url = monitoring.query_url if monitoring else None
    return {f"scaler-{scaler.role}": scaled_object(scaler, url, load)}
