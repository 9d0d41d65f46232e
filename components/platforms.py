"""The Kubernetes platforms, by the name that recipes and stack config use."""

from typing import Any

from .dynamo.platform import Dynamo
from .engine.platform import Platform
from .infera.platform import Infera
from .nim.platform import Nim
from .plain.platform import Plain

PLATFORMS: dict[str, Platform[Any]] = {
    platform.name: platform for platform in (Infera(), Dynamo(), Nim(), Plain())
}
