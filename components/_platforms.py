"""The Kubernetes platforms, by the name that recipes and stack config use."""

from typing import Any

from ._dynamo.platform import Dynamo
from ._engine.platform import Platform
from ._infera.platform import Infera
from ._nim.platform import Nim
from ._plain.platform import Plain

PLATFORMS: dict[str, Platform[Any]] = {
    platform.name: platform for platform in (Infera(), Dynamo(), Nim(), Plain())
}
