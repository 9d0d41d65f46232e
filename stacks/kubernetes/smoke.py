"""The smoke test, planned and deployed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...components.engine.workload import Workload
from ...components.smoke.args import SmokeTestArgs
from ...components.smoke.objects import smoke_job
from ...kube.objects import KubeObject
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components.cluster import Cluster
    from ...components.engine.resource import Engine
    from ...components.resources import Ready
    from ...components.smoke.resource import SmokeTest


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
        from ...components.smoke.resource import SmokeTest

        return SmokeTest(f"{name}-smoke", self.args, cluster, engine, after=after, opts=opts)


def plan_smoke(basis: Basis, workload: Workload, base_url: str) -> SmokePlan:
    claimed = [name for name, on in basis.recipe.common.smoke.items() if on]
    checks = basis.settings.smoke.checks
    args = SmokeTestArgs(
        **basis.job_owner,
        base_url=base_url,
        model=basis.recipe.served_model,
        checks=claimed if checks is None else checks,
    )
    return SmokePlan(args)
