"""Stack config to resources: settings, plan, checks, components, outputs.

Names resolve on first use, so that rendering a stack never imports Pulumi.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._program import run
    from ._serving import KimiServing
    from ._settings import Settings

_HOMES = {"KimiServing": "_serving", "Settings": "_settings", "run": "_program"}

__all__ = ["KimiServing", "Settings", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
