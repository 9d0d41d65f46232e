"""A checkpoint's file as a listing describes it, wherever it comes from."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from ..job_io import Fatal

CHUNK_BYTES = 1 << 20
_HEX_LENGTH = {"sha256": 64, "gitSha1": 40}


class SourceChanged(Exception):
    """A bucket or folder no longer holds a file as it was listed."""


def is_commit(text: Any) -> bool:
    return isinstance(text, str) and re.fullmatch("[0-9a-f]{40}", text) is not None


def is_safe_name(path: str) -> bool:
    """Whether `path`, joined to a folder, names a file inside that folder."""
    if re.search(r"[\x00-\x1f\x7f\\\ud800-\udfff]", path) or len(path.encode()) > 1024:
        return False
    return all(part not in ("", ".", "..") and len(part.encode()) < 256 for part in path.split("/"))


def algorithm_of(digest: str) -> str:
    return "gitSha1" if len(digest) == _HEX_LENGTH["gitSha1"] else "sha256"


def chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


@dataclass(frozen=True)
class ModelFile:
    path: str
    size: int
    algorithm: str = "sha256"
    """The hub gives `sha256` for large files, and `gitSha1`, the git blob's id, for the rest."""
    hash: str = ""
    """Empty where the source gives none. The first read then decides it."""
    version: str = ""
    """An object's ETag, or a file's modification time. It shows a change, and is no hash."""

    def __post_init__(self) -> None:
        if not is_safe_name(self.path):
            raise Fatal(
                f"the file name {self.path[:200]!r} could leave its folder, and is refused."
            )
        is_hash = re.fullmatch(f"[0-9a-f]{{{_HEX_LENGTH[self.algorithm]}}}", self.hash)
        if not (is_hash or self.version) or not isinstance(self.size, int) or self.size < 0:
            raise Fatal(
                f"the hub gives no usable size and hash for {self.path}. If the repository is "
                "gated, accept its licence and set `hfToken`."
            )

    def hasher(self) -> Any:
        """Feed it the file's bytes, and its `hexdigest()` should be `hash`."""
        if self.algorithm == "sha256":
            return hashlib.sha256()
        return hashlib.sha1(b"blob %d\0" % self.size, usedforsecurity=False)

    def hash_of(self, content: BinaryIO, count: Callable[[int], None]) -> str:
        """`count` is told the size of each piece that was read."""
        digest = self.hasher()
        for chunk in chunks(content):
            digest.update(chunk)
            count(len(chunk))
        return digest.hexdigest()

    def accepts(self, digest: str) -> bool:
        return digest == self.hash if self.hash else bool(digest)


Read = Callable[[ModelFile, int], Iterator[bytes]]
"""A file's bytes from an offset to its listed size. The caller checks the hash."""
