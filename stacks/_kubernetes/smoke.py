"""The smoke test, planned and deployed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...components._engine.workload import Workload
from ...components._smoke.args import SmokeTestArgs
from ...components._smoke.objects import smoke_job
from ...kube._objects import KubeObject, name_of
from ...recipes._problems import Problem, refuse_any
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components._cluster import Cluster
    from ...components._engine.resource import Engine
    from ...components._resources import Ready
    from ...components._smoke.resource import SmokeTest


@dataclass(frozen=True)
class SmokePlan:
    args: SmokeTestArgs

    def objects(self) -> list[KubeObject]:
        return smoke_job(self.args).objects()

    def deploy(
        self,
        name: str,
        cluster: "Cluster",
        engine: "Engine",
        after: Sequence["Ready"],
        opts: "pulumi.ResourceOptions",
    ) -> "SmokeTest":
        from ...components._smoke.resource import SmokeTest

        return SmokeTest(f"{name}-smoke", self.args, cluster, engine, after=after, opts=opts)


def plan_smoke(basis: Basis, workload: Workload, base_url: str) -> SmokePlan:
    settings = basis.settings.smoke
    claimed = [name for name, on in basis.recipe.common.smoke.items() if on]
    checks = list(dict.fromkeys(claimed if settings.checks is None else settings.checks))
    refuse_any(_impossible(basis, checks, claimed))
    timeouts = {
        "settle_seconds": settings.settle_timeout,
        "request_seconds": settings.request_timeout,
    }
    fields = {
        **basis.job_owner,
        **{key: seconds for key, seconds in timeouts.items() if seconds},
        "base_url": base_url,
        "model": basis.recipe.served_model,
        "checks": checks,
        "judge_content": basis.recipe.speculation != "synthetic",
        "engine_name": name_of(workload.engine),
    }
    return SmokePlan(SmokeTestArgs.parse(fields, "smoke"))


def _impossible(basis: Basis, checks: list[str], claimed: list[str]) -> list[Problem]:
    """Checks that would fail only after the whole load."""
    lacks = {
        "roles": None if "prefill" in basis.roles else "is not disaggregated",
        "kvd": None if "kvd" in claimed else "has no kvd",
    }
    return [
        Problem("smoke.checks", f"{basis.recipe.target} {lack}. Remove `{name}` from the list.")
        for name in checks
        if (lack := lacks.get(name))
    ]
