"""A pod as a role of a recipe: what has a key goes under it, and the rest is a patch."""

import math
import re
from typing import Any

from ...components._base.pod_parts import references, value_text, without_empty
from ...kube._objects import KubeObject, containers_of, dig
from ...recipes._engines.registry import ENGINES
from .manifest import Part
from .pods import Pod
from .weights import HUB_VARIABLES, ImportedWeights

RoleValues = dict[str, Any]

SHARED_MEMORY = "/dev/shm"
_LOAD_TIMEOUTS = (
    *filter(None, (engine.wrapped_timeout_variable for engine in ENGINES.values())),
    "INFERA_ENGINE_READY_TIMEOUT",
)
_LEAST_LOAD_SECONDS, _MOST_LOAD_SECONDS = 7200, 7 * 86400
_UNSIZED_SHARED_MEMORY = "64Gi"


def load_seconds(workers: list[Pod]) -> int:
    """The longest that the manifest allows, and no less than a load from shared storage takes."""
    allowed = [_LEAST_LOAD_SECONDS]
    for pod in workers:
        probe = pod.main.get("startupProbe", {})
        allowed.append(probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3))
        given = [str(pod.env.get(name)) for name in _LOAD_TIMEOUTS]
        allowed += [int(text) for text in given if re.fullmatch("[0-9]{1,9}", text)]
    return min(_MOST_LOAD_SECONDS, math.ceil(max(allowed) / 60) * 60)


def gpu_request(pod: Pod) -> tuple[str | None, int]:
    resources = pod.main.get("resources", {})
    amounts = {**resources.get("requests", {}), **resources.get("limits", {})}
    name = next((name for name in amounts if name.endswith("/gpu")), None)
    count = str(amounts.get(name, 0))
    return name, int(count) if count.isdigit() else 0


def role_layer(pod: Pod, part: Part, uses_hub_cache: bool, is_worker: bool) -> RoleValues:
    """All but the command, the flags and the patch."""
    gpu, gpus = gpu_request(pod)
    resources = {
        kind: {name: amount for name, amount in amounts.items() if name != gpu}
        for kind, amounts in pod.main.get("resources", {}).items()
        if kind in ("requests", "limits")
    }
    return without_empty(
        {
            "image": pod.main.get("image"),
            "replicas": part.replicas if part.replicas > 1 else None,
            "gpus": gpus or None,
            "nodeCount": part.node_count if part.node_count > 1 else None,
            "sharedMemory": part.shared_memory or (_shared_memory(pod) if is_worker else None),
            "env": _env(pod, uses_hub_cache, is_worker),
            "resources": without_empty(resources),
            "nodeSelector": pod.rest.get("nodeSelector"),
            "tolerations": pod.rest.get("tolerations"),
            "labels": part.labels,
            "annotations": part.annotations,
        }
    )


def _shared_memory(pod: Pod) -> str | None:
    folder = (
        dig(pod.mounts[SHARED_MEMORY].source, "emptyDir") if SHARED_MEMORY in pod.mounts else None
    )
    if dig(folder, "medium") != "Memory":
        return None
    limit = dig(pod.main, "resources", "limits", "memory")
    return dig(folder, "sizeLimit") or limit or _UNSIZED_SHARED_MEMORY


def _env(pod: Pod, uses_hub_cache: bool, is_worker: bool) -> dict[str, Any]:
    derived = [*(_LOAD_TIMEOUTS if is_worker else ())]
    derived += [*HUB_VARIABLES, "HF_MODULES_CACHE"] if uses_hub_cache else []
    env = {name: value for name, value in pod.env.items() if name not in derived}
    needed = {name for value in env.values() for name in references(value_text(value))}
    env |= {name: pod.env[name] for name in pod.fed_flags & needed & pod.env.keys()}
    # The cache is read-only, and holds one commit.
    return env | ({"HF_HUB_OFFLINE": "1"} if uses_hub_cache else {})


def uses_more_of(path: str, layer: RoleValues) -> bool:
    """Whether a flag or a variable still names something below that folder."""
    values = [*layer.get("args", {}).values(), *layer.get("env", {}).values()]
    inside = re.compile(rf"(?<![-\w./]){re.escape(path)}(?![-\w.])")
    return any(inside.search(value_text(value)) for value in values)


def patch_of(pod: Pod, ours: Pod, layer: RoleValues, weights: ImportedWeights) -> KubeObject:
    """What the pod has beyond `ours`, which is the role as it renders with no patch."""
    names = _volume_names(pod, ours)
    mounts = [
        {"name": names[mount.volume], "mountPath": path, **mount.mount}
        for path, mount in pod.mounts.items()
        if path not in ours.mounts
        and path != pod.config_mount
        and not (path == SHARED_MEMORY and "sharedMemory" in layer)
        and (path != weights.mount_path or uses_more_of(path, layer))
    ]
    # The platform's probes follow `loadTimeout`, and only the leader of a worker can be probed.
    skipped = [
        "image",
        "resources",
        *(key for key in ours.main if key.endswith(("Probe", "ports"))),
    ]
    main = {k: v for k, v in pod.main.items() if k not in skipped and ours.main.get(k) != v}
    claims = dig(pod.main, "resources", "claims")
    has_domain = "resourceClaims" in ours.rest
    main |= without_empty(
        {
            "resources": {"claims": claims} if claims and not has_domain else None,
            "volumeMounts": mounts,
        }
    )
    skipped = ["nodeSelector", "tolerations", *(["resourceClaims"] if has_domain else [])]
    patch = {k: v for k, v in pod.rest.items() if k not in skipped and ours.rest.get(k) != v}
    if "serviceAccountName" in patch and "automountServiceAccountToken" in ours.rest:
        patch.setdefault("automountServiceAccountToken", True)
    platforms = [container["name"] for container in containers_of(ours.rest)]
    for key in ("initContainers", "containers"):
        patch[key] = [
            _with_volumes(container, names)
            for container in pod.rest.get(key, [])
            if container["name"] not in platforms
        ]
    patch["containers"] = [{"name": "main", **main}] * bool(main) + patch["containers"]
    mounted = {m["name"] for c in containers_of(patch) for m in c.get("volumeMounts", [])}
    patch["volumes"] = [
        {"name": names[name], **source}
        for name, source in pod.volumes.items()
        if names[name] in mounted and names[name] not in ours.volumes
    ]
    return without_empty(patch)


def _volume_names(pod: Pod, ours: Pod) -> dict[str, str]:
    """A claim must not be in a pod twice, and no other volume may take a name of the platform's."""
    names = {}
    for name, source in pod.volumes.items():
        claim = dig(source, "persistentVolumeClaim", "claimName")
        same = [
            other
            for other, its in ours.volumes.items()
            if (claim and claim == dig(its, "persistentVolumeClaim", "claimName"))
            or (other == name and its == source)
        ]
        names[name] = same[0] if same else f"own-{name}" if name in ours.volumes else name
    return names


def _with_volumes(container: KubeObject, names: dict[str, str]) -> KubeObject:
    mounts = [
        {**m, "name": names[m["name"]]}
        for m in container.get("volumeMounts", [])
        if m["name"] in names
    ]
    return without_empty({**container, "volumeMounts": mounts})


def shared_out(first: RoleValues, second: RoleValues) -> tuple[RoleValues, RoleValues, RoleValues]:
    """What two roles have alike, and what is left of each."""
    both, own = {}, (dict(first), dict(second))
    for key in [key for key in first if key in second]:
        if first[key] == second[key] and key != "replicas":
            both[key] = own[0].pop(key)
            del own[1][key]
        elif key in ("args", "env"):
            both[key] = {k: v for k, v in first[key].items() if second[key].get(k, ...) == v}
            for layer in own:
                layer[key] = {k: v for k, v in layer[key].items() if k not in both[key]}
    return without_empty(both), without_empty(own[0]), without_empty(own[1])
