"""Listing a deployed cache and removing from it. Only a pod can see the volume, so Jobs do it."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from ..components._scripts.weights import layout
from ..components._scripts.weights.meter import bytes_text
from ..components._weights.args import Checkpoint, WeightDownloadArgs
from ..components._weights.objects import cache_admin_job
from ..inputs._problems import Refused, suggest
from ..kube._client import CLAIM, Client
from ..kube._jobs import run_once
from ..stacks._config.stack import read_stack_file
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ..stacks._plan.planner import plan_stack
from ._cache_users import User, canary_in_file, users_elsewhere, users_in_cluster

KERNELS = layout.KERNELS.name


def moment(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Entry:
    """One commit in one copy of the cache."""

    copy: str
    """The claim's name, or the node's."""
    repo: str
    commit: str
    revisions: list[str]
    bytes: int
    state: str
    """verified, changed, damaged or unfinished."""
    users: dict[str, list[User]] = field(default_factory=dict)
    """Those who need it, by the revision or commit through which they do."""
    verified_at: float | None = None
    """When the file that was hashed longest ago was hashed."""
    suspect_files: int = 0
    source: str | None = None
    hashes_from: str | None = None

    def used_by(self, revision: str | None = None) -> list[User]:
        """What would break if `revision` were removed; by default, the whole commit."""
        is_all = revision in (None, self.commit) or self.revisions == [revision]
        names = self.users if is_all else [revision or ""]
        found = {user.name: user for name in names for user in self.users.get(name, [])}
        return [found[name] for name in sorted(found)]

    def as_json(self) -> dict[str, Any]:
        fields = {to_camel(key): value for key, value in vars(self).items() if key != "users"}
        return {"kind": "weights", **fields} | {
            "complete": self.state == "verified",
            "verifiedAt": moment(self.verified_at),
            "usedBy": [user.name for user in self.used_by()],
        }


@dataclass(frozen=True)
class Kernels:
    """What one image compiled for one GPU and role, in one copy of the cache."""

    copy: str
    key: str
    bytes: int
    saved_at: float | None

    def as_json(self) -> dict[str, Any]:
        fields = {"kind": KERNELS, "copy": self.copy, "key": self.key, "bytes": self.bytes}
        return fields | {"savedAt": moment(self.saved_at)}


@dataclass(frozen=True)
class CacheContents:
    entries: list[Entry]
    kernels: list[Kernels]
    free_bytes: dict[str, int]


@dataclass(frozen=True)
class Removal:
    named: str
    force: bool
    effects: dict[str, str]
    """What happens to each copy of the cache that has it."""

    @property
    def description(self) -> str:
        return "\n".join(f"{copy}: {effect}" for copy, effect in self.effects.items())


class DeployedCache:
    def __init__(
        self,
        client: Client,
        args: WeightDownloadArgs,
        claim: str | None,
        claim_uid: str | None = None,
        has_token: bool = False,
        known_users: Sequence[User] = (),
    ) -> None:
        self.client, self.args, self.has_token = client, args, has_token
        self.copies = {node: [node] for node in args.volume.nodes} or {claim or "": args.nodes}
        """Each copy of the cache, and the nodes from which a pod reaches it."""
        self._claim_uid, self._known_users = claim_uid, known_users
        self._seen: dict[str, dict[str, Any]] = {}

    def list(self) -> CacheContents:
        return self._listing(self._inventories())

    def plan_removal(self, named: str, force: bool = False) -> Removal:
        """`force` overrules the users that may be gone, and never one that is seen."""
        repo, at, revision = named.partition("@")
        if not at:
            raise Refused.because(named, "give REPO@REVISION, such as moonshotai/Kimi-K3@main.")
        if repo != KERNELS:
            Checkpoint.parse({"repo": repo, "revision": revision or "?"}, named)
        self._seen = self._inventories()
        return self._removal(named, force)

    def remove(self, removal: Removal) -> None:
        # Pods may have started while the question was open.
        for copy in self._removal(removal.named, removal.force).effects:
            self._run_job(copy, removal.named)

    def _removal(self, named: str, force: bool) -> Removal:
        (repo, _, revision), listing = named.partition("@"), self._listing(self._seen)
        entries = [
            e for e in listing.entries if e.repo == repo and revision in (e.commit, *e.revisions)
        ]
        # No pod needs kernels to stay: each works on a copy of its own.
        kernels = [item for item in listing.kernels if f"{KERNELS}@{item.key}" == named]
        if not entries and not kernels:
            known = {f"{e.repo}@{n}" for e in listing.entries for n in e.revisions or [e.commit]}
            known |= {f"{KERNELS}@{item.key}" for item in listing.kernels}
            hint = suggest(named, known) if known else "It holds no revision."
            raise Refused.because(named, f"is not in the cache. {hint}")
        users = [user for entry in entries for user in entry.used_by(revision)]
        if names := sorted({user.name for user in users if user.is_certain or not force}):
            is_seen = any(user.is_certain for user in users)
            otherwise = "" if is_seen else " If it no longer needs these files, add --force."
            raise Refused.because(
                named,
                f"is in use by {', '.join(names)}. Move that stack to another revision, or "
                f"destroy it, first.{otherwise}",
            )
        effects = {entry.copy: _effect(entry, revision) for entry in entries} | {
            item.copy: f"{bytes_text(item.bytes)} of kernels will be deleted, and compiled again."
            for item in kernels
        }
        return Removal(named, force, effects)

    def _inventories(self) -> dict[str, dict[str, Any]]:
        return {copy: self._run_job(copy) for copy in self.copies}

    def _run_job(self, copy: str, remove: str | None = None) -> dict[str, Any]:
        """The inventory, which comes in as many parts as it needs termination messages."""
        packed = ""
        while True:
            job = cache_admin_job(self.args, self.copies[copy], remove, len(packed))
            messages = run_once(self.client, job.objects(), job.timeout_seconds, lambda line: None)
            reply = json.loads(messages[0])
            packed += reply["part"]
            if len(packed) >= reply["length"]:
                break
        try:
            return json.loads(zlib.decompress(base64.b64decode(packed))) | reply["disk"]
        except (ValueError, zlib.error):
            raise Refused.because("cache", "it changed while it was read. Try again.") from None

    def _listing(self, inventories: dict[str, dict[str, Any]]) -> CacheContents:
        here = [*self._known_users, *users_in_cluster(self.client, self.args)]
        listing = CacheContents(
            [], [], {copy: found["freeBytes"] for copy, found in inventories.items()}
        )
        for copy, found in inventories.items():
            users = [*here, *users_elsewhere(found["users"], self._claim_uid)]
            listing.kernels.extend(Kernels(copy, **item) for item in found["kernels"])
            listing.entries.extend(
                Entry(copy, **item, users=_users(item, found["homes"], users))
                for item in found["commits"]
            )
        return listing


def _effect(entry: Entry, revision: str) -> str:
    staying = [name for name in entry.revisions if revision not in (name, entry.commit)]
    effect = f"Its {bytes_text(entry.bytes)} of files will be deleted."
    if staying:
        effect = f"Its files stay, as {', '.join(staying)}."
    return f"{entry.repo}@{revision} is {entry.source or entry.commit}. {effect}"


def _users(item: dict[str, Any], homes: dict[str, Any], users: list[User]) -> dict[str, list[User]]:
    repo, commit = item["repo"], item["commit"]
    paths = {commit: [str(layout.commit_folder(repo, commit)), str(layout.view(repo, commit))]}
    for name in item["revisions"]:
        holding = [home for home, contents in homes.items() if [repo, name] in contents]
        paths.setdefault(name, []).extend([str(layout.view(repo, name)), *holding])
    return {
        name: [user for user in users if any(map(user.uses, own))] for name, own in paths.items()
    }


def open_cache(stack_file: Path) -> DeployedCache:
    return _deployed(_plan_of(stack_file))


def open_canary_cache(stack_file: Path) -> DeployedCache | None:
    """Where the stack has a canary with weights of its own."""
    plan = _plan_of(stack_file)
    is_other = plan.canary and plan.canary.recipe.checkpoints != plan.recipe.checkpoints
    return _deployed(plan.canary) if plan.canary and is_other else None


def _plan_of(stack_file: Path) -> KubernetesPlan:
    plan = plan_stack(read_stack_file(stack_file))
    if not isinstance(plan, KubernetesPlan):
        raise Refused.because("platform", "only a stack on Kubernetes has a cache.")
    return plan


def _deployed(plan: KubernetesPlan) -> DeployedCache:
    client, cache, args = plan.connect(), plan.weights.cache, plan.weights.download
    uid = None
    if cache.claim:
        live = client.get(CLAIM, cache.claim, cache.namespace)
        if live is None:
            raise Refused.because(
                "cache",
                f"{client.server} has no claim {cache.claim} in {cache.namespace}. "
                "Run `pulumi up`.",
            )
        args, uid = plan.weights.download_on(args.volume.as_claimed(live)), live["metadata"]["uid"]
    has_token = plan.stack.settings.hf_token is not None
    return DeployedCache(client, args, cache.claim, uid, has_token, [*canary_in_file(client, plan)])
