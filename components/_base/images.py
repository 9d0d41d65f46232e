"""Pulling every image from the user's own registry."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...inputs._model import Invalid, Model
from ...inputs._values import AnyCase, ObjectName, Text, matching
from ...kube._objects import KubeObject, containers_of

Registry = Annotated[
    Text, matching(r"(?!.*://)[A-Za-z0-9][-\w.:/]*", "a host and path with no scheme in front")
]
ChartRepository = Annotated[
    Text,
    matching(
        r"(oci|https?)://[^\s/@?#]+(/[^\s?#]*)?", "an oci:// or https:// address, with no password"
    ),
]


def names_a_registry(image: str) -> bool:
    first, slash, _ = image.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


class Images(Model):
    registry: Registry | None = Field(
        default=None, description="Replaces the registry of every image."
    )
    default_registry: Registry | None = Field(
        default=None, description="Put before each image that names no registry, as CRI-O needs."
    )
    pull_secrets: list[ObjectName] = Field(default=[], description="Added to every pod.")
    operators: Annotated[Literal["main", "all"], AnyCase] = Field(
        default="main",
        description="With `main`, only `registry` reaches an operator, and only its main image. "
        "With `all`, the three keys above reach its hooks and subcharts too.",
    )
    charts: ChartRepository | None = Field(
        default=None, description="An oci:// path or a Helm repository that has every chart."
    )

    @model_validator(mode="after")
    def _has_something_for_operators(self) -> Self:
        if self.operators == "all" and not (
            self.registry or self.default_registry or self.pull_secrets
        ):
            advice = "Set `images.registry` or `images.pullSecrets`, or remove the key."
            raise Invalid("operators", f"has nothing to pass on. {advice}")
        return self

    def locate(self, image: str) -> str:
        """`image` with its registry replaced. The rest of its path, however deep, is kept."""
        registry = self.registry or (None if names_a_registry(image) else self.default_registry)
        if not registry or image.startswith(f"{registry.rstrip('/')}/"):
            return image
        path = image.partition("/")[2] if names_a_registry(image) else image
        return f"{registry.rstrip('/')}/{path if '/' in image else f'library/{image}'}"

    def apply_to(self, pod_spec: KubeObject) -> KubeObject:
        for container in containers_of(pod_spec):
            if isinstance(container.get("image"), str):
                container["image"] = self.locate(container["image"])
        present = pod_spec.get("imagePullSecrets", [])
        if added := [{"name": name} for name in self.pull_secrets if {"name": name} not in present]:
            pod_spec["imagePullSecrets"] = [*present, *added]
        return pod_spec
