"""The download Job."""

from typing import Any

from ...kube.objects import KubeObject
from ...recipes.roles import Resources
from ..jobs import ScriptJob, script_job
from ..names import HIDDEN, secret
from ..pod_parts import from_secret
from .args import HUB, WeightDownloadArgs

_MOUNT = "/cache"
_DEADLINE_SECONDS = 48 * 3600
_RESOURCES = Resources(requests={"cpu": "500m", "memory": "512Mi"}, limits={"memory": "1Gi"})


def token_secret(args: WeightDownloadArgs, token: Any) -> KubeObject:
    return secret(f"{args.name}-hf-token", args.namespace, args.name, {"HF_TOKEN": token})


def download_job(args: WeightDownloadArgs, has_token: bool) -> ScriptJob:
    secret_name = f"{args.name}-hf-token" if has_token else args.token_secret
    env = {
        "CACHE_DIR": _MOUNT,
        "CHECKPOINTS": [checkpoint.model_dump() for checkpoint in args.checkpoints],
        "HF_ENDPOINT": args.mirror or HUB,
        "HF_TOKEN": from_secret(secret_name, "HF_TOKEN") if secret_name else None,
    }
    pod = {
        "containers": [{"name": "main", "volumeMounts": [{"name": "cache", "mountPath": _MOUNT}]}],
        "volumes": [args.weights.pod_volume("cache")],
    }
    # A new volume belongs to root.
    return script_job(
        args, "download", "download", env, _DEADLINE_SECONDS, resources=_RESOURCES, user=0, pod=pod
    )


def download_objects(args: WeightDownloadArgs, has_token: bool) -> list[KubeObject]:
    token = [token_secret(args, HIDDEN)] if has_token else []
    return [*token, *download_job(args, has_token).objects()]
