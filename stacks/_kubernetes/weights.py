"""The cache, the download and the image pre-pull, planned and deployed."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...components._cache.args import CacheDefaults, CacheVolume, ModelCacheArgs, cache_objects
from ...components._cache.kinds import cache_args
from ...components._engine.workload import Workload
from ...components._names import dns_safe
from ...components._weights.args import WeightDownloadArgs
from ...components._weights.objects import download_objects
from ...components._weights.pre_pull import PrePull, pre_pulls
from ...kube._objects import KubeObject
from ...recipes._problems import Refused
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components._cache.resource import ModelCache
    from ...components._cluster import Cluster
    from ...components._weights.resource import WeightDownload


@dataclass(frozen=True)
class WeightsPlan:
    basis: Basis
    cache: ModelCacheArgs
    download: WeightDownloadArgs

    def objects(self, workload: Workload) -> list[KubeObject]:
        has_token = self.basis.settings.hf_token is not None
        return [
            *cache_objects(self.cache),
            *download_objects(self.download, has_token),
            *(pull.job for pull in self._pre_pulls(workload).values()),
        ]

    def deploy(
        self, name: str, workload: Workload, cluster: "Cluster", opts: "pulumi.ResourceOptions"
    ) -> tuple["ModelCache", "WeightDownload"]:
        from ...components._cache.resource import ModelCache
        from ...components._weights.resource import ImagePrePull, WeightDownload

        settings = self.basis.settings
        token = settings.hf_token and settings.hf_token.value
        cache = ModelCache(
            f"{name}-cache", self.cache, cluster, opts=opts, offline=settings.cluster.offline
        )
        # Only the cluster knows whether the user's own claim takes more than one node.
        args = self.download_on(cache.volume)
        download = WeightDownload(f"{name}-weights", args, cluster, cache, token, opts=opts)
        if pulls := self._pre_pulls(workload):
            ImagePrePull(f"{name}-pre-pull", pulls, cluster, [cache.namespace_ready], opts)
        return cache, download

    def download_on(self, volume: CacheVolume) -> WeightDownloadArgs:
        return _download_args(self.basis, volume)

    def _pre_pulls(self, workload: Workload) -> dict[str, PrePull]:
        basis = self.basis
        if basis.settings.paused or not basis.settings.weights.pre_pull:
            return {}
        return pre_pulls(basis.name, basis.namespace, workload)


def plan_weights(basis: Basis) -> WeightsPlan:
    defaults = CacheDefaults(
        name=dns_safe(f"{basis.recipe.checkpoints[0].repo.partition('/')[2]}-weights", 63),
        size=_room_for_two_revisions(basis),
        access_mode=basis.recipe.common.cache_access,
    )
    cache = cache_args(basis.settings.cache, basis.namespace, defaults)
    download = _download_args(basis, cache.volume)
    if (download.parallelism or download.pods) != download.pods:
        raise Refused.because(
            "weights.parallelism",
            f"got {download.parallelism}, and each copy of this cache is on one node, where one "
            "pod writes it. Remove the key, or use a ReadWriteMany claim.",
        )
    return WeightsPlan(basis, cache, download)


def _download_args(basis: Basis, volume: CacheVolume) -> WeightDownloadArgs:
    own, owner = basis.settings.weights, basis.job_owner
    worker = basis.roles[basis.recipe.worker_roles[0]]
    if volume.one_node:
        # The first pod to mount such a volume may tie it to its node for good.
        selector = worker.node_selector | basis.jobs.node_selector
        owner["jobs"] = basis.jobs.model_copy(update={"node_selector": selector})
    elif volume.nodes:
        owner["jobs"] = basis.jobs.model_copy(update={"node_selector": {}})
    return WeightDownloadArgs(
        **owner,
        volume=volume,
        checkpoints=basis.recipe.checkpoints,
        mirror=own.mirror,
        token_secret=own.token_secret,
        proxy=own.proxy,
        ca=own.ca,
        parallelism=own.parallelism,
        nodes=worker.nodes if volume.one_node else [],
    )


def _room_for_two_revisions(basis: Basis) -> str | None:
    """From the served checkpoint alone, so that the stacks that share a claim agree."""
    gigabytes = basis.recipe.gigabytes(basis.recipe.checkpoints[0].repo)
    if gigabytes is None:
        return None
    gibibytes = 2 * 1.05 * gigabytes * 10**9 / 2**30
    step = 100 if gibibytes > 100 else 1
    return f"{math.ceil(gibibytes / step) * step}Gi"
