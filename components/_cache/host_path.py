"""A copy on each node's own disk. The engine is confined to those nodes."""

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from ...kube._objects import KubeObject
from ...recipes._values import ObjectName
from .args import Attached, CacheDefaults, CacheVolume, ModelCacheArgs
from .settings import AccessMode, HostFolder, Nodes

if TYPE_CHECKING:
    from .resource import Site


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
        return CacheVolume(source={"hostPath": {**source}}, nodes=self.nodes, user=self.writer)

    def objects(self) -> list[KubeObject]:
        return []

    def attach(self, site: "Site") -> Attached:
        # A node that comes back under its old name may have lost its disk.
        return Attached(self.volume, ",".join(map(site.node_uid, self.nodes)))
