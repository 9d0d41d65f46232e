"""A copy on each node's own disk. The engine is confined to those nodes."""

from typing import Any, ClassVar

from pydantic import Field

from ...inputs._outputs import derived
from ...inputs._values import ObjectName
from ...kube._objects import KubeObject
from .args import CacheDefaults, CacheVolume, ModelCacheArgs
from .settings import AccessMode, HostFolder, Nodes


class HostPathCacheArgs(ModelCacheArgs):
    keys: ClassVar[tuple[str, ...]] = ("path", "nodes", "user")

    name: ObjectName = "weights"
    access_mode: AccessMode | None = None
    path: HostFolder
    nodes: Nodes = Field(min_length=1)

    @classmethod
    def fields_from(cls, given: dict[str, Any], defaults: CacheDefaults) -> dict[str, Any]:
        return given

    @property
    def is_created(self) -> bool:
        return False

    @property
    def claim(self) -> str | None:
        return None

    @property
    def volume(self) -> CacheVolume:
        source = {"path": self.path.rstrip("/"), "type": "DirectoryOrCreate"}
        volume = CacheVolume(source={"hostPath": {**source}}, nodes=self.nodes, user=self.writer)
        return derived(volume, self)

    def objects(self) -> list[KubeObject]:
        return []
