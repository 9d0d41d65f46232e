"""What a move to another cache leaves behind, and which commits it takes along."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from ....components._base.names import dns_safe
from ....components._scripts.weights.files import is_commit
from ....components._weights.history import recorded_in
from ....components._weights.objects import USES
from ....kube import _labels as labels
from ....kube._client import CLAIM, CONFIG_MAP
from ....kube._objects import KubeObject, dig, labels_of
from ..._plan.base import Outputs
from ..._plan.kubernetes.plan import KubernetesPlan
from .cluster_state import ClusterState


@dataclass(frozen=True)
class Storage:
    """A claim, or with no `namespace` a folder on nodes."""

    name: str
    namespace: str | None = None

    @classmethod
    def of(cls, volume: KubeObject, namespace: str) -> "Storage":
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        return cls(claim, namespace) if claim else cls(dig(volume, "hostPath", "path"))

    def __str__(self) -> str:
        if self.namespace:
            return f"the claim {self.namespace}/{self.name}"
        return f"the folder {self.name} on the nodes"


def offline_move_lines(plan: KubernetesPlan, previous: Outputs) -> list[str]:
    return _left_lines(_named_in(previous) - _planned(plan))


def move_lines(cluster: ClusterState) -> list[str]:
    plan, results = cluster.context.plan, list(_download_results(cluster))
    used = _named_in(cluster.previous) | {
        Storage.of(json.loads(_uses(item))["volume"], item["metadata"]["namespace"])
        for item in results
    }
    existing = {s for s in used if not s.namespace or cluster.facts.get(CLAIM, s.name, s.namespace)}
    lines = _left_lines(existing - _planned(plan))
    if _planned(plan) <= existing:
        return lines
    had = {key: commit for item in results for key, commit in recorded_in(item).items()}
    branches = {
        str(item)
        for track in filter(None, [plan, plan.canary])
        for item in track.recipe.checkpoints
        if not is_commit(item.revision)
    }
    kept = [f"{branch} stays at {had[branch]}" for branch in sorted(branches & had.keys())]
    return [*([f"In the new cache: {'; '.join(kept)}"] if kept else []), *lines]


def _left_lines(left: set[Storage]) -> list[str]:
    return [
        f"Left behind: {storage}, with its weights. It keeps its storage until you delete it"
        for storage in sorted(left, key=str)
    ]


def _named_in(previous: Outputs) -> set[Storage]:
    claim, namespace = previous.get("cacheClaim"), previous.get("namespace")
    return {Storage(str(claim), str(namespace))} if claim and namespace else set()


def _planned(plan: KubernetesPlan) -> set[Storage]:
    tracks = filter(None, [plan, plan.canary])
    return {Storage.of(track.weights.cache.volume.source, plan.namespace) for track in tracks}


def _download_results(cluster: ClusterState) -> Iterator[KubeObject]:
    for record in cluster.deployed.own_records():
        owners = (record.name, dns_safe(f"{record.name}-canary"))
        for item in cluster.facts.all(CONFIG_MAP, record.namespace, labels.NAME):
            if labels_of(item)[labels.NAME] in owners and _uses(item):
                yield item


def _uses(item: KubeObject) -> str:
    return dig(item, "metadata", "annotations", USES, default="")
