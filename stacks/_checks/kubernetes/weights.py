"""What is known of the cache's contents without mounting it, and so whether a token is needed."""

import json
from collections.abc import Iterator
from typing import Literal

from ....components._base.check import check
from ....components._weights.args import Checkpoint
from ....inputs._problems import Problem, listed, warning
from ....kube import _labels as labels
from ....kube._client import CLAIM, JOB
from ....kube._objects import KubeObject, containers_of, is_true, labels_of
from ....kube._scheduling import pinned_hosts
from .cluster_state import ClusterState
from .context import CheckContext
from .storage import cache_claim

Presence = Literal["present", "absent", "unknown"]

_SET_TOKEN = "Run: pulumi config set --secret hfToken"


def presence(cluster: ClusterState, checkpoint: Checkpoint) -> Presence:
    """Present where a stack's Jobs for it have all succeeded, on this very volume."""
    context = cluster.context
    volume = context.plan.engine.weights.volume
    since = ""
    if name := cache_claim(context):
        if not (claim := cluster.get(CLAIM, name)):
            # Storage that is already there may come with the weights.
            return "absent" if context.plan.weights.cache.is_created else "unknown"
        since = claim["metadata"]["creationTimestamp"]
    by_stack: dict[str, list[KubeObject]] = {}
    for job in cluster.facts.all(JOB, context.namespace, labels.NAME):
        spec = job["spec"]["template"]["spec"]
        on_volume = any(_holds(item, volume.source) for item in spec.get("volumes", []))
        is_recent = job["metadata"]["creationTimestamp"] >= since
        is_download = labels_of(job["spec"]["template"]).get(labels.ROLE) == "download"
        if is_download and on_volume and is_recent and _fetches(spec, checkpoint):
            by_stack.setdefault(labels_of(job)[labels.NAME], []).append(job)
    for jobs in by_stack.values():
        hosts = {h for job in jobs for h in pinned_hosts(job["spec"]["template"]["spec"]) or ()}
        if all(is_true(job, "Complete") for job in jobs) and hosts >= set(volume.nodes):
            return "present"
    return "unknown"


def _holds(volume: KubeObject, source: KubeObject) -> bool:
    return all(volume.get(kind, {}).items() >= fields.items() for kind, fields in source.items())


def _fetches(spec: KubeObject, checkpoint: Checkpoint) -> bool:
    return any(
        (entry.get("repo"), entry.get("revision")) == (checkpoint.repo, checkpoint.revision)
        for container in containers_of(spec)
        for item in container.get("env", [])
        if item["name"] == "CHECKPOINTS"
        for entry in json.loads(item["value"])
    )


def _gated_without_token(context: CheckContext) -> list[Checkpoint]:
    settings, recipe = context.settings, context.plan.recipe
    sources = (settings.hf_token, settings.weights.token_secret, settings.weights.mirror)
    if any(sources) or settings.jobs.env.keys() & {"HF_TOKEN", "HF_ENDPOINT"}:
        return []
    known = recipe.catalogue.checkpoints
    from_hub = [item for item in recipe.checkpoints if not item.source]
    return [item for item in from_hub if item.repo in known and known[item.repo].gated]


def _may_need_token(checkpoints: list[Checkpoint]) -> Iterator[Problem]:
    if checkpoints:
        yield warning(
            "hfToken",
            f"is not set, and the hub asks for one for {listed(item.repo for item in checkpoints)}"
            f". The download fails unless the cache already holds the weights. {_SET_TOKEN}",
        )


def token_offline(context: CheckContext) -> Iterator[Problem]:
    return _may_need_token(_gated_without_token(context))


@check("token", "cluster")
def token(cluster: ClusterState) -> Iterator[Problem]:
    """A gated repository with no token, no mirror and an empty cache. A warning where the cache may
    hold it."""
    gated = _gated_without_token(cluster.context)
    if absent := [item.repo for item in gated if presence(cluster, item) == "absent"]:
        yield Problem(
            "hfToken",
            f"is not set, the hub asks for one for {listed(absent)}, and the cache is empty. "
            + _SET_TOKEN,
        )
    else:
        yield from _may_need_token([item for item in gated if presence(cluster, item) == "unknown"])
