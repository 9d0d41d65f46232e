"""Reusable Pulumi components. Each works alone, without stack config.

Names resolve on first use, so that importing a component's pure half never imports Pulumi.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._cache.args import ModelCacheArgs
    from ._cache.aws.args import EfsCacheArgs, FsxCacheArgs
    from ._cache.existing import ExistingCacheArgs
    from ._cache.host_path import HostPathCacheArgs
    from ._cache.resource import ModelCache
    from ._cluster import Cluster
    from ._compute_domain.args import ComputeDomainArgs
    from ._compute_domain.resource import ComputeDomain
    from ._coreweave.args import BucketArgs, DeploymentArgs, GatewayArgs, Snapshot, StagingArgs
    from ._coreweave.resource import CoreWeaveDeployment, CoreWeaveGateway, CoreWeaveWeights
    from ._dynamo.args import DynamoArgs
    from ._dynamo.resource import DynamoDeployment
    from ._endpoint.args import EndpointArgs, MetricsSource
    from ._endpoint.resource import Endpoint
    from ._endpoint.settings import ExposeSettings, Monitoring, NetworkPolicy
    from ._engine.args import EngineArgs, Role
    from ._images import Images
    from ._infera.args import InferaArgs
    from ._infera.resource import InferaDeployment
    from ._jobs import JobSettings
    from ._nim.args import NimArgs
    from ._nim.resource import NimDeployment
    from ._operator.args import OperatorArgs
    from ._operator.resource import Operator
    from ._plain.resource import PlainDeployment
    from ._smoke.args import SmokeTestArgs
    from ._smoke.resource import SmokeTest
    from ._weights.args import Checkpoint, WeightDownloadArgs
    from ._weights.resource import WeightDownload

_HOMES = {
    "BucketArgs": "_coreweave.args",
    "Checkpoint": "_weights.args",
    "Cluster": "_cluster",
    "ComputeDomain": "_compute_domain.resource",
    "ComputeDomainArgs": "_compute_domain.args",
    "CoreWeaveDeployment": "_coreweave.resource",
    "CoreWeaveGateway": "_coreweave.resource",
    "CoreWeaveWeights": "_coreweave.resource",
    "DeploymentArgs": "_coreweave.args",
    "DynamoArgs": "_dynamo.args",
    "DynamoDeployment": "_dynamo.resource",
    "EfsCacheArgs": "_cache.aws.args",
    "Endpoint": "_endpoint.resource",
    "EndpointArgs": "_endpoint.args",
    "EngineArgs": "_engine.args",
    "ExistingCacheArgs": "_cache.existing",
    "ExposeSettings": "_endpoint.settings",
    "FsxCacheArgs": "_cache.aws.args",
    "GatewayArgs": "_coreweave.args",
    "HostPathCacheArgs": "_cache.host_path",
    "Images": "_images",
    "InferaArgs": "_infera.args",
    "InferaDeployment": "_infera.resource",
    "JobSettings": "_jobs",
    "MetricsSource": "_endpoint.args",
    "ModelCache": "_cache.resource",
    "ModelCacheArgs": "_cache.args",
    "Monitoring": "_endpoint.settings",
    "NetworkPolicy": "_endpoint.settings",
    "NimArgs": "_nim.args",
    "NimDeployment": "_nim.resource",
    "Operator": "_operator.resource",
    "OperatorArgs": "_operator.args",
    "PlainDeployment": "_plain.resource",
    "Role": "_engine.args",
    "SmokeTest": "_smoke.resource",
    "SmokeTestArgs": "_smoke.args",
    "Snapshot": "_coreweave.args",
    "StagingArgs": "_coreweave.args",
    "WeightDownload": "_weights.resource",
    "WeightDownloadArgs": "_weights.args",
}

__all__ = [
    "BucketArgs",
    "Checkpoint",
    "Cluster",
    "ComputeDomain",
    "ComputeDomainArgs",
    "CoreWeaveDeployment",
    "CoreWeaveGateway",
    "CoreWeaveWeights",
    "DeploymentArgs",
    "DynamoArgs",
    "DynamoDeployment",
    "EfsCacheArgs",
    "Endpoint",
    "EndpointArgs",
    "EngineArgs",
    "ExistingCacheArgs",
    "ExposeSettings",
    "FsxCacheArgs",
    "GatewayArgs",
    "HostPathCacheArgs",
    "Images",
    "InferaArgs",
    "InferaDeployment",
    "JobSettings",
    "MetricsSource",
    "ModelCache",
    "ModelCacheArgs",
    "Monitoring",
    "NetworkPolicy",
    "NimArgs",
    "NimDeployment",
    "Operator",
    "OperatorArgs",
    "PlainDeployment",
    "Role",
    "SmokeTest",
    "SmokeTestArgs",
    "Snapshot",
    "StagingArgs",
    "WeightDownload",
    "WeightDownloadArgs",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
