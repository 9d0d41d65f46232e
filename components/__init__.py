"""Reusable Pulumi components. Each works alone, without stack config.

Names resolve on first use, so that importing a component's pure half never imports Pulumi.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cache.args import ModelCacheArgs
    from .cache.resource import ModelCache
    from .cluster import Cluster
    from .endpoint.args import EndpointArgs
    from .endpoint.resource import Endpoint
    from .engine.args import Role
    from .images import Images
    from .infera.args import InferaArgs
    from .infera.resource import InferaDeployment
    from .jobs import JobSettings
    from .operator.args import OperatorArgs
    from .operator.resource import Operator
    from .plain.resource import PlainDeployment
    from .smoke.args import SmokeTestArgs
    from .smoke.resource import SmokeTest
    from .weights.args import Checkpoint, WeightDownloadArgs
    from .weights.resource import WeightDownload

_HOMES = {
    "Checkpoint": "weights.args",
    "Cluster": "cluster",
    "Endpoint": "endpoint.resource",
    "EndpointArgs": "endpoint.args",
    "Images": "images",
    "InferaArgs": "infera.args",
    "InferaDeployment": "infera.resource",
    "JobSettings": "jobs",
    "ModelCache": "cache.resource",
    "ModelCacheArgs": "cache.args",
    "Operator": "operator.resource",
    "OperatorArgs": "operator.args",
    "PlainDeployment": "plain.resource",
    "Role": "engine.args",
    "SmokeTest": "smoke.resource",
    "SmokeTestArgs": "smoke.args",
    "WeightDownload": "weights.resource",
    "WeightDownloadArgs": "weights.args",
}

__all__ = [
    "Checkpoint",
    "Cluster",
    "Endpoint",
    "EndpointArgs",
    "Images",
    "InferaArgs",
    "InferaDeployment",
    "JobSettings",
    "ModelCache",
    "ModelCacheArgs",
    "Operator",
    "OperatorArgs",
    "PlainDeployment",
    "Role",
    "SmokeTest",
    "SmokeTestArgs",
    "WeightDownload",
    "WeightDownloadArgs",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
