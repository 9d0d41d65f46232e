"""The Kubernetes platforms, by the name that recipes and stack config use."""

from typing import Any

from .._engine.platform import Platform
from .dynamo.platform import Dynamo
from .infera.platform import Infera
from .kubernetes.platform import Kubernetes
from .nim.platform import Nim

PLATFORMS: dict[str, Platform[Any]] = {
    platform.name: platform for platform in (Infera(), Dynamo(), Nim(), Kubernetes())
}
