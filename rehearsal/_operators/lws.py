"""LeaderWorkerSet: ranks that learn their index and their leader, and restart together."""

import copy

from ...kube._client import Kind
from ...kube._objects import KubeObject, containers_of, name_of
from .base import StandIn
from .groups import reconcile_groups

_PREFIX = "leaderworkerset.sigs.k8s.io"


class LeaderWorkerSet(StandIn):
    name = "lws"
    kind = Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet")

    def reconcile_one(self, item: KubeObject) -> None:
        name, shape = name_of(item), item["spec"]["leaderWorkerTemplate"]

        def templates(group: int) -> dict[str, KubeObject]:
            return {
                f"{name}-{group}" + (f"-{rank}" if rank else ""): _rank(name, shape, group, rank)
                for rank in range(shape["size"])
            }

        together = shape.get("restartPolicy") == "RecreateGroupOnPodRestart"
        replicas = item["spec"].get("replicas", 1)
        ready = reconcile_groups(self, item, name, replicas, templates, together, has_leader=True)
        self.set_status(item, {"replicas": replicas, "readyReplicas": ready})


def _rank(name: str, shape: KubeObject, group: int, rank: int) -> KubeObject:
    own = shape["workerTemplate"] if rank else shape.get("leaderTemplate", shape["workerTemplate"])
    template = copy.deepcopy(own)
    template.setdefault("metadata", {}).setdefault("labels", {}).update(
        {
            f"{_PREFIX}/name": name,
            f"{_PREFIX}/group-index": str(group),
            f"{_PREFIX}/worker-index": str(rank),
        }
    )
    # There is no cluster DNS here, and every pod is on this machine.
    injected = {
        "LWS_LEADER_ADDRESS": "localhost",
        "LWS_GROUP_SIZE": str(shape["size"]),
        "LWS_WORKER_INDEX": str(rank),
    }
    for container in containers_of(template["spec"]):
        first = [{"name": key, "value": value} for key, value in injected.items()]
        container["env"] = first + container.get("env", [])
    return template
