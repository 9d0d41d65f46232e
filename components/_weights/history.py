"""What a stack's revisions have meant so far, so that a new cache gives them the same meaning."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...kube._objects import KubeObject, dig
from .args import Checkpoint
from .objects import USES

RESOLVED = "RESOLVED"
"""The variable in which a Job is told."""

ResolvedRevisions = dict[str, str]
"""By `repo@revision`: its commit or, for a bucket or a folder, a hash of its files' hashes."""


@dataclass(frozen=True)
class DownloadHistory:
    resolved: ResolvedRevisions = field(default_factory=dict)
    told: dict[tuple[str, str], str] = field(default_factory=dict)
    """What each existing Job was told, by namespace and name. A Job cannot be changed."""

    def value_for(self, checkpoints: Iterable[Checkpoint], namespace: str, job: str) -> str:
        keys = [f"{item.repo}@{item.revision}" for item in checkpoints]
        known = {key: self.resolved[key] for key in keys if key in self.resolved}
        return self.told.get((namespace, job), json.dumps(known))


def resolved_by(
    checkpoints: Iterable[Checkpoint], results: Sequence[Mapping[str, Any]]
) -> ResolvedRevisions:
    """From what a download's pods reported."""
    found = {
        f"{item.repo}@{item.revision}": dig(results, 0, "sources", item.source, "content")
        if item.source
        else dig(results, 0, "commits", item.repo)
        for item in checkpoints
    }
    return {key: value for key, value in found.items() if value}


def recorded_in(result: KubeObject, job: KubeObject | None = None) -> ResolvedRevisions:
    """From the ConfigMap with a download's result. The oldest leave the revisions to the Job."""
    uses = dig(result, "metadata", "annotations", USES)
    listed = (
        json.loads(uses)["checkpoints"] if uses else json.loads(_env(job, "CHECKPOINTS") or "[]")
    )
    results = json.loads(dig(result, "data", "results", default="[]"))
    return resolved_by(map(Checkpoint.parse, listed), results)


def history_from(own: Mapping[str, Any], children: Sequence[KubeObject]) -> DownloadHistory:
    """From Pulumi's state: the outputs of a `WeightDownload`, and those of its children.

    Its own outputs outlast a refresh that finds the namespace gone.
    """
    jobs = {_place(item): item for item in children if item.get("kind") == "Job"}
    resolved = dict(own.get("resolved") or {})
    for item in children:
        if dig(item, "data", "results"):
            resolved |= recorded_in(item, jobs.get(_place(item)))
    told = {place: value for place, job in jobs.items() if (value := _env(job, RESOLVED))}
    return DownloadHistory(resolved, told)


def _place(item: KubeObject) -> tuple[str, str]:
    return dig(item, "metadata", "namespace"), dig(item, "metadata", "name")


def _env(job: KubeObject | None, name: str) -> str | None:
    env = dig(job, "spec", "template", "spec", "containers", 0, "env", default=[])
    return next((entry.get("value") for entry in env if entry["name"] == name), None)
