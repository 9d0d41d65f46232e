"""The part of an engine's component that every platform shares: apply, then watch."""

from collections.abc import Sequence

import pulumi

from ...kube._rollout import watch
from .._job_run import JobComponent
from .._resources import RETURN_AT_ONCE, SKIP_AWAIT, KubeResource, Ready, wait_on
from .workload import Workload

# Foreground deletion waits for the pods, and so for their GPUs.
_DELETE_TIMEOUT = pulumi.CustomTimeouts(delete="30m")


class Engine(JobComponent):
    resource: KubeResource
    workload: Workload
    generation: pulumi.Output[str]
    """Changes with every update of the engine, a rollback included."""

    def _start(
        self,
        workload: Workload,
        timeout_seconds: int,
        after: Sequence[Ready | pulumi.Resource] = (),
    ) -> None:
        needs = [
            *after,
            *(self._keep(role, item) for role, item in workload.kept.items()),
            *(
                self._add(role, item, annotations=SKIP_AWAIT)
                for role, item in workload.support.items()
            ),
        ]
        # The provider waits for no custom resource unless it is annotated. Any `waitFor` would
        # wait for the operator to accept the change, and so hide a rejection from our watch.
        is_built_in = workload.engine["apiVersion"] == "apps/v1"
        # Deleting first: a second copy would wait for ever for the GPUs of the first.
        engine = self._add(
            "workload",
            workload.engine,
            needs,
            RETURN_AT_ONCE if is_built_in else None,
            custom_timeouts=_DELETE_TIMEOUT,
        )
        rollout = workload.rollout(timeout_seconds)

        async def rolled_out(_: str) -> list[pulumi.Resource]:
            if not pulumi.runtime.is_dry_run():
                await wait_on(engine, lambda report: watch(self._cluster.client, rollout, report))
            return [engine]

        self.resource = engine
        self.workload = workload
        self.generation = engine.metadata.apply(
            lambda metadata: f"{metadata.get('uid')}/{int(metadata.get('generation', 0))}"
        )
        self.ready = engine.id.apply(rolled_out)
        self.register_outputs({"gpus": workload.gpus})
