"""The Jobs that work on the cache volume."""

import copy
import dataclasses
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...kube import _labels as labels
from ...kube._objects import KubeObject
from ...kube._scheduling import HOSTNAME
from ...recipes._roles import Resources
from .._base.jobs import ScriptJob, restricted_container, script_job
from .._base.names import HIDDEN, digest, secret
from .._base.pod_parts import from_field, from_secret, patched, resource_needs
from .._scripts.weights.files import is_commit
from .args import HUB, WeightDownloadArgs
from .pod_patches import pod_scripts
from .settings import is_bucket

DOWNLOAD = "download"
USES = "kimi-serving/uses"
"""On a download Job and on the record of its result: the volume, and the revisions on it."""
RCLONE_IN_IMAGE = "/usr/local/bin/rclone"

_MOUNT = "/cache"
_TOOLS = "/tools"
_JOB_UID = "metadata.labels['batch.kubernetes.io/controller-uid']"
_DOWNLOAD_SECONDS = 48 * 3600
_QUICK_SECONDS = 3600
_RETRIES_PER_POD = 4
# The process takes a fraction of this. The rest is for pages on their way to the volume.
_RESOURCES = Resources(requests={"cpu": "500m", "memory": "512Mi"}, limits={"memory": "2Gi"})
_QUICK_RESOURCES = Resources(requests={"cpu": "100m", "memory": "128Mi"}, limits={"memory": "1Gi"})


def token_secret(args: WeightDownloadArgs, token: Any) -> KubeObject:
    return secret(f"{args.name}-hf-token", args.namespace, args.name, {"HF_TOKEN": token})


def download_jobs(args: WeightDownloadArgs, has_token: bool) -> dict[str, ScriptJob]:
    """By resource name: one Indexed Job, or one Job for each node that has its own copy.

    One Job could not promise each node a pod: a node is free again once its pod has finished.
    """
    bucket_env, pod = _bucket_parts(args)
    env = {
        **_hub_env(args, has_token),
        **bucket_env,
        "JOB_UID": from_field(_JOB_UID),
        "DEPLOYMENT": None if args.volume.nodes else f"{args.namespace}/{args.name}",
        "KEEPS_KERNELS": args.keeps_kernels or None,
        "CHECKS_AT_START": args.checks_at_start or None,
        "HAS_ORIGINALS": args.has_originals or None,
    }
    spec = {"backoffLimit": _RETRIES_PER_POD * args.pods}
    jobs = {
        f"job-{node}": _volume_job(args, f"{DOWNLOAD}-{tag}", DOWNLOAD, env, [node], pod, spec)
        for node, tag in _node_tags(args.volume.nodes).items()
    }
    if not jobs:
        pod |= spread(args.name, DOWNLOAD, "ScheduleAnyway") if args.pods > 1 else {}
        env, spec = env | {"PODS": args.pods}, spec | _indexed(args.pods)
        jobs = {"job": _volume_job(args, DOWNLOAD, DOWNLOAD, env, args.nodes, pod, spec)}
    uses = {"volume": args.volume.source, "checkpoints": _checkpoints(args)}
    for job in jobs.values():
        job.job["spec"]["template"]["metadata"]["labels"][labels.ROLE] = DOWNLOAD
        job.job["metadata"]["annotations"] = {USES: json.dumps(uses)}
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


def differing_sources(results: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each node reads a source at its own time, or has a folder of its own."""
    found = {
        (source, facts["content"])
        for result in results
        for source, facts in result.get("sources", {}).items()
    }
    return sorted(source for source, n in Counter(source for source, _ in found).items() if n > 1)


def with_env(job: ScriptJob, env: Mapping[str, Any]) -> ScriptJob:
    """With more variables, which only an update knows. Its name stays."""
    changed = copy.deepcopy(job.job)
    main = changed["spec"]["template"]["spec"]["containers"][0]
    main["env"] += [{"name": name, "value": value} for name, value in env.items()]
    return dataclasses.replace(job, job=changed)


def verify_job(args: WeightDownloadArgs, nodes: Sequence[str]) -> ScriptJob:
    env = {"CHECKPOINTS": _checkpoints(args), "PODS": args.pods}
    pod = spread(args.name, "verify", "ScheduleAnyway") if args.pods > 1 else {}
    spec = {**_indexed(args.pods), "backoffLimit": args.pods}
    return _volume_job(args, "verify", "verify", env, nodes, pod, spec)


def cache_admin_job(
    args: WeightDownloadArgs, nodes: Sequence[str], remove: str | None, offset: int
) -> ScriptJob:
    env = {"REMOVE": remove, "OFFSET": offset}
    return _volume_job(args, "cache", "cache_admin", env, nodes, {}, {"backoffLimit": 0})


def download_objects(args: WeightDownloadArgs, has_token: bool) -> list[KubeObject]:
    token = [token_secret(args, HIDDEN)] if has_token else []
    jobs = filter(None, [resolve_job(args, has_token), *download_jobs(args, has_token).values()])
    return [*token, *(item for job in jobs for item in job.objects()), *pod_scripts(args).values()]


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


def _node_tags(nodes: Sequence[str]) -> dict[str, str]:
    """A Job's name has room for five digits, so nodes whose digits agree draw again."""
    tags, draw = {node: digest(node, 5) for node in nodes}, 0
    while shared := {tag for tag, count in Counter(tags.values()).items() if count > 1}:
        draw += 1
        tags = {n: digest([n, draw], 5) if tag in shared else tag for n, tag in tags.items()}
    return tags


def _checkpoints(args: WeightDownloadArgs) -> list[dict[str, str]]:
    return [checkpoint.model_dump(exclude_none=True) for checkpoint in args.checkpoints]


def _bucket_parts(args: WeightDownloadArgs) -> tuple[dict[str, Any], KubeObject]:
    """The variables and pod fields that put rclone, a static program, beside the script."""
    if not any(is_bucket(checkpoint.source) for checkpoint in args.checkpoints):
        return {}, {}
    s3, tools = args.s3, {"name": "tools", "mountPath": _TOOLS}
    env: dict[str, Any] = {
        "RCLONE": f"{_TOOLS}/rclone",
        "S3": {
            "endpoint": s3.endpoint or "",
            "region": s3.region or "",
            "addressing": s3.addressing_style,
        },
    }
    if s3.credentials_secret:
        for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            env[key] = from_secret(s3.credentials_secret, key)
        env["AWS_SESSION_TOKEN"]["valueFrom"]["secretKeyRef"]["optional"] = True
    copy_rclone = {
        "name": "rclone",
        "image": s3.image,
        "command": ["cp", RCLONE_IN_IMAGE, env["RCLONE"]],
        "resources": resource_needs(_QUICK_RESOURCES, args.jobs.resources),
        "securityContext": restricted_container(args.volume.user),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [tools],
    }
    return env, {
        "initContainers": [copy_rclone],
        "containers": [{"name": "main", "volumeMounts": [{**tools, "readOnly": True}]}],
        "volumes": [{"name": "tools", "emptyDir": {}}],
    }


def _hub_env(args: WeightDownloadArgs, has_token: bool) -> dict[str, Any]:
    secret_name = f"{args.name}-hf-token" if has_token else args.token_secret
    return {
        "CHECKPOINTS": _checkpoints(args),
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
    is_long = module in (DOWNLOAD, "verify")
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
