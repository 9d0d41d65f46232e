"""A plan is everything that a stack will be, worked out from its settings alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._config.stack import Stack
from .recipe import Recipe

Outputs = Mapping[str, Any]
"""A stack's outputs, under the names that stack references use."""


@dataclass(frozen=True)
class Plan(ABC):
    stack: Stack
    recipe: Recipe

    @property
    @abstractmethod
    def gpus(self) -> int:
        """How many it holds when it is not paused."""

    @abstractmethod
    def documents(self) -> list[dict[str, Any]]:
        """What `kimi-serving render` prints. No secret is in it."""
