"""List the cache, after removing what `REMOVE` names. The caller has checked that it is unused."""

import base64
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .hub import is_commit
from .job_io import run
from .layout import ROOT, commit_folder, marker_file, pin, view, work_folder
from .store import HOME_CONTENTS, Store, size_of, volume_errors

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


def inventory(root: Path) -> dict[str, Any]:
    commits = []
    for (repo, commit), revisions in sorted(_commits(root).items()):
        folders = (root / commit_folder(repo, commit), root / work_folder(repo, commit))
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        commits.append(
            {
                "repo": repo,
                "commit": commit,
                "revisions": sorted(revisions),
                "bytes": sum(size_of(file) or 0 for file in files),
                "complete": bool(Store(root).marked_files(repo, commit)),
            }
        )
    return {"commits": commits, "homes": _homes(root)}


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
            for files in (root / commit_folder(repo, commit), root / work_folder(repo, commit)):
                if files.exists():
                    shutil.rmtree(files)


def main() -> dict[str, Any]:
    root = Path(os.environ["CACHE_DIR"])
    with volume_errors():
        if named := os.environ.get("REMOVE"):
            remove(root, *named.split("@"))
        packed = base64.b64encode(zlib.compress(json.dumps(inventory(root)).encode())).decode()
        disk = {"freeBytes": shutil.disk_usage(root).free}
    part = packed[int(os.environ.get("OFFSET", 0)) :][:_PART_LENGTH]
    return {"part": part, "length": len(packed), "disk": disk}


if __name__ == "__main__":
    run(main)
