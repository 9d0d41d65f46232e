"""Fetch checkpoints into the cache, check every file against the hub's hash, and write views."""

import hashlib
import json
import os
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from .job_io import Fatal, progress, run
from .layout import MARKER_FORMAT, commit_folder, home, marker_file, repo_folder, view

_CHUNK = 1 << 20


def _open(path: str) -> Any:
    request = urllib.request.Request(os.environ["HF_ENDPOINT"].rstrip("/") + path)
    if token := os.environ.get("HF_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
    try:
        return urllib.request.urlopen(request, timeout=300)
    except urllib.error.HTTPError as error:
        if error.code in (401, 403, 404):
            raise Fatal(
                f"the hub answered {error.code} for {path}. Check `weights` and `hfToken`."
            ) from None
        raise


def _fetch(repo: str, commit: str, entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    name = PurePosixPath(entry["path"])
    if name.is_absolute() or ".." in name.parts:
        raise Fatal(f"the hub lists a file outside the repository: {entry['path']!r}")
    if "lfs" in entry:
        algorithm, expected, digest = "sha256", entry["lfs"]["oid"], hashlib.sha256()
    else:
        algorithm, expected = "gitSha1", entry["oid"]
        digest = hashlib.sha1(b"blob %d\0" % entry["size"])
    target = folder / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")
        source = _open(f"/{repo}/resolve/{commit}/{quote(entry['path'])}")
        with source, partial.open("wb") as file:
            while chunk := source.read(_CHUNK):
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != expected:
            partial.unlink()
            raise OSError(f"{entry['path']} does not match the hub's hash")
        partial.replace(target)
        progress(f"{repo}: fetched {entry['path']}")
    return {"path": entry["path"], "size": entry["size"], algorithm: expected}


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(os.path.relpath(target, link.parent))


def _ensure(cache: Path, repo: str, revision: str) -> str:
    link = cache / view(repo, revision)
    if link.is_symlink():
        commit = link.readlink().name
    else:
        commit = json.load(_open(f"/api/models/{repo}/revision/{quote(revision, safe='')}"))["sha"]
    folder, marker = cache / commit_folder(repo, commit), cache / marker_file(repo, commit)
    if not marker.exists():
        tree = json.load(_open(f"/api/models/{repo}/tree/{commit}?recursive=true"))
        entries = [entry for entry in tree if entry["type"] == "file"]
        with ThreadPoolExecutor(8) as pool:
            files = list(pool.map(lambda entry: _fetch(repo, commit, entry, folder), entries))
        content = {"format": MARKER_FORMAT, "repo": repo, "commit": commit, "files": files}
        marker.write_text(json.dumps(content))
    _link(link, folder)
    return commit


def main() -> dict[str, Any]:
    os.umask(0o022)
    cache = Path(os.environ["CACHE_DIR"])
    wanted = [(item["repo"], item["revision"]) for item in json.loads(os.environ["CHECKPOINTS"])]
    commits = {repo: _ensure(cache, repo, revision) for repo, revision in wanted}
    for repo, commit in commits.items():
        model = cache / home(wanted) / "hub" / f"models--{repo_folder(repo)}"
        _link(model / "snapshots" / commit, cache / commit_folder(repo, commit))
        (model / "refs").mkdir(exist_ok=True)
        # The hub client takes a trailing newline for part of the hash.
        (model / "refs" / "main").write_text(commit)
    return {"commits": commits}


if __name__ == "__main__":
    run(main)
