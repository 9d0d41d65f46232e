"""Settle which commit a revision means and which files it has, asking the hub as little as it can.

Run by itself it writes nothing, and reports what one node's copy of the cache would choose.
"""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..job_io import Fatal, run
from .files import ModelFile, is_commit
from .hub import Hub, NotOnHub
from .staged import Staged, find_staged
from .store import Listing, Store
from .transfer import Origin
from .volume import volume_errors


@dataclass(frozen=True)
class FromHub:
    """A checkpoint that is wanted from the hub."""

    store: Store
    hub: Hub
    repo: str
    revision: str
    is_served: bool
    agreed: str | None = None
    """The commit that the nodes agreed on, where each has its own copy."""
    last: str | None = None
    """The commit that the stack has had for the revision, in this cache or in another."""

    @functools.cached_property
    def staged(self) -> list[Staged]:
        return find_staged(self.store.root, self.repo, self.is_served)

    @property
    def settled_commit(self) -> str | None:
        if is_commit(self.revision):
            return self.revision
        return self.store.commit_of(self.repo, self.revision)

    def settle(self) -> Listing:
        self._require_last(self.settled_commit)
        listing = self.listing(self.agreed) if self.agreed else self.choose()
        commit = self.store.pin(self.repo, self.revision, self.settled_commit or listing.commit)
        if self.agreed and commit != self.agreed:
            raise Fatal(
                f"{self.repo}@{self.revision} is {commit} on this node and {self.agreed} on "
                "another. Set `weights.revision` (or `draftRevision`) to the commit that you want."
            )
        self._require_last(commit)
        return listing if commit == listing.commit else self.listing(commit)

    def _require_last(self, commit: str | None) -> None:
        """Pods mount what the revision means in the cache, which another stack may have decided."""
        if self.last and commit not in (None, self.last):
            raise Fatal(
                f"{self.repo}@{self.revision} is {commit} in this cache, and the stack has it at "
                f"{self.last}. Set `weights.revision` (or `draftRevision`) to the commit that you "
                "want."
            )

    def origin(self, listing: Listing) -> Origin:
        return Origin(
            functools.partial(self.hub.read, self.repo, listing.commit),
            lambda file: (
                f"{file.path} of {self.repo} did not match the hub's hash, however often it was "
                "fetched. Mend the mirror's copy, or the proxy in between."
            ),
        )

    def copies(self, listing: Listing, file: ModelFile) -> list[Path]:
        """Where the file may be on the volume already."""
        staged = sorted(self.staged, key=lambda copy: copy.commit != listing.commit)
        return list(dict.fromkeys((copy.folder / file.path).resolve() for copy in staged))

    def finish(self, listing: Listing, changed: list[str]) -> bool:
        """Every file is there, and the hub's commits do not change."""
        if not (listing.marked_ns or self.store.marked(self.repo, listing.commit)):
            self.store.mark(listing)
        return True

    def choose(self) -> Listing:
        """What the volume has comes before what the branch has moved on to."""
        if commit := self.settled_commit:
            return self.listing(commit)
        if self.last:
            try:
                return self.listing(self.last)
            except Fatal as refusal:
                raise Fatal(
                    f"{refusal} The stack has {self.repo}@{self.revision} at {self.last}, and "
                    "keeps that in a new cache. To serve another commit, set `weights.revision` "
                    "(or `draftRevision`) to it."
                ) from None
        for copy in self.staged:
            if copy.commit and self.revision in copy.revisions:
                try:
                    return self.listing(copy.commit)
                except NotOnHub:
                    continue  # A folder of the same name, from another repository.
        return self.listing(self.hub.resolve(self.repo, self.revision))

    def listing(self, commit: str) -> Listing:
        if marked := self.store.marked(self.repo, commit):
            return marked
        try:
            files = self.hub.files(self.repo, commit)
        except NotOnHub:
            raise
        except Fatal as refusal:
            return self._from_staged(commit, refusal)
        if not files:
            raise Fatal(f"{self.repo}@{self.revision} has no files. Check `weights.revision`.")
        return Listing(self.repo, commit, files, "hub")

    def _from_staged(self, commit: str, refusal: Fatal) -> Listing:
        copies = [copy for copy in self.staged if copy.commit == commit]
        for copy in copies:
            if files := copy.listing(self.is_served):
                print(f"{self.repo}: going by the staged copy's records, since {refusal}")
                return Listing(self.repo, commit, files, "staged")
        if copies:
            raise Fatal(f"the staged copy of {self.repo} is not complete, and {refusal}")
        raise refusal


def network_from_env() -> tuple[str | None, float, float]:
    """The CA to trust, the seconds that count as a stall, and those of failures to bear."""
    env = os.environ
    stall, patience = env.get("HF_HUB_DOWNLOAD_TIMEOUT", 60), env.get("HUB_PATIENCE_SECONDS", 900)
    return env.get("HUB_CA"), float(stall), float(patience)


def last_resolved(item: dict[str, str]) -> str | None:
    """What one of `CHECKPOINTS` has meant to the stack so far."""
    return json.loads(os.environ.get("RESOLVED") or "{}").get(f"{item['repo']}@{item['revision']}")


def hub_checkpoints(store: Store) -> dict[int, FromHub]:
    """By their place in `CHECKPOINTS`."""
    env = os.environ
    hub = Hub(env["HF_ENDPOINT"], env.get("HF_TOKEN"), *network_from_env())
    agreed = json.loads(env.get("COMMITS") or "{}")
    return {
        index: FromHub(
            store, hub, repo, item["revision"], index == 0, agreed.get(repo), last_resolved(item)
        )
        for index, item in enumerate(json.loads(env["CHECKPOINTS"]))
        if (repo := item["repo"]) and not item.get("source")
    }


def main() -> dict[str, Any]:
    found = {}
    with volume_errors():
        for wanted in hub_checkpoints(Store(Path(os.environ["CACHE_DIR"]))).values():
            commit = wanted.settled_commit or wanted.choose().commit
            is_staged = any(copy.commit == commit for copy in wanted.staged)
            claim = 2 if wanted.settled_commit else int(is_staged)
            found[wanted.repo] = [claim, commit]
    return {"choices": found}


if __name__ == "__main__":
    run(main)
