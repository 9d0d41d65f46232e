"""What a move to another cache leaves behind, and which commits it takes along."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class CacheMove:
    left_behind: list[Storage]
    kept_commits: dict[str, str] = field(default_factory=dict)
    """By `repo@branch`, what it goes on meaning in the new cache."""


def offline_cache_move(plan: KubernetesPlan, previous: Outputs) -> CacheMove:
    return CacheMove(sorted(_named_in(previous) - _planned(plan), key=str))


def cache_move(cluster: ClusterState) -> CacheMove:
    plan, results = cluster.context.plan, list(_download_results(cluster))
    used = _named_in(cluster.previous) | {
        Storage.of(json.loads(_uses(item))["volume"], item["metadata"]["namespace"])
        for item in results
    }
    existing = {s for s in used if not s.namespace or cluster.facts.get(CLAIM, s.name, s.namespace)}
    left = sorted(existing - _planned(plan), key=str)
    if _planned(plan) <= existing:
        return CacheMove(left)
    had = {key: commit for item in results for key, commit in recorded_in(item).items()}
    branches = {
        str(item)
        for track in filter(None, [plan, plan.canary])
        for item in track.recipe.checkpoints
        if not is_commit(item.revision)
    }
    return CacheMove(left, {branch: had[branch] for branch in sorted(branches & had.keys())})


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
