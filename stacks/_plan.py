"""A plan is everything that a stack will be, worked out from its settings alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..recipes._problems import Problem
from ._config import Stack
from ._recipe import Recipe

if TYPE_CHECKING:
    import pulumi

    from ..components._cluster import Cluster

Outputs = Mapping[str, Any]
"""A stack's outputs, under the names that stack references use."""


@dataclass
class Review:
    """What the checks found, and what the change costs."""

    problems: list[Problem] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    """Plain lines for the preview. The first says where the stack is going."""
    not_run: list[str] = field(default_factory=list)
    """The names of checks that could not run."""
    outputs: dict[str, Any] = field(default_factory=dict)
    """Facts for the next review to compare with, exported beside the stack's own outputs."""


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

    @abstractmethod
    def review(
        self, previous: Outputs, offline: bool = False, cluster: "Cluster | None" = None
    ) -> Review:
        """Run the checks. It only reads. `previous` is empty where there is none to be had."""

    @abstractmethod
    def deploy(
        self, name: str, parent: "pulumi.Resource", previous: Outputs, cluster: "Cluster | None"
    ) -> Outputs:
        """Create the components under `parent`, and return the stack's outputs."""
