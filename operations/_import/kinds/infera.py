"""An InferaDeployment."""

import re
from typing import Any

from ....components._platforms.infera.kvd import SOCKET
from ....inputs._plain_data import leaves
from ....inputs._problems import Refused
from ....inputs._quantities import canonical_quantity
from ....inputs._values import Text
from ....kube._objects import KubeObject, dig, name_of, values_under
from ....recipes._catalogue import Catalogue
from ....recipes._roles import RoleName
from ..manifest import Fields, Manifest, Part

_DEFAULTS = (("discoveryBackend", "kubernetes"), ("nats", {"deploy": False}))
_ROLES: dict[str, RoleName] = {"mixed": "worker", "prefill": "prefill", "decode": "decode"}


class _Service(Fields):
    component_type: Text
    role: Text = "mixed"
    replicas: int = 1
    number_of_nodes: int = 1
    pod_labels: dict[str, Text] = {}
    extra_pod_spec: dict[str, Any] | None = None


class _Graph(Fields):
    backend_framework: Text = "sglang"
    services: dict[str, _Service]


def read_graph(item: KubeObject, objects: list[KubeObject]) -> Manifest:
    graph = _Graph.parse(item.get("spec"), "spec")
    manifest = Manifest(
        "infera",
        graph.backend_framework,
        {},
        uses_hub_cache=False,
        left=graph.unread("spec", *_DEFAULTS),
    )
    for name, service in graph.services.items():
        path = f"spec.services.{name}"
        role = "frontend" if service.component_type == "server" else _ROLES.get(service.role)
        if role is None:
            raise Refused.because(f"{path}.role", f"is not one of {', '.join(_ROLES)}. Correct it.")
        if service.number_of_nodes > 1:
            advice = "a worker on Infera has one node here. Import a LeaderWorkerSet instead."
            raise Refused.because(f"{path}.numberOfNodes", advice)
        if service.extra_pod_spec is None:
            advice = "is missing, and the pod that the operator would build is not known. Add it."
            raise Refused.because(f"{path}.extraPodSpec", advice)
        manifest.left += service.unread(path, ("port", 8000 if role == "frontend" else 30000))
        manifest.add(
            role, Part(service.extra_pod_spec, service.replicas, 1, service.pod_labels), path
        )
    if "frontend" not in manifest.parts:
        raise Refused.because(
            "spec.services", "has no server, through which a stack serves. Add one."
        )
    specs = [part.spec for part in manifest.parts.values()]
    manifest.options["overlayImage"] = _overlay_image(specs)
    if kvd := _kvd(specs, objects):
        manifest.options["kvd"] = kvd
    if "prefill" in manifest.parts and _outer_role_is_both(manifest.parts["prefill"].spec):
        manifest.left.append(
            "kv-transfer-config: is carried over, but with an outer `kv_role` of kv_both the roles "
            "never pair. Make it kv_producer on prefill and kv_consumer on decode."
        )
    return manifest


def _containers(specs: list[KubeObject], key: str) -> list[KubeObject]:
    lists = [found for found in values_under(specs, key) if isinstance(found, list)]
    return [item for found in lists for item in found if isinstance(item, dict)]


def _overlay_image(specs: list[KubeObject]) -> Any:
    """Without one the image has Infera built in, and the shipped overlay is put over that."""
    for container in _containers(specs, "initContainers"):
        if container.get("name") == "infera-overlay":
            return container.get("image")
    return Catalogue.load().fragments["infera"].options["overlayImage"]


def _kvd(specs: list[KubeObject], objects: list[KubeObject]) -> dict[str, Any]:
    """Only a sidecar like the platform's own. Any other is carried over as it is."""
    sidecars = [item for item in _containers(specs, "containers") if item.get("name") == "kvd"]
    text = " ".join(str(value) for _, value in leaves(sidecars[:1]))
    sizes = dict(re.findall(r"--(max|long)-bytes[ =]([1-9][0-9]{0,17})\b", text))
    if len(sizes) < 2 or SOCKET not in text:
        return {}
    kvd = {
        "memory": _in_binary_units(int(sizes["max"])),
        "size": _in_binary_units(2 * int(sizes["long"])),
    }
    named = list(values_under(specs, "claimName"))
    for claim in objects:
        storage_class = dig(claim, "spec", "storageClassName")
        if storage_class and name_of(claim) in named and "kvd" in name_of(claim):
            kvd["storageClass"] = storage_class
    return kvd


def _in_binary_units(size: int) -> str:
    return canonical_quantity(f"{-(-size // 1024)}Ki")


def _outer_role_is_both(spec: KubeObject) -> bool:
    text = " ".join(str(value) for _, value in leaves(spec))
    return bool(re.search(r'MultiConnector",\s*"kv_role":\s*"kv_both"', text))
