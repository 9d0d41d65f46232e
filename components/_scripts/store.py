"""The cache's records: pins, markers, views and homes. Many pods may write each at once."""

import contextlib
import errno
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .hub import HubFile
from .job_io import Fatal
from .layout import MARKER_FORMAT, commit_folder, home, marker_file, pin, repo_folder, view

HOME_CONTENTS = "checkpoints.json"
MORE_ROOM = (
    "Raise `cache.size`, or free room with `kimi-serving cache list` and `cache remove`. "
    "What was fetched is kept."
)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def commit_of(self, repo: str, revision: str) -> str | None:
        """The commit that the revision was resolved to here, if it ever was."""
        links = (self.root / view(repo, revision), self.root / pin(repo, revision))
        return next((link.readlink().name for link in links if link.is_symlink()), None)

    def pin(self, repo: str, revision: str, commit: str) -> str:
        """The first pod to get here decides the commit, and every pod is told which it is."""
        return self._link(self.root / pin(repo, revision), repo, commit)

    def marked_files(self, repo: str, commit: str) -> list[HubFile] | None:
        marker = self.root / marker_file(repo, commit)
        try:
            content = json.loads(marker.read_text())
            if content["format"] != MARKER_FORMAT:
                raise Fatal(
                    f"{marker_file(repo, commit)} has format {content['format']}, and this "
                    f"version knows {MARKER_FORMAT}. Upgrade kimi-serving."
                )
            kinds = ["sha256" if "sha256" in entry else "gitSha1" for entry in content["files"]]
            return [
                HubFile(entry["path"], entry["size"], kind, entry[kind])
                for entry, kind in zip(content["files"], kinds, strict=True)
            ]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def verified_copies(self, repo: str) -> dict[str, Path]:
        """Hash to file, over the repository's complete commits."""
        copies: dict[str, Path] = {}
        for marker in (self.root / commit_folder(repo, "any")).parent.glob("*.json"):
            with contextlib.suppress(Fatal):
                for file in self.marked_files(repo, marker.stem) or []:
                    copy = marker.with_suffix("") / file.path
                    if size_of(copy) == file.size:
                        copies[file.hash] = copy
        return copies

    def mark(self, repo: str, commit: str, files: Sequence[HubFile], listed_by: str) -> None:
        folder = self.root / commit_folder(repo, commit)
        for parent in {(folder / file.path).parent for file in files}:
            _sync_folder(parent)
        content = {
            "format": MARKER_FORMAT,
            "repo": repo,
            "commit": commit,
            "listedBy": listed_by,
            "files": [{"path": f.path, "size": f.size, f.algorithm: f.hash} for f in files],
        }
        _write(self.root / marker_file(repo, commit), json.dumps(content))

    def unmark(self, repo: str, commit: str) -> None:
        (self.root / marker_file(repo, commit)).unlink(missing_ok=True)

    def publish(self, checkpoints: Sequence[tuple[str, str]], commits: Mapping[str, str]) -> None:
        """Write what pods mount: a view of each checkpoint, and a hub cache of them all."""
        folder = self.root / home(checkpoints)
        _write(folder / HOME_CONTENTS, json.dumps(checkpoints))
        for repo, revision in checkpoints:
            model, commit = folder / "hub" / f"models--{repo_folder(repo)}", commits[repo]
            self._link(model / "snapshots" / commit, repo, commit)
            # The hub client would take a trailing newline for part of the hash.
            _write(model / "refs" / "main", commit)
            self._link(self.root / view(repo, revision), repo, commit)

    def _link(self, link: Path, repo: str, commit: str) -> str:
        link.parent.mkdir(parents=True, exist_ok=True)
        target = os.path.relpath(self.root / commit_folder(repo, commit), link.parent)
        # A pod that mounted a view too early made the kubelet create it as an empty folder.
        with contextlib.suppress(OSError):
            link.rmdir()
        with contextlib.suppress(FileExistsError):
            link.symlink_to(target)
        # NFS may remember for a minute that another node's link was not there.
        deadline = time.monotonic() + 90
        while not os.path.lexists(link) and time.monotonic() < deadline:
            time.sleep(1)
        if not link.is_symlink():
            raise Fatal(f"{link.relative_to(self.root)} in the cache is not a link. Move it away.")
        return link.readlink().name


def size_of(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextlib.contextmanager
def volume_errors() -> Iterator[None]:
    """Say what the volume's refusals mean. Its other errors may pass, so the pod is run again."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Fatal(f"the cache is full ({error.strerror}). {MORE_ROOM}") from None
        if error.errno == errno.EROFS:
            raise Fatal("the cache is read-only. Give one that can be written to.") from None
        if error.errno in (errno.EACCES, errno.EPERM):
            raise Fatal(
                f"user {os.getuid()} may not write to the cache ({error}). Set `cache.user` to "
                "the volume's owner, which is 0 for most new volumes."
            ) from None
        raise SystemExit(f"the cache volume failed: {error}") from None


def _write(file: Path, text: str) -> None:
    with contextlib.suppress(FileNotFoundError, ValueError):
        if file.read_text() == text:
            return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{os.urandom(8).hex()}")
    try:
        with draft.open("w") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):  # Not every file system can.
        os.fsync(descriptor)
    os.close(descriptor)
