"""Pulling every image from the user's own registry."""

from typing import Annotated

from pydantic import Field

from ..inputs._model import Model
from ..inputs._values import ObjectName, Text, matching
from ..kube._objects import KubeObject, containers_of

Registry = Annotated[
    Text, matching(r"(?!.*://)[A-Za-z0-9][-\w.:/]*", "a host and path with no scheme in front")
]


class Images(Model):
    registry: Registry | None = Field(
        default=None, description="Replaces the registry of every image."
    )
    pull_secrets: list[ObjectName] = Field(default=[], description="Added to every pod.")

    def locate(self, image: str) -> str:
        """`image` with its registry replaced. The rest of its path, however deep, is kept."""
        if not self.registry:
            return image
        registry = self.registry.rstrip("/")
        if image.startswith(f"{registry}/"):
            return image
        first, slash, rest = image.partition("/")
        if not slash:
            return f"{registry}/library/{image}"
        is_host = "." in first or ":" in first or first == "localhost"
        return f"{registry}/{rest if is_host else image}"

    def apply_to(self, pod_spec: KubeObject) -> KubeObject:
        for container in containers_of(pod_spec):
            if isinstance(container.get("image"), str):
                container["image"] = self.locate(container["image"])
        present = pod_spec.get("imagePullSecrets", [])
        if added := [{"name": name} for name in self.pull_secrets if {"name": name} not in present]:
            pod_spec["imagePullSecrets"] = [*present, *added]
        return pod_spec
