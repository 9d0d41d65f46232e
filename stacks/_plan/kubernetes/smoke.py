"""Plans the smoke test."""

from ....components._endpoint.args import EndpointArgs
from ....components._engine.workload import Workload
from ....components._smoke.args import SmokeTestArgs
from ....inputs._problems import Problem, refuse_any
from ....kube._objects import name_of
from .inputs import PlanInputs


def plan_smoke(inputs: PlanInputs, workload: Workload, endpoint: EndpointArgs) -> SmokeTestArgs:
    settings = inputs.settings.smoke
    claimed = [name for name, on in inputs.recipe.common.smoke.items() if on]
    checks = list(dict.fromkeys(claimed if settings.checks is None else settings.checks))
    refuse_any(_impossible(inputs, checks, claimed))
    timeouts = {
        "settle_seconds": settings.settle_timeout,
        "request_seconds": settings.request_timeout,
    }
    fields = {
        **inputs.job_owner,
        **{key: seconds for key, seconds in timeouts.items() if seconds},
        "base_url": endpoint.url_of(endpoint.stable_name),
        "proxy_url": endpoint.cluster_url,
        "key_secret": endpoint.key_secret,
        "engine_key_secret": endpoint.engine_key_secret,
        "model": inputs.recipe.served_model,
        "checks": checks,
        "judge_content": inputs.recipe.speculation != "synthetic",
        "engine_name": name_of(workload.engine),
    }
    return SmokeTestArgs.parse(fields, "smoke")


def _impossible(inputs: PlanInputs, checks: list[str], claimed: list[str]) -> list[Problem]:
    """Checks that would fail only after the whole load."""
    lacks = {
        "roles": None if "prefill" in inputs.roles else "is not disaggregated",
        "kvd": None if "kvd" in claimed else "has no kvd",
    }
    return [
        Problem("smoke.checks", f"{inputs.recipe.target} {lack}. Remove `{name}` from the list.")
        for name in checks
        if (lack := lacks.get(name))
    ]
