"""Settle which commit a revision means and which files it has, asking the hub as little as it can.

Run by itself it writes nothing, and reports what one node's copy of the cache would choose.
"""

import functools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .hub import Hub, HubFile, NotOnHub, is_commit
from .job_io import Fatal, run
from .staged import Staged, find_staged
from .store import Store, volume_errors


@dataclass(frozen=True)
class Listing:
    commit: str
    files: list[HubFile]
    listed_by: str
    """`marker`, `hub`, or `staged` for the records of the hub's own client."""


@dataclass(frozen=True)
class Wanted:
    store: Store
    hub: Hub
    repo: str
    revision: str
    is_served: bool

    @functools.cached_property
    def staged(self) -> list[Staged]:
        return find_staged(self.store.root, self.repo, self.is_served)

    @property
    def settled_commit(self) -> str | None:
        if is_commit(self.revision):
            return self.revision
        return self.store.commit_of(self.repo, self.revision)

    def choose(self) -> Listing:
        """What the volume has comes before what the branch has moved on to."""
        if commit := self.settled_commit:
            return self.listing(commit)
        for copy in self.staged:
            if copy.commit and self.revision in copy.revisions:
                try:
                    return self.listing(copy.commit)
                except NotOnHub:
                    continue  # A folder of the same name, from another repository.
        return self.listing(self.hub.resolve(self.repo, self.revision))

    def listing(self, commit: str) -> Listing:
        if files := self.store.marked_files(self.repo, commit):
            return Listing(commit, files, "marker")
        try:
            files = self.hub.files(self.repo, commit)
        except NotOnHub:
            raise
        except Fatal as refusal:
            return self._from_staged(commit, refusal)
        if not files:
            raise Fatal(f"{self.repo}@{self.revision} has no files. Check `weights.revision`.")
        return Listing(commit, files, "hub")

    def _from_staged(self, commit: str, refusal: Fatal) -> Listing:
        copies = [copy for copy in self.staged if copy.commit == commit]
        for copy in copies:
            if files := copy.listing(self.is_served):
                print(f"{self.repo}: going by the staged copy's records, since {refusal}")
                return Listing(commit, files, "staged")
        if copies:
            raise Fatal(f"the staged copy of {self.repo} is not complete, and {refusal}")
        raise refusal


def wanted_from_env(store: Store) -> list[Wanted]:
    env = os.environ
    hub = Hub(
        env["HF_ENDPOINT"],
        env.get("HF_TOKEN"),
        env.get("HUB_CA"),
        float(env.get("HF_HUB_DOWNLOAD_TIMEOUT", 60)),
        float(env.get("HUB_PATIENCE_SECONDS", 900)),
    )
    return [
        Wanted(store, hub, item["repo"], item["revision"], is_served=index == 0)
        for index, item in enumerate(json.loads(env["CHECKPOINTS"]))
    ]


def main() -> dict[str, Any]:
    found = {}
    with volume_errors():
        for wanted in wanted_from_env(Store(Path(os.environ["CACHE_DIR"]))):
            commit = wanted.settled_commit or wanted.choose().commit
            is_staged = any(copy.commit == commit for copy in wanted.staged)
            claim = 2 if wanted.settled_commit else int(is_staged)
            found[wanted.repo] = [claim, commit]
    return {"choices": found}


if __name__ == "__main__":
    run(main)
