"""Pinning a bucket or a folder, which unlike a commit of the hub can change at any time.

Files are fetched by one listing, and the marker is written only if the source still gives that
listing afterwards. From then on the marker alone says what the revision holds.
"""

import contextlib
import functools
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..job_io import Fatal, progress
from .files import ModelFile, SourceChanged
from .folder import FolderSource
from .layout import commit_folder
from .source import Source, checkpoint_files, mismatch, require_sound
from .store import Listing, Store
from .transfer import Origin

MAX_CHANGES = 5
QUIET_SECONDS = 30
"""How long a source that has changed must then stay as it is."""


def keeps_changing(uri: str) -> Fatal:
    return Fatal(
        f"{uri} keeps changing. Wait until the upload has ended, then run `pulumi up` again. "
        "What was fetched is kept."
    )


def no_longer_held(uri: str, path: str) -> str:
    return (
        f"the kept copy of {path} is lost or damaged, and {uri} no longer holds it as it was. "
        "Put it back there or, to serve what is there now, set `weights.revision` (or "
        "`draftRevision`) to a new name."
    )


def steady_entries(source: Source, quiet_seconds: float) -> list[ModelFile]:
    """A change may be the start of an upload, so this waits for two listings that agree."""
    before = None
    for _ in range(MAX_CHANGES * 4):
        now = None
        with contextlib.suppress(SourceChanged):
            if (now := source.entries()) == before:
                return now
        before = now
        time.sleep(quiet_seconds)
    raise keeps_changing(source.uri)


def _start_of(file: Path, length: int) -> bytes:
    with file.open("rb") as content:
        return content.read(length)


@dataclass
class FromSource:
    """A checkpoint that is wanted from a bucket or a folder. Its revision is also its commit."""

    store: Store
    source: Source
    repo: str
    revision: str
    quiet_seconds: float
    last: str | None = None
    """The `content` that the stack has had for the revision, in this cache or in another."""
    _entries: list[ModelFile] = field(default_factory=list)
    _changes: int = 0

    def settle(self) -> Listing:
        while not (marked := self.store.marked(self.repo, self.revision)):
            try:
                if self._changes:
                    progress(f"{self.source.uri} has changed; waiting until it is steady")
                    self._entries = steady_entries(self.source, self.quiet_seconds)
                else:
                    self._entries = self.source.entries()
                files, listed_by = checkpoint_files(self.source, self._entries)
                return Listing(self.repo, self.revision, files, listed_by, self.source.uri)
            except SourceChanged:
                self._note_change()
        self._require_last(marked)
        return marked

    def origin(self, listing: Listing) -> Origin:
        source = self.source
        if listing.marked_ns:
            # The hash decides, so the same bytes uploaded again will do.
            return Origin(
                lambda file, start: source.read(replace(file, version=""), start),
                lambda file: no_longer_held(source.uri, file.path),
            )
        return Origin(source.read, lambda file: mismatch(source.uri, file, listing.listed_by))

    def copies(self, listing: Listing, file: ModelFile) -> list[Path]:
        return [self.source.original(file)] if isinstance(self.source, FolderSource) else []

    def finish(self, listing: Listing, changed: list[str]) -> bool:
        """Whether the revision is whole and pinned. If not, it is settled and fetched again."""
        if listing.marked_ns:
            if changed:
                raise Fatal(no_longer_held(self.source.uri, changed[0]))
            return True
        if self.store.marked(self.repo, self.revision):
            return False  # By another pod, whose listing may differ.
        with contextlib.suppress(SourceChanged):
            if not changed and self.source.entries() == self._entries:
                hashed = replace(listing, files=self._with_hashes(listing))
                self._require_last(hashed)
                self._delete_unlisted(listing)
                self.store.mark(hashed)
                return True
        self._note_change()
        return False

    def _require_last(self, listing: Listing) -> None:
        if self.last not in (None, listing.content):
            raise Fatal(
                f"{self.source.uri} has given this cache other files than the stack has for that "
                "revision. Put the earlier files back there or, to serve what is there now, set "
                "`weights.revision` (or `draftRevision`) to a new name."
            )

    def _with_hashes(self, listing: Listing) -> list[ModelFile]:
        files = []
        for stored in self.store.files_of(listing):
            state, receipt = stored.look()
            if state != "good" or not receipt:
                raise SourceChanged(stored.file.path)
            require_sound(self.source.uri, stored.file, functools.partial(_start_of, stored.path))
            files.append(replace(stored.file, hash=receipt.hash))
        return files

    def _delete_unlisted(self, listing: Listing) -> None:
        """What an earlier listing brought. An engine may load every shard that it finds."""
        listed = {stored.path for stored in self.store.files_of(listing)}
        for file in list((self.store.root / commit_folder(self.repo, self.revision)).rglob("*")):
            if file not in listed and not file.is_dir():
                with contextlib.suppress(FileNotFoundError):
                    file.unlink()

    def _note_change(self) -> None:
        self._changes += 1
        if self._changes > MAX_CHANGES:
            raise keeps_changing(self.source.uri)
