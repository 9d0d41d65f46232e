"""What an engine's pod gains from `cache.kernels`, `weights.checkAtStart` and a draft model.

Each is a patch over the pod as its platform rendered it, so every platform gets them.
"""

from collections.abc import Mapping
from typing import Any

from ...kube._objects import KubeObject, containers_of, dig, name_of
from .._jobs import script_container, script_files
from .._names import config_map, digest, dns_safe
from .._scripts import layout
from .args import Checkpoint, WeightDownloadArgs, Weights

LOCAL_KERNELS = "/kernels"
_SHARED_KERNELS = "/kept-kernels"
_SMALL = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}}


def pod_scripts(args: WeightDownloadArgs) -> dict[str, KubeObject]:
    """The ConfigMaps that these patches mount, by module."""
    wanted = {"kernels": args.keeps_kernels, "start_check": args.checks_at_start}
    return {
        module: config_map(args.name, args.namespace, dns_safe(module), script_files(module))
        for module, is_on in wanted.items()
        if is_on
    }


def kernels_patch(args: WeightDownloadArgs, pod: KubeObject, gpu: str, role: str) -> KubeObject:
    """The helpers run in the engine's image and as its user, to read what it writes."""
    main = next(item for item in containers_of(pod) if item["name"] == "main")
    volume, volumes = _cache_volume(args.weights, pod)
    key = f"{dns_safe(gpu)}-{digest([main['image'], gpu, args.weights.repo, role], 10)}"
    local = {"name": "kernels", "mountPath": LOCAL_KERNELS}
    shared = {"name": volume, "mountPath": _SHARED_KERNELS, "subPath": str(layout.KERNELS)}
    user = {k: v for k, v in dig(main, "securityContext", default={}).items() if "runAs" in k}

    def helper(step: str) -> KubeObject:
        env = {"STEP": step, "LOCAL_DIR": LOCAL_KERNELS, "SHARED_DIR": f"{_SHARED_KERNELS}/{key}"}
        container = _container(f"{step}-kernels", "kernels", main["image"], env, local, shared)
        rights = {k: v for k, v in container["securityContext"].items() if "runAs" not in k}
        return {**container, "securityContext": rights | user}

    return {
        "initContainers": [helper("restore")],
        "containers": [{"name": "main", "volumeMounts": [local]}, helper("save")],
        "volumes": [*volumes, {"name": "kernels", "emptyDir": {}}, _scripts(args, "kernels")],
    }


def start_check_patch(args: WeightDownloadArgs, pod: KubeObject) -> KubeObject:
    volume, volumes = _cache_volume(args.weights, pod)
    views = [str(layout.view(item.repo, item.revision)) for item in args.checkpoints]
    mount = {"name": volume, "mountPath": "/cache", "readOnly": True}
    env = {"CACHE_DIR": mount["mountPath"], "VIEWS": views}
    return {
        "initContainers": [_container("check-weights", "start_check", args.jobs.image, env, mount)],
        "volumes": [*volumes, _scripts(args, "start_check")],
    }


def draft_path(draft: Checkpoint) -> str:
    return f"/drafts/{draft.repo}"


def draft_patch(weights: Weights, pod: KubeObject, draft: Checkpoint) -> KubeObject:
    """For a pod that has no hub cache to find the draft in."""
    volume, volumes = _cache_volume(weights, pod)
    mount = weights.folder_mount(volume, draft_path(draft), draft)
    return {
        "containers": [{"name": "main", "volumeMounts": [mount]}],
        **({"volumes": volumes} if volumes else {}),
    }


def _cache_volume(weights: Weights, pod: KubeObject) -> tuple[str, list[KubeObject]]:
    """Its name in the pod, and the volume if it must be added. A pod can hang on a claim that it
    lists twice."""
    for volume in pod.get("volumes", []):
        if volume == weights.pod_volume(volume["name"]):
            return volume["name"], []
    return "weights-cache", [weights.pod_volume("weights-cache")]


def _scripts(args: WeightDownloadArgs, module: str) -> KubeObject:
    source = {"name": name_of(pod_scripts(args)[module])}
    return {"name": f"{dns_safe(module)}-script", "configMap": source}


def _container(
    name: str, module: str, image: str, env: Mapping[str, Any], *mounts: KubeObject
) -> KubeObject:
    container = script_container(name, module, image, env)
    # A platform's own script may have the volume called `scripts`.
    script = {**container["volumeMounts"][0], "name": f"{dns_safe(module)}-script"}
    return {
        **container,
        "imagePullPolicy": "IfNotPresent",
        "resources": _SMALL,
        "volumeMounts": [script, *mounts],
    }
