"""What a cache is asked to be, and the volume that it gives to pods."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from ...kube.objects import KubeObject
from ...recipes.model import Model
from ...recipes.values import AnyCase, DnsLabel, ObjectName
from ..names import Size


class CacheSettings(Model):
    """The `cache` key of stack config."""

    type: Annotated[Literal["claim"], AnyCase] = "claim"
    storage_class: ObjectName | None = Field(default=None, description="By default, the cluster's.")
    size: Size | None = Field(default=None, description="By default, room for two revisions.")
    name: ObjectName | None = Field(default=None, description="By default, after the checkpoint.")


class CacheVolume(Model):
    """How a pod reaches the cache."""

    source: dict[str, JsonValue] = Field(description="A pod volume, less its name.")
    nodes: list[str] = Field(default=[], description="The only nodes that have it; empty for all.")


class ModelCacheArgs(Model):
    namespace: DnsLabel
    name: ObjectName
    size: Size
    storage_class: ObjectName | None = None
    access_mode: Literal["ReadWriteMany", "ReadWriteOnce"] = "ReadWriteMany"

    @property
    def claim(self) -> str | None:
        return self.name

    @property
    def volume(self) -> CacheVolume:
        return CacheVolume(source={"persistentVolumeClaim": {"claimName": self.name}})


def namespace_object(name: str) -> KubeObject:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def claim_object(args: ModelCacheArgs) -> KubeObject:
    """Stacks share it and the last writer wins, so nothing on it is particular to one."""
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": args.name, "namespace": args.namespace},
        "spec": {
            "accessModes": [args.access_mode],
            "resources": {"requests": {"storage": args.size}},
            **({"storageClassName": args.storage_class} if args.storage_class else {}),
        },
    }


def cache_objects(args: ModelCacheArgs) -> list[KubeObject]:
    return [namespace_object(args.namespace), claim_object(args)]
