"""Who needs a revision of the cache: running pods, engines with none, and paused deployments."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..components._platforms.registry import PLATFORMS
from ..components._scripts.weights import layout
from ..components._weights.args import WeightDownloadArgs
from ..components._weights.objects import DOWNLOAD, USES
from ..kube import _labels as labels
from ..kube._client import CONFIG_MAP, JOB, POD, Client, ignoring
from ..kube._objects import (
    KubeObject,
    containers_of,
    dig,
    is_finished,
    is_true,
    labels_of,
    name_of,
    values_under,
)
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ..stacks._plan.kubernetes.record import record_object


@dataclass(frozen=True)
class User:
    name: str
    needs: str
    """Text in which the paths that it needs appear."""
    is_certain: bool = True
    """False where it may be gone, or on another volume, and nothing here can tell."""

    def uses(self, path: str) -> bool:
        """`@v1` is not named by a path that goes on as `@v10`."""
        return re.search(re.escape(path) + r"(?![-\w.%])", self.needs) is not None


def users_in_cluster(client: Client, args: WeightDownloadArgs) -> Iterator[User]:
    # A folder on a node can be mounted from any namespace.
    namespace = None if args.volume.nodes else args.namespace

    def called(kind: str, name: str, item: KubeObject) -> str:
        place = dig(item, "metadata", "namespace", default=args.namespace)
        return f"{kind} {name}" if place == args.namespace else f"{kind} {place}/{name}"

    for pod in client.each(POD, namespace):
        if not is_finished(pod) and _is_among(args, pod["spec"].get("volumes", [])):
            yield User(called("pod", name_of(pod), pod), _paths(pod["spec"]))
    for kind, engine in _engines(client, namespace):
        volumes = [item for found in values_under(engine["spec"], "volumes") for item in found]
        if _is_among(args, volumes):
            yield User(called(kind, name_of(engine), engine), json.dumps(engine["spec"]))
    jobs = set()
    for job in client.each(JOB, namespace):
        jobs.add((job["metadata"]["namespace"], name_of(job)))
        template = job["spec"]["template"]
        is_download = labels_of(template).get(labels.ROLE) == DOWNLOAD
        is_here = is_download and _is_among(args, template["spec"].get("volumes", []))
        if is_here and not is_true(job, "Failed"):
            owner = labels_of(template)[labels.NAME]
            yield User(called("deployment", owner, job), _paths(template["spec"]))
    # Clusters prune Jobs. The record of a Job's result stays as long as its stack.
    for record in client.each(CONFIG_MAP, namespace):
        is_ours = labels.NAME in labels_of(record) and "results" in record.get("data", {})
        if is_ours and (record["metadata"]["namespace"], name_of(record)) not in jobs:
            owner = called("deployment", labels_of(record)[labels.NAME], record)
            yield from _recorded_user(args, owner, record)


def canary_in_file(client: Client, plan: KubernetesPlan) -> Iterator[User]:
    """Of a deployed stack. The cluster has no trace of one that has not been downloaded for."""
    canary, record = plan.canary, name_of(record_object(plan.record))
    is_on_this_cache = canary and canary.weights.cache.volume == plan.weights.cache.volume
    if canary and is_on_this_cache and client.get(CONFIG_MAP, record, plan.namespace):
        views = _views([item.model_dump() for item in canary.recipe.checkpoints])
        yield User(f"deployment {plan.endpoint.canary_name}", json.dumps(views))


def users_elsewhere(notes: Sequence[dict[str, Any]], claim_uid: str | None) -> Iterator[User]:
    """From the notes that downloads leave on the volume, of those that used another claim."""
    for note in notes:
        if note["claim"] != claim_uid:
            views = json.dumps([str(layout.view(*pair)) for pair in note["revisions"]])
            yield User(f"deployment {note['deployment']} (through another claim)", views, False)


def _engines(client: Client, namespace: str | None) -> Iterator[tuple[str, KubeObject]]:
    """Each with its kind. A user needs no right to the kinds of platforms that they do not use."""
    for kind in dict.fromkeys(kind for each in PLATFORMS.values() for kind in each.engine_kinds):
        with ignoring(403, 404):
            yield from ((kind.kind, engine) for engine in client.each(kind, namespace))


def _recorded_user(args: WeightDownloadArgs, owner: str, record: KubeObject) -> Iterator[User]:
    if text := dig(record, "metadata", "annotations", USES):
        uses = json.loads(text)
        if _is_among(args, [uses["volume"]]):
            yield User(owner, json.dumps(_views(uses["checkpoints"])))
    elif f"-{DOWNLOAD}-" in name_of(record):
        # The oldest results have the commits, and not the volume.
        results = json.loads(dig(record, "data", "results", default="[]"))
        commits = [pair for result in results for pair in result.get("commits", {}).items()]
        folders = [str(layout.commit_folder(*pair)) for pair in commits]
        yield User(f"{owner} (if this is its cache)", json.dumps(folders), False)


def _is_among(args: WeightDownloadArgs, volumes: Sequence[KubeObject]) -> bool:
    claim = dig(args.volume.source, "persistentVolumeClaim", "claimName")
    path = dig(args.volume.source, "hostPath", "path")
    return any(
        dig(volume, "persistentVolumeClaim", "claimName") == claim
        if claim
        else f"{dig(volume, 'hostPath', 'path')}/".startswith(f"{path}/")
        for volume in volumes
    )


def _views(checkpoints: Sequence[dict[str, str]]) -> list[str]:
    return [str(layout.view(item["repo"], item["revision"])) for item in checkpoints]


def _paths(pod_spec: KubeObject) -> str:
    env = [entry for item in containers_of(pod_spec) for entry in item.get("env", [])]
    wanted = [entry.get("value", "") for entry in env if entry["name"] == "CHECKPOINTS"]
    views = [_views(json.loads(text)) for text in wanted if text.startswith('[{"repo":')]
    return json.dumps([pod_spec, views])
