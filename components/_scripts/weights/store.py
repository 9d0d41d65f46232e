"""The cache's records: pins, markers, views and homes. Many pods may write each at once."""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..job_io import Fatal
from .files import ModelFile, is_commit
from .layout import (
    MARKER_FORMAT,
    commit_folder,
    flat_name,
    home,
    marker_file,
    pin,
    repo_folder,
    view,
)
from .stored import Receipt, StoredFile
from .volume import open_now, sync_folder, write_text

HOME_CONTENTS = "checkpoints.json"


@dataclass(frozen=True)
class Listing:
    """A commit's files. Once they are all in the store, it is written there as the marker."""

    repo: str
    commit: str
    files: list[ModelFile]
    listed_by: str
    """Where the hashes came from."""
    source: str | None = None
    """The bucket or folder. None for the hub."""
    marked_ns: int | None = None
    """When the marker was written, by the volume's clock. None before that."""

    @property
    def content(self) -> str:
        """A hash of the files' hashes. Stacks record it: never change how it is made."""
        return flat_name(json.dumps([[file.path, file.hash] for file in self.files]))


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

    def marked(self, repo: str, commit: str) -> Listing | None:
        """A marker says what the commit holds, and stays whatever then happens to the files."""
        marker = open_now(self.root / marker_file(repo, commit))
        if marker is None:
            return None
        try:
            with marker:
                content, written = json.load(marker), os.fstat(marker.fileno()).st_mtime_ns
            if content["format"] != MARKER_FORMAT:
                raise Fatal(
                    f"{marker_file(repo, commit)} has format {content['format']}, and this "
                    f"version knows {MARKER_FORMAT}. Upgrade kimi-serving."
                )
            kinds = ["sha256" if "sha256" in entry else "gitSha1" for entry in content["files"]]
            files = [
                ModelFile(entry["path"], entry["size"], kind, entry[kind], entry.get("version", ""))
                for entry, kind in zip(content["files"], kinds, strict=True)
            ]
            return Listing(repo, commit, files, content["listedBy"], content.get("source"), written)
        except (ValueError, KeyError, TypeError):
            return None

    def all_marked(self, repo: str) -> Iterator[Listing]:
        for marker in sorted((self.root / commit_folder(repo, "any")).parent.glob("*.json")):
            with contextlib.suppress(Fatal):
                if is_commit(marker.stem) and (listing := self.marked(repo, marker.stem)):
                    yield listing

    def files_of(self, listing: Listing) -> list[StoredFile]:
        return [
            StoredFile(self.root, listing.repo, listing.commit, file, listing.marked_ns)
            for file in listing.files
        ]

    def good_files(self, listing: Listing) -> Iterator[tuple[StoredFile, Receipt]]:
        for stored in self.files_of(listing):
            state, receipt = stored.look()
            if state == "good" and receipt:
                yield stored, receipt

    def note_ctimes(self, listing: Listing) -> None:
        """Also in the commits that share its files, whose ctimes its links have moved."""
        good = {stored.path.stat().st_ino: receipt for stored, receipt in self.good_files(listing)}
        for other in self.all_marked(listing.repo):
            for stored in self.files_of(other):
                with contextlib.suppress(OSError):
                    receipt = good.get(stored.path.stat().st_ino)
                    if receipt and receipt.hash == stored.file.hash:
                        stored.note_ctime(receipt)

    def refuse_added_files(self, listing: Listing) -> None:
        """An engine may load whatever it finds. Hidden files are NFS's, or a tool's."""
        folder = commit_folder(listing.repo, listing.commit)
        found = set()
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
            inside = Path(parent).relative_to(self.root / folder)
            found.update(str(inside / name) for name in names if name[0] != ".")
        if added := sorted(found - {file.path for file in listing.files}):
            more = f" and {len(added) - 5} more" if len(added) > 5 else ""
            raise Fatal(
                f"{folder} holds files that its revision does not have: {', '.join(added[:5])}"
                f"{more}.\nMove them out of that folder, then run `pulumi up`."
            )

    def mark(self, listing: Listing) -> None:
        folder = self.root / commit_folder(listing.repo, listing.commit)
        for parent in {(folder / file.path).parent for file in listing.files}:
            sync_folder(parent)
        content = {
            "format": MARKER_FORMAT,
            "repo": listing.repo,
            "commit": listing.commit,
            "listedBy": listing.listed_by,
            **({"source": listing.source} if listing.source else {}),
            "files": [
                {"path": f.path, "size": f.size, f.algorithm: f.hash}
                | ({"version": f.version} if f.version else {})
                for f in listing.files
            ],
        }
        write_text(self.root / marker_file(listing.repo, listing.commit), json.dumps(content))

    def publish(self, checkpoints: Sequence[tuple[str, str]], commits: Mapping[str, str]) -> None:
        """Write what pods mount: a view of each checkpoint, and a hub cache of them all."""
        folder = self.root / home(checkpoints)
        write_text(folder / HOME_CONTENTS, json.dumps(checkpoints))
        for repo, revision in checkpoints:
            model, commit = folder / "hub" / f"models--{repo_folder(repo)}", commits[repo]
            self._link(model / "snapshots" / commit, repo, commit)
            # The hub client would take a trailing newline for part of the hash.
            write_text(model / "refs" / "main", commit)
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
