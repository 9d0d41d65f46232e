"""What this project needs to know about an engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Flags = dict[str, Any]


@dataclass(frozen=True)
class Ranks:
    """A pod's place in a worker that spans nodes. Each value is text that Kubernetes expands."""

    size: str
    index: str
    leader: str


@dataclass(frozen=True)
class Server:
    """The engine's own HTTP server, as it runs with no operator."""

    command: tuple[str, ...]
    port: int
    model_flag: str
    model_is_positional: bool
    """Whether `command` takes the model as its first word."""
    health_path: str
    health_seconds: int
    """How long a healthy answer may take."""
    metrics_flags: Flags
    load_timeout_variable: str
    own_address_variable: str
    rank_flags: Callable[[Ranks, Mapping[str, Any], bool], Flags]
    """What joins the ranks, given the worker's other flags and whether this is the leader."""


@dataclass(frozen=True)
class EngineDescription:
    name: str
    title: str
    server: Server | None = None
    draft_flags: Callable[[str, Flags], Flags] = lambda draft, settings: {}
    """The flags that turn speculation on, from the draft model and the recipe's settings."""
