"""The Jobs that work on the cache volume."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...kube import _labels as labels
from ...kube._objects import KubeObject
from ...recipes._roles import Resources
from .._jobs import ScriptJob, script_job
from .._names import HIDDEN, digest, secret
from .._pod_parts import HOSTNAME, from_secret, patched
from .._scripts.hub import is_commit
from .args import HUB, WeightDownloadArgs

DOWNLOAD = "download"
AGREED_COMMITS = "[what the nodes agree on]"

_MOUNT = "/cache"
_DOWNLOAD_SECONDS = 48 * 3600
_QUICK_SECONDS = 3600
_RETRIES_PER_POD = 4
# The process takes a fraction of this. The rest is for pages on their way to the volume.
_RESOURCES = Resources(requests={"cpu": "500m", "memory": "512Mi"}, limits={"memory": "2Gi"})
_QUICK_RESOURCES = Resources(requests={"cpu": "100m", "memory": "128Mi"}, limits={"memory": "1Gi"})


def token_secret(args: WeightDownloadArgs, token: Any) -> KubeObject:
    return secret(f"{args.name}-hf-token", args.namespace, args.name, {"HF_TOKEN": token})


def download_jobs(args: WeightDownloadArgs, has_token: bool) -> dict[str, ScriptJob]:
    """By role: one Indexed Job, or one Job for each node that has its own copy.

    One Job could not promise each node a pod: a node is free again once its pod has finished.
    """
    env = {**_hub_env(args, has_token), "OWNER": digest([args.namespace, args.name], 10)}
    if not args.volume.nodes:
        spec = {**_indexed(args.pods), "backoffLimit": _RETRIES_PER_POD * args.pods}
        pod = spread(args.name, DOWNLOAD, "ScheduleAnyway") if args.pods > 1 else {}
        env["PODS"] = args.pods
        return {"job": _volume_job(args, DOWNLOAD, DOWNLOAD, env, args.nodes, pod, spec)}
    env["COMMITS"] = AGREED_COMMITS if _must_agree(args) else None
    spec = {"backoffLimit": _RETRIES_PER_POD}
    jobs = {}
    for node in args.volume.nodes:
        job = _volume_job(args, f"{DOWNLOAD}-{digest(node, 5)}", DOWNLOAD, env, [node], {}, spec)
        job.job["spec"]["template"]["metadata"]["labels"][labels.ROLE] = DOWNLOAD
        jobs[f"job-{node}"] = job
    return jobs


def resolve_job(args: WeightDownloadArgs, has_token: bool) -> ScriptJob | None:
    """Where nodes share no volume, it asks each which commit it has before any of them starts."""
    if not _must_agree(args):
        return None
    nodes, env = args.volume.nodes, _hub_env(args, has_token)
    pod = spread(args.name, "resolve", "DoNotSchedule")
    return _volume_job(args, "resolve", "resolve", env, nodes, pod, _indexed(len(nodes)))


def agreed_commits(results: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """For each repository, the commit with the best claim: served, then staged, then the hub's."""
    repos = results[0]["choices"] if results else {}
    return {repo: max(result["choices"][repo] for result in results)[1] for repo in repos}


def cache_admin_job(
    args: WeightDownloadArgs, nodes: Sequence[str], remove: str | None, offset: int
) -> ScriptJob:
    env = {"REMOVE": remove, "OFFSET": offset}
    return _volume_job(args, "cache", "cache_admin", env, nodes, {}, {"backoffLimit": 0})


def download_objects(args: WeightDownloadArgs, has_token: bool) -> list[KubeObject]:
    token = [token_secret(args, HIDDEN)] if has_token else []
    jobs = filter(None, [resolve_job(args, has_token), *download_jobs(args, has_token).values()])
    return [*token, *(item for job in jobs for item in job.objects())]


def spread(owner: str, role: str, otherwise: str) -> KubeObject:
    constraint = {
        "maxSkew": 1,
        "topologyKey": HOSTNAME,
        "whenUnsatisfiable": otherwise,
        "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {labels.NAME: owner, labels.ROLE: role}},
        "matchLabelKeys": ["batch.kubernetes.io/job-name"],
    }
    return {"topologySpreadConstraints": [constraint]}


def _must_agree(args: WeightDownloadArgs) -> bool:
    is_pinned = all(is_commit(checkpoint.revision) for checkpoint in args.checkpoints)
    return len(args.volume.nodes) > 1 and not is_pinned


def _indexed(pods: int) -> KubeObject:
    return {"completionMode": "Indexed", "completions": pods, "parallelism": pods}


def _hub_env(args: WeightDownloadArgs, has_token: bool) -> dict[str, Any]:
    secret_name = f"{args.name}-hf-token" if has_token else args.token_secret
    return {
        "CHECKPOINTS": [checkpoint.model_dump() for checkpoint in args.checkpoints],
        "HF_ENDPOINT": args.mirror or HUB,
        "HF_TOKEN": from_secret(secret_name, "HF_TOKEN") if secret_name else None,
        "HUB_CA": args.ca,
        "HTTP_PROXY": args.proxy,
        "HTTPS_PROXY": args.proxy,
    }


def _volume_job(
    args: WeightDownloadArgs,
    purpose: str,
    module: str,
    env: Mapping[str, Any],
    nodes: Sequence[str],
    pod: KubeObject,
    spec: KubeObject,
) -> ScriptJob:
    is_long = module == DOWNLOAD
    return script_job(
        args,
        purpose,
        module,
        {"CACHE_DIR": _MOUNT, **env},
        _DOWNLOAD_SECONDS if is_long else _QUICK_SECONDS,
        resources=_RESOURCES if is_long else _QUICK_RESOURCES,
        user=args.volume.user,
        nodes=nodes,
        pod=patched(_writer_pod(args), pod),
        spec=spec,
    )


def _writer_pod(args: WeightDownloadArgs) -> KubeObject:
    volume = args.volume
    main: KubeObject = {"name": "main", "volumeMounts": [{"name": "cache", "mountPath": _MOUNT}]}
    pod: KubeObject = {"containers": [main], "volumes": [args.weights.pod_volume("cache")]}
    if volume.user == 0:
        # Without these, root could not write beside another user's files, or link to them.
        main["securityContext"] = {"capabilities": {"add": ["DAC_OVERRIDE", "FOWNER"]}}
    elif volume.is_ours:
        pod["securityContext"] = {"fsGroup": volume.user, "fsGroupChangePolicy": "OnRootMismatch"}
    if volume.one_node:
        # A new revision downloads beside the engine that holds the volume.
        engine = {
            "matchLabels": {labels.NAME: args.name},
            "matchExpressions": [{"key": labels.ENGINE, "operator": "Exists"}],
        }
        near = {
            "weight": 100,
            "podAffinityTerm": {"topologyKey": HOSTNAME, "labelSelector": engine},
        }
        pod["affinity"] = {
            "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [near]}
        }
    return pod
