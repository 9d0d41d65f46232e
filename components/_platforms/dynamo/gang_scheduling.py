"""What workers that span nodes need of the cluster: Grove or LeaderWorkerSet, and a KAI queue."""

from collections.abc import Iterator

from ....inputs._problems import Problem
from ....kube._client import Kind
from ....kube._objects import KubeObject, dig, values_under
from ..._engine.platform import OperatorState, Reference

HELM_VALUES = {
    "global": {"grove": {"install": True}, "kai-scheduler": {"install": True}},
    # KAI would otherwise evict a gang that is short of a pod for a minute. It must be text.
    "kai-scheduler": {"scheduler": {"args": {"default-staleness-grace-period": "-1s"}}},
}
_QUEUE = Kind("scheduling.run.ai/v2", "Queue")
# Installing Dynamo's chart with KAI creates these.
_BUNDLED_QUEUES = ("dynamo", "dynamo-default")


def queues(graph: KubeObject, installing: bool) -> Iterator[Reference]:
    for queue in values_under(graph, "nvidia.com/kai-scheduler-queue"):
        if not (installing and queue in _BUNDLED_QUEUES):
            yield Reference("dynamo.queue", _QUEUE, queue, may_come_later=installing)


def orchestrator_problems(operators: OperatorState) -> Iterator[Problem]:
    values, has_crd = operators.helm_values("dynamo"), operators.facts.has_crd
    # Where its values cannot be read, the operator is taken to use the Grove that the cluster has.
    grove = {"enabled": True} if values is None else dig(values, "global", "grove", default={})
    if not isinstance(grove, dict) or grove.get("install"):
        return
    has_grove = grove.get("enabled") and has_crd("podcliquesets.grove.io")
    if not (has_grove or has_crd("leaderworkersets.leaderworkerset.x-k8s.io")):
        yield Problem(
            "operators.dynamo",
            "the workers span nodes, and this operator has neither Grove nor LeaderWorkerSet to "
            "run them with. Give its chart `global.grove.install: true`, or install one of them.",
        )
