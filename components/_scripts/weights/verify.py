"""Hash this pod's share of the checkpoints' files, and say which are wrong.

It changes no file of a checkpoint. What it finds goes into the receipts, so that the next
download fetches those files and no others.
"""

import contextlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from ..job_io import Fatal, progress, run
from .files import is_commit
from .meter import REPORT_SECONDS, Meter
from .shares import files_at_once, own_share
from .store import Listing, Store
from .stored import StoredFile
from .volume import size_of, volume_errors

_NAMES_LENGTH = 2500  # Of what fits in a termination message.


def _listing(store: Store, repo: str, revision: str) -> Listing:
    commit = revision if is_commit(revision) else store.commit_of(repo, revision)
    if not commit or not (listing := store.marked(repo, commit)):
        raise Fatal(f"the cache holds no finished download of {repo}@{revision}. Run `pulumi up`.")
    return listing


def _wrong(files: list[StoredFile]) -> list[StoredFile]:
    meter, lock, done = Meter(sum(stored.file.size for stored in files)), threading.Lock(), 0

    def count(size: int) -> None:
        nonlocal done
        with lock:
            done += size

    with ThreadPoolExecutor(files_at_once()) as pool:
        left = checks = [pool.submit(stored.check, count) for stored in files]
        while left:
            progress(meter.line(done))
            left = wait(left, REPORT_SECONDS).not_done
    return [stored for stored, check in zip(files, checks, strict=True) if not check.result()]


def _tell_other_commits(store: Store, wrong: list[StoredFile]) -> None:
    """A file that revisions share is one file, and damaged in each of them."""
    by_hash = {stored.file.hash: stored for stored in wrong}
    for repo in {stored.repo for stored in wrong}:
        for other in (file for each in store.all_marked(repo) for file in store.files_of(each)):
            with contextlib.suppress(OSError):
                if (damaged := by_hash.get(other.file.hash)) and other.path.samefile(damaged.path):
                    other.record(other.path.stat(), "")


def _fault(stored: StoredFile) -> str:
    size = size_of(stored.path)
    if size is None:
        return "missing"
    return "wrong content" if size == stored.file.size else f"{size} bytes, not {stored.file.size}"


def main() -> dict[str, Any]:
    os.umask(0o022)
    store = Store(Path(os.environ["CACHE_DIR"]))
    with volume_errors():
        wanted = json.loads(os.environ["CHECKPOINTS"])
        listings = [_listing(store, item["repo"], item["revision"]) for item in wanted]
        files = [stored for listing in listings for stored in store.files_of(listing)]
        mine = [files[n] for n in own_share([stored.file.size for stored in files])]
        wrong = _wrong(mine)
        _tell_other_commits(store, wrong)
        named: list[str] = []
        for stored in wrong:
            line = f"{stored.repo}: {stored.file.path}: {_fault(stored)}"
            print(line)
            if len(json.dumps([*named, line])) < _NAMES_LENGTH:
                named.append(line)
    return {
        "files": len(mine),
        "bytes": sum(stored.file.size for stored in mine),
        "wrong": len(wrong),
        "named": named,
        "hashesFrom": {listing.repo: listing.listed_by for listing in listings},
    }


if __name__ == "__main__":
    run(main)
