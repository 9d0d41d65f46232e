"""List the cache, after removing what `REMOVE` names. The caller has checked that it is unused."""

import base64
import contextlib
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..job_io import run
from .files import is_commit
from .layout import (
    KERNELS,
    ROOT,
    USERS,
    commit_folder,
    marker_file,
    pin,
    receipts_folder,
    replaced_folder,
    view,
    work_folder,
)
from .store import HOME_CONTENTS, Store
from .volume import names_in, size_of, volume_errors

_PART_LENGTH = 3800  # What fits in a termination message.


def _repo(folder_name: str) -> str:
    return folder_name.replace("--", "/")


def _homes(root: Path) -> dict[str, list[list[str]]]:
    """Each home's path, and its [repository, revision] pairs."""
    return {
        str(file.parent.relative_to(root)): json.loads(file.read_text())
        for file in sorted((root / ROOT / "homes").glob(f"*/{HOME_CONTENTS}"))
    }


def _commits(root: Path) -> dict[tuple[str, str], set[str]]:
    """Each (repository, commit), and the revisions that mean it."""
    found: dict[tuple[str, str], set[str]] = {}
    for part in ("store", "work"):
        for folder in (root / ROOT / part).glob("*/*"):
            if is_commit(folder.name):
                found[_repo(folder.parent.name), folder.name] = set()
    for part in ("pins", "views"):
        for link in (root / ROOT / part).glob("*@*"):
            if link.is_symlink():
                name, _, revision = link.name.partition("@")
                found.setdefault((_repo(name), link.readlink().name), set()).add(unquote(revision))
    return found


def _folders(root: Path, repo: str, commit: str) -> list[Path]:
    parts = (commit_folder, work_folder, replaced_folder, receipts_folder)
    return [root / part(repo, commit) for part in parts]


def _bytes_in(*folders: Path) -> int:
    return sum(size_of(f) or 0 for folder in folders for f in folder.rglob("*") if f.is_file())


def _health(store: Store, repo: str, commit: str) -> dict[str, Any]:
    """By presence, size and modification time. It reads no file."""
    listing = store.marked(repo, commit)
    if listing is None:
        return {"state": "unfinished"}
    looks = [stored.look() for stored in store.files_of(listing)]
    states = [state for state, _ in looks if state != "good"]
    if states:
        health = {"state": "changed" if set(states) == {"unchecked"} else "damaged"}
    else:
        oldest = min((receipt.hashed_at for _, receipt in looks if receipt), default=None)
        health = {"state": "verified", "verified_at": oldest}
    return health | {
        "suspect_files": len(states),
        "source": listing.source,
        "hashes_from": listing.listed_by,
    }


def _kernels(root: Path) -> list[dict[str, Any]]:
    found = []
    for key in sorted(names_in(root / KERNELS)):
        times = []
        for archive in (root / KERNELS / key).glob("*/*.tar"):
            with contextlib.suppress(FileNotFoundError):  # A pod has just replaced it.
                times.append(archive.stat().st_mtime)
        size = _bytes_in(root / KERNELS / key)
        found.append({"key": key, "bytes": size, "saved_at": max(times, default=None)})
    return found


def inventory(root: Path) -> dict[str, Any]:
    commits = [
        {
            "repo": repo,
            "commit": commit,
            "revisions": sorted(revisions),
            "bytes": _bytes_in(*_folders(root, repo, commit)[:-1]),
            **_health(Store(root), repo, commit),
        }
        for (repo, commit), revisions in sorted(_commits(root).items())
    ]
    users = [json.loads(file.read_text()) for file in sorted((root / USERS).glob("*.json"))]
    return {"commits": commits, "homes": _homes(root), "kernels": _kernels(root), "users": users}


def remove(root: Path, repo: str, revision: str) -> None:
    """Forget a revision, or all that mean a commit. Files go with their commit's last name."""
    for (found_repo, commit), names in _commits(root).items():
        if found_repo != repo or revision not in (commit, *names):
            continue
        going = names if revision == commit else {revision}
        for folder, contents in _homes(root).items():
            if any([repo, name] in contents for name in going):
                shutil.rmtree(root / folder)
        for name in going:
            (root / view(repo, name)).unlink(missing_ok=True)
            (root / pin(repo, name)).unlink(missing_ok=True)
        if going == names:
            # The marker first, so that an interrupted removal leaves nothing that looks whole.
            (root / marker_file(repo, commit)).unlink(missing_ok=True)
            store = Store(root)
            others = [pair for each in store.all_marked(repo) for pair in store.good_files(each)]
            for files in _folders(root, repo, commit):
                if files.exists():
                    shutil.rmtree(files)
            for stored, receipt in others:
                if receipt.ctime_ns:
                    stored.note_ctime(receipt)


def main() -> dict[str, Any]:
    root = Path(os.environ["CACHE_DIR"])
    with volume_errors():
        if named := os.environ.get("REMOVE"):
            repo, _, revision = named.partition("@")
            if repo != KERNELS.name:
                remove(root, repo, revision)
            elif revision in names_in(root / KERNELS):
                shutil.rmtree(root / KERNELS / revision)
        packed = base64.b64encode(zlib.compress(json.dumps(inventory(root)).encode())).decode()
        disk = {"freeBytes": shutil.disk_usage(root).free}
    part = packed[int(os.environ.get("OFFSET", 0)) :][:_PART_LENGTH]
    return {"part": part, "length": len(packed), "disk": disk}


if __name__ == "__main__":
    run(main)
