"""Bringing one file into the store. It gets its real name only once its hash is right."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from .hub import CHUNK_BYTES, Hub, HubFile
from .job_io import Fatal
from .layout import commit_folder, work_folder
from .leases import drop, held_file
from .store import size_of

_TRIES = 3
# Unwritten pages count against the pod's memory limit.
_FLUSH_BYTES = 32 << 20


@dataclass(eq=False)
class Transfer:
    hub: Hub
    root: Path
    repo: str
    commit: str
    file: HubFile
    verified_copy: Path | None = None
    """The same content in another commit."""
    staged_copies: list[Path] = field(default_factory=list)
    """Files of the right name and size, not yet checked."""
    checked_bytes: int = 0
    fetched_bytes: int = 0

    @property
    def target(self) -> Path:
        return self.root / commit_folder(self.repo, self.commit) / self.file.path

    @property
    def lease_folder(self) -> Path:
        key = hashlib.sha256(self.file.path.encode()).hexdigest()[:32]
        return self.root / work_folder(self.repo, self.commit) / key

    def is_done(self) -> bool:
        return size_of(self.target) == self.file.size

    def bytes_so_far(self) -> int:
        """By any pod."""
        if self.is_done():
            return self.file.size
        held = held_file(self.lease_folder)
        return max(self.checked_bytes, (held and size_of(held)) or 0)

    def room_needed(self) -> int:
        has_copy = self.verified_copy or self.staged_copies
        return 0 if has_copy else self.file.size - self.bytes_so_far()

    def run(self, lease: Path) -> None:
        """Returns with the file missing only if another pod took the lease over."""
        try:
            if not self.is_done():
                self.target.parent.mkdir(parents=True, exist_ok=True)
                if not self._adopt(lease):
                    self._download(lease)
        except OSError:
            if lease.exists():
                raise
        drop(lease)

    def _adopt(self, lease: Path) -> bool:
        source = self.verified_copy or next(filter(self._matches, self.staged_copies), None)
        if source is None:
            return False
        # A hard link takes no room and outlives the original, but shares its permissions.
        if source.stat().st_mode & stat.S_IROTH:
            with contextlib.suppress(OSError):
                self.target.unlink(missing_ok=True)
                os.link(source, self.target)
                return True
        with source.open("rb") as original:
            return self._write(lease, self.file.hasher(), 0, _chunks(original))

    def _matches(self, copy: Path) -> bool:
        digest = self.file.hasher()
        with contextlib.suppress(PermissionError), copy.open("rb") as content:
            for chunk in _chunks(content):
                digest.update(chunk)
                self.checked_bytes += len(chunk)
        if digest.hexdigest() == self.file.hash:
            return True
        self.checked_bytes = 0
        print(f"{copy} is unreadable or does not match its hash, so it is not used", flush=True)
        return False

    def _download(self, lease: Path) -> None:
        for _ in range(_TRIES):
            digest = self.file.hasher()
            with lease.open("rb") as earlier:
                for chunk in _chunks(earlier):
                    digest.update(chunk)
                start = earlier.tell()
            if self._write(lease, digest, start, self._fetch(start)):
                return
            print(f"{self.file.path} does not match the hub's hash; starting over", flush=True)
        raise Fatal(
            f"{self.file.path} of {self.repo} did not match the hub's hash in {_TRIES} tries. "
            "Mend the mirror's copy, or the proxy in between."
        )

    def _fetch(self, start: int) -> Iterator[bytes]:
        for chunk in self.hub.read(self.repo, self.commit, self.file, start):
            self.fetched_bytes += len(chunk)
            yield chunk

    def _write(self, lease: Path, digest: Any, start: int, chunks: Iterator[bytes]) -> bool:
        """Write from `start` on. Publish the file if the hash is right, and empty it if not."""
        with lease.open("r+b") as file:
            file.truncate(start)
            flushed = file.seek(start)
            for chunk in chunks:
                lease.stat()  # Raises once another pod has taken the file over.
                digest.update(chunk)
                file.write(chunk)
                if file.tell() - flushed >= _FLUSH_BYTES:
                    flushed = _flush(file)
            _flush(file)
        if digest.hexdigest() != self.file.hash:
            os.truncate(lease, 0)
            return False
        lease.replace(self.target)
        return True


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def _flush(file: BinaryIO) -> int:
    file.flush()
    os.fsync(file.fileno())
    return file.tell()
