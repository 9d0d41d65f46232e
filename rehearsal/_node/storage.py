"""The provisioner: each claim of one of our storage classes gets a folder."""

from ...kube._client import CLAIM, STORAGE_CLASS, VOLUME
from ...kube._objects import KubeObject, dig, name_of
from .._world import World

PROVISIONER = "kimi-serving/rehearsal"


def provision(world: World) -> None:
    ours = {
        name_of(item) for item in world.all(STORAGE_CLASS) if item["provisioner"] == PROVISIONER
    }
    sizes = {name_of(volume): volume["spec"]["capacity"] for volume in world.all(VOLUME)}
    for claim in world.all(CLAIM):
        spec, metadata = claim["spec"], claim["metadata"]
        name = f"pvc-{metadata['uid']}"
        if spec.get("storageClassName") not in ours or spec.get("volumeName", name) != name:
            continue
        wanted = {"storage": spec["resources"]["requests"]["storage"]}
        if sizes.get(name) != wanted:
            world.client.apply(_volume(world, name, claim, wanted))
        elif dig(claim, "status", "capacity", default=wanted) != wanted:
            grown = {"status": {"capacity": wanted}}
            world.client.patch(CLAIM, metadata["name"], metadata["namespace"], grown, "/status")


def _volume(world: World, name: str, claim: KubeObject, capacity: dict[str, str]) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": capacity,
            "accessModes": claim["spec"]["accessModes"],
            "storageClassName": claim["spec"]["storageClassName"],
            "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
            "hostPath": {"path": str(world.folder.part("volumes", name))},
        },
    }
