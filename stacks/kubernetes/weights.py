"""The cache and the download, planned and deployed."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...components.cache.args import ModelCacheArgs, cache_objects
from ...components.engine.workload import Workload
from ...components.names import dns_safe
from ...components.weights.args import WeightDownloadArgs
from ...components.weights.objects import download_objects
from ...kube.objects import KubeObject
from ...recipes.problems import Refused
from .basis import Basis

if TYPE_CHECKING:
    import pulumi

    from ...components.cache.resource import ModelCache
    from ...components.cluster import Cluster
    from ...components.weights.resource import WeightDownload


@dataclass(frozen=True)
class WeightsPlan:
    basis: Basis
    cache: ModelCacheArgs
    download: WeightDownloadArgs

    def objects(self, workload: Workload) -> list[KubeObject]:
        has_token = self.basis.settings.hf_token is not None
        return [*cache_objects(self.cache), *download_objects(self.download, has_token)]

    def deploy(
        self, name: str, workload: Workload, cluster: "Cluster", opts: "pulumi.ResourceOptions"
    ) -> tuple["ModelCache", "WeightDownload"]:
        from ...components.cache.resource import ModelCache
        from ...components.weights.resource import WeightDownload

        token = self.basis.settings.hf_token
        cache = ModelCache(f"{name}-cache", self.cache, cluster, opts=opts)
        download = WeightDownload(
            f"{name}-weights", self.download, cluster, cache, token and token.value, opts=opts
        )
        return cache, download


def plan_weights(basis: Basis) -> WeightsPlan:
    settings, checkpoints = basis.settings, basis.recipe.checkpoints
    cache = ModelCacheArgs(
        namespace=basis.namespace,
        name=settings.cache.name
        or dns_safe(f"{checkpoints[0].repo.partition('/')[2]}-weights", 63),
        size=settings.cache.size or _room_for_two_revisions(basis),
        storage_class=settings.cache.storage_class,
        access_mode=basis.recipe.common.cache_access,
    )
    download = WeightDownloadArgs(
        **basis.job_owner,
        volume=cache.volume,
        checkpoints=checkpoints,
        mirror=settings.weights.mirror,
        token_secret=settings.weights.token_secret,
    )
    return WeightsPlan(basis, cache, download)


def _room_for_two_revisions(basis: Basis) -> str:
    """From the served checkpoint alone, so that the stacks that share a claim agree."""
    repo = basis.recipe.checkpoints[0].repo
    gigabytes = basis.recipe.gigabytes(repo)
    if gigabytes is None:
        raise Refused.because("cache.size", f"the size of {repo} is not known. Set it.")
    gibibytes = 2 * 1.05 * gigabytes * 10**9 / 2**30
    step = 100 if gibibytes > 100 else 1
    return f"{math.ceil(gibibytes / step) * step}Gi"
