"""Bringing one file into the store. It gets its real name only once its hash is right."""

import contextlib
import functools
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from ..job_io import Fatal
from .files import ModelFile, Read, SourceChanged, chunks
from .layout import flat_name, marker_file, work_folder
from .leases import Lease, held_file
from .stored import State, StoredFile
from .volume import size_of

_TRIES = 3
# Unwritten pages count against the pod's memory limit.
_FLUSH_BYTES = 32 << 20


@dataclass(frozen=True)
class Origin:
    """Where a checkpoint's files are fetched from."""

    read: Read
    mismatch: Callable[[ModelFile], str]
    """What to tell the user about a file that keeps arriving with the wrong hash."""


@dataclass(eq=False)
class Transfer:
    origin: Origin
    stored: StoredFile
    state: State
    """As it was when the pod started."""
    twins: list[StoredFile] = field(default_factory=list)
    """The same content in other commits."""
    staged_copies: list[Path] = field(default_factory=list)
    """Files of the right name and size elsewhere on the volume."""
    hashed_bytes: int = 0
    fetched_bytes: int = 0

    @property
    def file(self) -> ModelFile:
        return self.stored.file

    @functools.cached_property
    def lease_folder(self) -> Path:
        """By version too, so that the start of one version is never continued with another."""
        stored = self.stored
        name = flat_name(self.file.path + (self.file.version and f"\n{self.file.version}"))
        return stored.root / work_folder(stored.repo, stored.commit) / name

    def is_done(self) -> bool:
        return self.stored.look()[0] == "good"

    def bytes_so_far(self) -> int:
        """Of a file that is not done, by any pod."""
        held = held_file(self.lease_folder)
        return max(self.hashed_bytes, (held and size_of(held)) or 0)

    def room_needed(self) -> int:
        if self.twins or self.staged_copies or (self.state == "unchecked" and self.file.hash):
            return 0
        return 0 if self.is_done() else self.file.size - self.bytes_so_far()

    def run(self, lease: Lease) -> bool:
        """False if another pod took the lease over. May raise `SourceChanged`."""
        try:
            self._bring(lease)
        except SourceChanged:
            lease.drop()
            raise
        except OSError:
            if lease.is_lost():
                return False
            raise
        lease.drop()
        return True

    def _bring(self, lease: Lease) -> None:
        state, _ = self.stored.look()
        if state == "good":
            return
        if state == "unchecked" and self.file.hash and self.stored.check(self._counter()):
            return
        if state != "missing":
            print(f"{self.file.path} is not what it should be, and is replaced", flush=True)
        self.stored.path.parent.mkdir(parents=True, exist_ok=True)
        for twin in self.twins:
            # Checking it in its own commit also tells that commit's users if it is damaged.
            status = twin.check(self._counter())
            if status and self._adopt(lease, twin.path, status, twin.file.hash):
                return
        for copy in self.staged_copies:
            if (found := self._hashed(copy)) and self._adopt(lease, copy, *found):
                return
        self._download(lease)

    def _counter(self) -> Callable[[int], None]:
        self.hashed_bytes = 0

        def count(size: int) -> None:
            self.hashed_bytes += size

        return count

    def _hashed(self, copy: Path) -> tuple[os.stat_result, str] | None:
        """What the copy was as it was read, and its hash, if that is the right one."""
        with contextlib.suppress(PermissionError, FileNotFoundError), copy.open("rb") as content:
            status = os.fstat(content.fileno())
            digest = self.file.hash_of(content, self._counter())
            if status.st_size == self.file.size and self.file.accepts(digest):
                return status, digest
        print(f"{copy} is unreadable or does not match its hash, so it is not used", flush=True)
        return None

    def _adopt(self, lease: Lease, copy: Path, status: os.stat_result, digest: str) -> bool:
        link = self.lease_folder.with_name(f".link-{os.urandom(8).hex()}")
        try:
            # A hard link takes no room and outlives the original, but shares its permissions.
            if not (status.st_mode & stat.S_IROTH and _linked(copy, link)):
                with copy.open("rb") as original:
                    return self._write(lease, self.file.hasher(), 0, chunks(original))
            now = link.stat()
            if (now.st_size, now.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
                return False
            self._publish(link, now, digest)
            return True
        finally:
            link.unlink(missing_ok=True)

    def _download(self, lease: Lease) -> None:
        self.hashed_bytes = 0
        for _ in range(_TRIES):
            digest = self.file.hasher()
            with lease.path.open("rb") as earlier:
                for chunk in chunks(earlier):
                    digest.update(chunk)
                start = earlier.tell()
            if self._write(lease, digest, start, self._fetch(start)):
                return
            print(f"{self.file.path} does not match its hash; starting over", flush=True)
        raise Fatal(self.origin.mismatch(self.file))

    def _fetch(self, start: int) -> Iterator[bytes]:
        for chunk in self.origin.read(self.file, start):
            self.fetched_bytes += len(chunk)
            yield chunk

    def _write(self, lease: Lease, digest: Any, start: int, pieces: Iterator[bytes]) -> bool:
        """Write from `start` on. Publish the file if the hash is right, and empty it if not."""
        with lease.path.open("r+b") as file:
            file.truncate(start)
            flushed = file.seek(start)
            for chunk in pieces:
                lease.renew()
                digest.update(chunk)
                file.write(chunk)
                if file.tell() - flushed >= _FLUSH_BYTES:
                    flushed = _flush(file)
            size = _flush(file)
        if size != self.file.size or not self.file.accepts(digest.hexdigest()):
            os.truncate(lease.path, 0)
            return False
        with lease.renewing:
            self._publish(lease.path, lease.path.stat(), digest.hexdigest())
        return True

    def _publish(self, ready: Path, status: os.stat_result, digest: str) -> None:
        """By one rename, so that a pod that reads the store never finds the name missing."""
        stored = self.stored
        is_open = self.file.version and stored.marked_ns is None
        if is_open and (stored.root / marker_file(stored.repo, stored.commit)).exists():
            raise SourceChanged(self.file.path)  # Another pod's listing was pinned first.
        stored.set_aside()
        stored.record(status, digest)
        ready.replace(stored.path)


def _linked(original: Path, link: Path) -> bool:
    try:
        os.link(original, link)
    except OSError:
        return False
    return True


def _flush(file: BinaryIO) -> int:
    file.flush()
    os.fsync(file.fileno())
    return file.tell()
