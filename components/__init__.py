"""Reusable Pulumi components. Each works alone, without stack config.

Names resolve on first use, so that importing a component's pure half never imports Pulumi.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cache.args import ModelCacheArgs
    from .cache.aws.args import EfsCacheArgs, FsxCacheArgs
    from .cache.existing import ExistingCacheArgs
    from .cache.host_path import HostPathCacheArgs
    from .cache.resource import ModelCache
    from .cluster import Cluster
    from .compute_domain.args import ComputeDomainArgs
    from .compute_domain.resource import ComputeDomain
    from .coreweave.args import BucketArgs, DeploymentArgs, GatewayArgs, Snapshot, StagingArgs
    from .coreweave.resource import CoreWeaveDeployment, CoreWeaveGateway, CoreWeaveWeights
    from .dynamo.args import DynamoArgs
    from .dynamo.resource import DynamoDeployment
    from .endpoint.args import EndpointArgs, MetricsSource
    from .endpoint.resource import Endpoint
    from .endpoint.settings import ExposeSettings, Monitoring, NetworkPolicy
    from .engine.args import EngineArgs, Role
    from .images import Images
    from .infera.args import InferaArgs
    from .infera.resource import InferaDeployment
    from .jobs import JobSettings
    from .nim.args import NimArgs
    from .nim.resource import NimDeployment
    from .operator.args import OperatorArgs
    from .operator.resource import Operator
    from .plain.resource import PlainDeployment
    from .smoke.args import SmokeTestArgs
    from .smoke.resource import SmokeTest
    from .weights.args import Checkpoint, WeightDownloadArgs
    from .weights.resource import WeightDownload

_HOMES = {
    "BucketArgs": "coreweave.args",
    "Checkpoint": "weights.args",
    "Cluster": "cluster",
    "ComputeDomain": "compute_domain.resource",
    "ComputeDomainArgs": "compute_domain.args",
    "CoreWeaveDeployment": "coreweave.resource",
    "CoreWeaveGateway": "coreweave.resource",
    "CoreWeaveWeights": "coreweave.resource",
    "DeploymentArgs": "coreweave.args",
    "DynamoArgs": "dynamo.args",
    "DynamoDeployment": "dynamo.resource",
    "EfsCacheArgs": "cache.aws.args",
    "Endpoint": "endpoint.resource",
    "EndpointArgs": "endpoint.args",
    "EngineArgs": "engine.args",
    "ExistingCacheArgs": "cache.existing",
    "ExposeSettings": "endpoint.settings",
    "FsxCacheArgs": "cache.aws.args",
    "GatewayArgs": "coreweave.args",
    "HostPathCacheArgs": "cache.host_path",
    "Images": "images",
    "InferaArgs": "infera.args",
    "InferaDeployment": "infera.resource",
    "JobSettings": "jobs",
    "MetricsSource": "endpoint.args",
    "ModelCache": "cache.resource",
    "ModelCacheArgs": "cache.args",
    "Monitoring": "endpoint.settings",
    "NetworkPolicy": "endpoint.settings",
    "NimArgs": "nim.args",
    "NimDeployment": "nim.resource",
    "Operator": "operator.resource",
    "OperatorArgs": "operator.args",
    "PlainDeployment": "plain.resource",
    "Role": "engine.args",
    "SmokeTest": "smoke.resource",
    "SmokeTestArgs": "smoke.args",
    "Snapshot": "coreweave.args",
    "StagingArgs": "coreweave.args",
    "WeightDownload": "weights.resource",
    "WeightDownloadArgs": "weights.args",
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
