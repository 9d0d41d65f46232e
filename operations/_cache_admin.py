"""Listing a deployed cache and removing from it. Only a pod can see the volume, so Jobs do it."""

import base64
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..components._scripts import layout
from ..components._scripts.meter import bytes_text
from ..components._weights.args import Checkpoint, WeightDownloadArgs
from ..components._weights.objects import DOWNLOAD, cache_admin_job
from ..inputs._problems import Refused, suggest
from ..kube import _labels as labels
from ..kube._client import CLAIM, JOB, POD, Client
from ..kube._jobs import run_once
from ..kube._objects import KubeObject, containers_of, dig, is_finished, is_true, name_of
from ..stacks._config.stack import read_stack_file
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ..stacks._plan.planner import plan_stack


@dataclass(frozen=True)
class Entry:
    """One commit in one copy of the cache."""

    copy: str
    """The claim's name, or the node's."""
    repo: str
    commit: str
    revisions: list[str]
    bytes: int
    complete: bool
    users: dict[str, list[str]]
    """The pods and Jobs that need it, by the revision or commit through which they do."""

    def used_by(self, revision: str | None = None) -> list[str]:
        """What would break if `revision` were removed; by default, the whole commit."""
        is_all = revision in (None, self.commit) or self.revisions == [revision]
        names = self.users if is_all else [revision or ""]
        return sorted({user for name in names for user in self.users.get(name, [])})

    def as_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key != "users"}
        return fields | {"usedBy": self.used_by()}


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    free_bytes: dict[str, int]


@dataclass(frozen=True)
class Removal:
    repo: str
    revision: str
    entries: list[Entry]

    @property
    def description(self) -> str:
        lines = []
        for entry in self.entries:
            staying = [
                name for name in entry.revisions if self.revision not in (name, entry.commit)
            ]
            effect = f"Its {bytes_text(entry.bytes)} of files will be deleted."
            if staying:
                effect = f"Its files stay, as {', '.join(staying)}."
            lines.append(f"{entry.copy}: {self.repo}@{self.revision} is {entry.commit}. {effect}")
        return "\n".join(lines)


class DeployedCache:
    def __init__(self, client: Client, args: WeightDownloadArgs, claim: str | None) -> None:
        self._client = client
        self._args = args
        self._copies = {node: [node] for node in args.volume.nodes} or {claim or "": args.nodes}
        self._seen: dict[str, dict[str, Any]] = {}

    def list(self) -> Listing:
        return self._listing(self._inventories())

    def plan_removal(self, named: str) -> Removal:
        repo, at, revision = named.partition("@")
        if not at:
            raise Refused.because(named, "give REPO@REVISION, such as moonshotai/Kimi-K3@main.")
        Checkpoint.parse({"repo": repo, "revision": revision or "?"}, named)
        self._seen = self._inventories()
        return self._removal(repo, revision)

    def remove(self, removal: Removal) -> None:
        # Pods may have started while the question was open.
        for entry in self._removal(removal.repo, removal.revision).entries:
            self._run_job(entry.copy, f"{removal.repo}@{removal.revision}")

    def _removal(self, repo: str, revision: str) -> Removal:
        named, every = f"{repo}@{revision}", self._listing(self._seen).entries
        entries = [e for e in every if e.repo == repo and revision in (e.commit, *e.revisions)]
        if not entries:
            known = {f"{e.repo}@{name}" for e in every for name in e.revisions or [e.commit]}
            hint = suggest(named, known) if known else "It holds no revision."
            raise Refused.because(named, f"is not in the cache. {hint}")
        if users := sorted({user for entry in entries for user in entry.used_by(revision)}):
            raise Refused.because(
                named,
                f"is in use by {', '.join(users)}. Move that stack to another revision, or "
                "destroy it, first.",
            )
        return Removal(repo, revision, entries)

    def _inventories(self) -> dict[str, dict[str, Any]]:
        return {copy: self._run_job(copy) for copy in self._copies}

    def _run_job(self, copy: str, remove: str | None = None) -> dict[str, Any]:
        """The inventory, which comes in as many parts as it needs termination messages."""
        packed = ""
        while True:
            job = cache_admin_job(self._args, self._copies[copy], remove, len(packed))
            messages = run_once(self._client, job.objects(), job.timeout_seconds, lambda line: None)
            reply = json.loads(messages[0])
            packed += reply["part"]
            if len(packed) >= reply["length"]:
                break
        try:
            return json.loads(zlib.decompress(base64.b64decode(packed))) | reply["disk"]
        except (ValueError, zlib.error):
            raise Refused.because("cache", "it changed while it was read. Try again.") from None

    def _listing(self, inventories: dict[str, dict[str, Any]]) -> Listing:
        needs = dict(self._needs())
        entries = [
            Entry(copy, **item, users=_users(item, inventory["homes"], needs))
            for copy, inventory in inventories.items()
            for item in inventory["commits"]
        ]
        return Listing(entries, {copy: found["freeBytes"] for copy, found in inventories.items()})

    def _needs(self) -> Iterator[tuple[str, str]]:
        """Each user of the volume, and text in which the paths that it needs appear."""
        # A folder on a node can be mounted from any namespace.
        namespace = None if self._args.volume.nodes else self._args.namespace
        for pod in self._client.each(POD, namespace):
            if not is_finished(pod) and self._mounts(pod["spec"]):
                yield f"pod {name_of(pod)}", _paths(pod["spec"])
        # A paused stack has no pod, and would not download again when it resumes.
        for job in self._client.each(JOB, namespace):
            template = job["spec"]["template"]
            is_download = dig(template, "metadata", "labels", labels.ROLE) == DOWNLOAD
            if is_download and not is_true(job, "Failed") and self._mounts(template["spec"]):
                owner = template["metadata"]["labels"][labels.NAME]
                yield f"deployment {owner}", _paths(template["spec"])

    def _mounts(self, pod_spec: KubeObject) -> bool:
        source = self._args.volume.source
        claim, path = (
            dig(source, "persistentVolumeClaim", "claimName"),
            dig(source, "hostPath", "path"),
        )
        return any(
            dig(volume, "persistentVolumeClaim", "claimName") == claim
            if claim
            else f"{dig(volume, 'hostPath', 'path')}/".startswith(f"{path}/")
            for volume in pod_spec.get("volumes", [])
        )


def _paths(pod_spec: KubeObject) -> str:
    env = [entry for item in containers_of(pod_spec) for entry in item.get("env", [])]
    wanted = [
        entry["value"] for entry in env if entry["name"] == "CHECKPOINTS" and "value" in entry
    ]
    views = [
        str(layout.view(item["repo"], item["revision"]))
        for text in wanted
        if text.startswith('[{"repo":')
        for item in json.loads(text)
    ]
    return json.dumps([pod_spec, views])


def _users(
    item: dict[str, Any], homes: dict[str, Any], needs: dict[str, str]
) -> dict[str, list[str]]:
    repo, commit = item["repo"], item["commit"]
    paths = {commit: [str(layout.commit_folder(repo, commit))]}
    for name in item["revisions"]:
        holding = [home for home, contents in homes.items() if [repo, name] in contents]
        paths.setdefault(name, []).extend([str(layout.view(repo, name)), *holding])
    return {
        name: [user for user, text in needs.items() if any(_names(text, path) for path in own)]
        for name, own in paths.items()
    }


def _names(text: str, path: str) -> bool:
    """`@v1` is not named by a path that goes on as `@v10`."""
    return re.search(re.escape(path) + r"(?![-\w.%])", text) is not None


def open_cache(stack_file: Path) -> DeployedCache:
    plan = plan_stack(read_stack_file(stack_file))
    if not isinstance(plan, KubernetesPlan):
        raise Refused.because("platform", "only a stack on Kubernetes has a cache.")
    client, cache, args = plan.connect(), plan.weights.cache, plan.weights.download
    if cache.claim:
        live = client.get(CLAIM, cache.claim, cache.namespace)
        if live is None:
            raise Refused.because(
                "cache",
                f"{client.server} has no claim {cache.claim} in {cache.namespace}. "
                "Run `pulumi up`.",
            )
        args = plan.weights.download_on(args.volume.as_claimed(live))
    return DeployedCache(client, args, cache.claim)
