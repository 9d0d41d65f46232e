"""The Kubernetes platforms, by the name that recipes and stack config use."""

from typing import Any

from .engine.platform import Platform
from .infera.platform import Infera
from .plain.platform import Plain

PLATFORMS: dict[str, Platform[Any]] = {platform.name: platform for platform in (Infera(), Plain())}
