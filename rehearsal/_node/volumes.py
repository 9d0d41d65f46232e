"""A pod's volumes as folders."""

import base64
import os
from pathlib import Path

from ...kube._client import CLAIM, CONFIG_MAP, SECRET
from ...kube._objects import KubeObject, dig
from .._folder import ClusterFolder
from .._simulation import Simulation


class Missing(Exception):
    """Something that the pod names does not exist yet."""


def inside(root: Path, path: str) -> Path:
    """`path` as a container would see it, with `root` as its `/`."""
    return root / os.path.normpath(f"/{path}").lstrip("/")


def host_folder(folder: ClusterFolder, node: str, path: str) -> Path:
    """Where a node's `hostPath` lives. It is never this machine's own path."""
    return inside(folder.part("nodes", node), path)


def stored_data(
    simulation: Simulation, namespace: str, name: str, is_secret: bool
) -> dict[str, bytes]:
    kind = SECRET if is_secret else CONFIG_MAP
    item = simulation.client.get(kind, name, namespace)
    if item is None:
        raise Missing(f'{kind.kind.lower()} "{name}" not found')
    decode = base64.b64decode if is_secret else str.encode
    data = {key: decode(value) for key, value in item.get("data", {}).items()}
    return data | {key: base64.b64decode(v) for key, v in item.get("binaryData", {}).items()}


def volume_folder(
    simulation: Simulation, pod: KubeObject, volume: KubeObject, scratch: Path
) -> Path:
    namespace = pod["metadata"]["namespace"]
    if claim_name := dig(volume, "persistentVolumeClaim", "claimName"):
        bound = dig(simulation.client.get(CLAIM, claim_name, namespace), "spec", "volumeName")
        if not bound:
            raise Missing(f'persistentvolumeclaim "{claim_name}" not found')
        return simulation.folder.part("volumes", bound)
    if path := dig(volume, "hostPath", "path"):
        folder = host_folder(simulation.folder, pod["spec"]["nodeName"], path)
    else:
        folder = scratch / volume["name"]
    folder.mkdir(parents=True, exist_ok=True)
    if source := volume.get("configMap") or volume.get("secret"):
        name = source.get("name") or source["secretName"]
        try:
            data = stored_data(simulation, namespace, name, "secret" in volume)
        except Missing:
            if source.get("optional"):
                return folder
            raise
        for stale in (
            () if source.get("items") else {f.name for f in folder.iterdir()} - data.keys()
        ):
            if (folder / stale).is_file():
                (folder / stale).unlink()
        for item in source.get("items") or [{"key": key, "path": key} for key in data]:
            if item["key"] not in data:
                raise Missing(f"{name} references non-existent key: {item['key']}")
            file = inside(folder, item["path"])
            file.parent.mkdir(parents=True, exist_ok=True)
            (draft := scratch / "draft").write_bytes(data[item["key"]])
            draft.replace(file)
    return folder
