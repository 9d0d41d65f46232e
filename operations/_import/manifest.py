"""A deployment as its manifest has it, whatever its kind."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import ConfigDict

from ...inputs._model import Model
from ...inputs._values import Text
from ...kube._objects import KubeObject
from ...recipes._roles import RoleName

PLACEHOLDER = re.compile(r"<[A-Za-z][-\w ]*>|^\$\{?[A-Z_]+\}?$")
"""What a template leaves for its reader, or for envsubst, to fill in."""


class Fields(Model):
    """The fields of an object that a reader understands. It reports the others."""

    model_config = ConfigDict(extra="allow")

    def unread(self, path: str, *defaults: tuple[str, Any]) -> list[str]:
        """`defaults` are fields whose value is what we do in any case."""
        return [
            f"{path}.{key}: has no setting here."
            for key, value in (self.model_extra or {}).items()
            if value not in (None, {}, []) and (key, value) not in defaults
        ]


class PodMetadata(Fields):
    labels: dict[str, Text] = {}
    annotations: dict[str, Text] = {}


class ImportedPodTemplate(Fields):
    metadata: PodMetadata = PodMetadata()
    spec: dict[str, Any]


@dataclass
class Part:
    """One role."""

    spec: KubeObject
    replicas: int = 1
    node_count: int = 1
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    shared_memory: str | None = None
    other_ranks: KubeObject | None = None
    """The pod spec of a worker's other nodes."""


@dataclass
class Manifest:
    platform: str
    engine: str | None
    parts: dict[RoleName, Part]
    uses_hub_cache: bool = True
    """Whether its platform has the engine find the model by its id, and not in a folder."""
    options: dict[str, Any] = field(default_factory=dict)
    """For the recipe's `options`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """For the stack file, by dotted key."""
    left: list[str] = field(default_factory=list)
    """What the reader could not carry over."""

    def add(self, role: RoleName, part: Part, path: str) -> None:
        if role in self.parts:
            self.left.append(f"{path}: a stack has one {role} role, and this is a second.")
        else:
            self.parts[role] = part


def with_env(spec: KubeObject, shared: Iterable[KubeObject]) -> KubeObject:
    """The pod with a graph's own variables before those of its first container."""
    containers = spec.get("containers")
    if not (shared := list(shared)) or not isinstance(containers, list) or not containers:
        return spec
    first, *rest = containers
    if not isinstance(first, dict) or not isinstance(own := first.get("env") or [], list):
        return spec
    return {**spec, "containers": [{**first, "env": [*shared, *own]}, *rest]}
