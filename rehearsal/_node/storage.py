"""The provisioner: each claim of one of our storage classes gets a folder."""

from ...kube._client import CLAIM, STORAGE_CLASS, VOLUME
from ...kube._objects import KubeObject, dig, name_of
from .._simulation import Simulation

PROVISIONER = "kimi-serving/rehearsal"


def provision(simulation: Simulation) -> None:
    ours = {
        name_of(item)
        for item in simulation.all(STORAGE_CLASS)
        if item["provisioner"] == PROVISIONER
    }
    sizes = {name_of(volume): volume["spec"]["capacity"] for volume in simulation.all(VOLUME)}
    for claim in simulation.all(CLAIM):
        spec, metadata = claim["spec"], claim["metadata"]
        name = f"pvc-{metadata['uid']}"
        if spec.get("storageClassName") not in ours or spec.get("volumeName", name) != name:
            continue
        wanted = {"storage": spec["resources"]["requests"]["storage"]}
        if sizes.get(name) != wanted:
            simulation.client.apply(_volume(simulation, name, claim, wanted))
        elif dig(claim, "status", "capacity", default=wanted) != wanted:
            grown = {"status": {"capacity": wanted}}
            simulation.client.patch(
                CLAIM, metadata["name"], metadata["namespace"], grown, "/status"
            )


def _volume(
    simulation: Simulation, name: str, claim: KubeObject, capacity: dict[str, str]
) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": capacity,
            "accessModes": claim["spec"]["accessModes"],
            "storageClassName": claim["spec"]["storageClassName"],
            "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
            "hostPath": {"path": str(simulation.folder.part("volumes", name))},
        },
    }
