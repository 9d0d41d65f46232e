"""A DynamoGraphDeployment, in either version of its API."""

from typing import Any

from ....components._base.pod_parts import patched
from ....inputs._plain_data import leaves
from ....inputs._problems import Refused
from ....inputs._values import Text
from ....kube._objects import KubeObject, dig
from ....recipes._roles import RoleName
from ..manifest import Fields, ImportedPodTemplate, Manifest, Part, PodMetadata, with_env

_QUEUE = "nvidia.com/kai-scheduler-queue"
_FRONTEND = ["python3", "-m", "dynamo.frontend"]
_ROLES: tuple[RoleName, ...] = ("frontend", "worker", "prefill", "decode")


class _Multinode(Fields):
    node_count: int = 2


class _Component(Fields):
    name: Text
    type: Text = "worker"
    replicas: int = 1
    multinode: _Multinode | None = None
    shared_memory_size: Text | None = None
    pod_template: ImportedPodTemplate


class _Mount(Fields):
    name: Text
    mount_point: Text


class _SharedMemory(Fields):
    size: Text | None = None


class _Service(Fields):
    """The older form, which holds a pod in pieces."""

    component_type: Text = "worker"
    sub_component_type: Text | None = None
    replicas: int = 1
    multinode: _Multinode | None = None
    shared_memory: _SharedMemory = _SharedMemory()
    envs: list[dict[str, Any]] = []
    env_from_secret: Text | None = None
    resources: dict[str, Any] = {}
    volume_mounts: list[_Mount] = []
    extra_pod_metadata: PodMetadata = PodMetadata()
    extra_pod_spec: dict[str, Any] = {}


class _Graph(Fields):
    backend_framework: Text | None = None
    env: list[dict[str, Any]] = []
    envs: list[dict[str, Any]] = []
    pvcs: list[Any] = []
    components: list[_Component] = []
    services: dict[str, _Service] = {}


def read_graph(item: KubeObject) -> Manifest:
    graph = _Graph.parse(item.get("spec"), "spec")
    manifest = Manifest("dynamo", graph.backend_framework, {}, left=graph.unread("spec"))
    components = list(graph.components)
    for name, service in graph.services.items():
        manifest.left += service.unread(f"spec.services.{name}")
        components.append(_component(name, service))
    roles: dict[str, RoleName | None] = {
        component.name: _role(component) for component in components
    }
    for component in components:
        path = f"spec.components.{component.name}"
        role: RoleName | None = roles[component.name]
        manifest.left += component.unread(path)
        if role is None:
            manifest.left.append(f"{path}: a stack has no role of the type {component.type}.")
            continue
        if role in ("worker", "decode"):
            role = "decode" if "prefill" in roles.values() else "worker"
        if role == "worker":
            manifest.options["workerName"] = component.name
        manifest.add(role, _part(component, role, [*graph.env, *graph.envs]), path)
    if "frontend" not in manifest.parts:
        raise Refused.because("spec", "has no frontend, through which a stack serves. Add one.")
    queue = dig(item, "metadata", "annotations", _QUEUE)
    if queue and any(part.node_count > 1 for part in manifest.parts.values()):
        manifest.settings["dynamo.queue"] = queue
    return manifest


def _role(component: _Component) -> RoleName | None:
    """Older manifests call every worker a worker, and say which on its command line."""
    text = " ".join(str(value) for _, value in leaves(component.pod_template.spec))
    signs = (
        "--is-prefill-worker",
        "--disaggregation-mode prefill",
        "--disaggregation-mode=prefill",
    )
    if component.type == "worker" and any(sign in text for sign in signs):
        return "prefill"
    return next((role for role in _ROLES if role == component.type), None)


def _part(component: _Component, role: RoleName, env: list[KubeObject]) -> Part:
    template = component.pod_template
    spec = with_env(template.spec, env)
    main = dig(spec, "containers", 0)
    if role == "frontend" and isinstance(main, dict) and not main.get("command"):
        # The operator's own command. Arguments replace its `-m dynamo.frontend`.
        command = _FRONTEND[:1] if dig(main, "args", 0) == "-m" else _FRONTEND
        spec = {**spec, "containers": [{**main, "command": command}, *spec["containers"][1:]]}
    return Part(
        spec,
        component.replicas,
        component.multinode.node_count if component.multinode else 1,
        template.metadata.labels,
        template.metadata.annotations,
        component.shared_memory_size,
    )


def _component(name: str, service: _Service) -> _Component:
    pod = dict(service.extra_pod_spec)
    main = {
        "name": "main",
        "env": service.envs,
        "envFrom": [{"secretRef": {"name": s}} for s in filter(None, [service.env_from_secret])],
        "resources": {part: _amounts(amounts) for part, amounts in service.resources.items()},
        "volumeMounts": [
            {"name": m.name, "mountPath": m.mount_point} for m in service.volume_mounts
        ],
    }
    claims = [
        {"name": claim, "persistentVolumeClaim": {"claimName": claim}}
        for claim in dict.fromkeys(mount.name for mount in service.volume_mounts)
    ]
    own = pod.pop("mainContainer", None)
    main = {**patched(main, own if isinstance(own, dict) else {}), "name": "main"}
    spec = patched({"containers": [main], "volumes": claims}, pod)
    return _Component(
        name=name,
        type=service.sub_component_type or service.component_type,
        replicas=service.replicas,
        multinode=service.multinode,
        shared_memory_size=service.shared_memory.size,
        pod_template=ImportedPodTemplate(metadata=service.extra_pod_metadata, spec=spec),
    )


def _amounts(amounts: Any) -> Any:
    if not isinstance(amounts, dict):
        return amounts
    plain = dict(amounts)
    custom, gpu = plain.pop("custom", None), plain.pop("gpuType", "nvidia.com/gpu")
    named = {gpu if name == "gpu" else name: amount for name, amount in plain.items()}
    return named | (custom if isinstance(custom, dict) else {})
