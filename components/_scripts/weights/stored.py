"""One file in the store, and its receipt: the size, time and hash that it had when last read.

A file whose size and time are those of its receipt is taken to have that hash still. Receipts are
files of their own, so that pods never write the same record and the marker never changes.

A file that is hard-linked to a user's own can be overwritten by a tool that puts its time back.
Its receipt also has its ctime, which no tool can set. A link that comes or goes moves that too,
and then costs one hash, unless the link is ours.
"""

import contextlib
import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from .files import ModelFile
from .layout import commit_folder, flat_name, receipts_folder, replaced_folder
from .volume import drop_from_memory, make_shared_folder, names_in, open_now, write_text

State = Literal["good", "missing", "unchecked", "damaged"]
"""`unchecked` has the right size, and has changed since it was last hashed or never was."""

_KEEP_REPLACED_SECONDS = 86400


@dataclass(frozen=True)
class Receipt:
    size: int
    mtime_ns: int
    hash: str
    version: str
    hashed_at: float
    ctime_ns: int | None = None

    def describes(self, status: os.stat_result) -> bool:
        is_alike = (self.size, self.mtime_ns) == (status.st_size, status.st_mtime_ns)
        return is_alike and self.ctime_ns in (None, status.st_ctime_ns)

    def with_ctime(self, status: os.stat_result) -> "Receipt":
        return replace(self, ctime_ns=status.st_ctime_ns if status.st_nlink > 1 else None)


@dataclass(frozen=True)
class StoredFile:
    root: Path
    repo: str
    commit: str
    file: ModelFile
    marked_ns: int | None

    @property
    def path(self) -> Path:
        return self.root / commit_folder(self.repo, self.commit) / self.file.path

    @property
    def receipt_file(self) -> Path:
        return self.root / receipts_folder(self.repo, self.commit) / flat_name(self.file.path)

    def look(self) -> tuple[State, Receipt | None]:
        """Reads none of the file."""
        try:
            return self.judge(self.status())
        except PermissionError:
            return "damaged", None

    def status(self) -> os.stat_result | None:
        content = open_now(self.path)
        if content is None:
            return None
        with content:
            return os.fstat(content.fileno())

    def judge(self, status: os.stat_result | None) -> tuple[State, Receipt | None]:
        if status is None:
            return "missing", None
        if status.st_size != self.file.size:
            return "damaged", None
        receipt = self._receipt() or self._implied_receipt(status)
        if not receipt or not receipt.describes(status):
            return "unchecked", None
        # With no hash to go by, it must at least be a read of the version that is listed now.
        is_listed = bool(self.file.hash) or receipt.version == self.file.version
        return "good" if is_listed and self.file.accepts(receipt.hash) else "damaged", receipt

    def check(self, count: Callable[[int], None]) -> os.stat_result | None:
        """Hash it and write the receipt. Returns what the file was, if the hash is right."""
        try:
            content = open_now(self.path)
        except PermissionError:
            return None
        if content is None:
            return None
        with content:
            status, digest = os.fstat(content.fileno()), ""
            # A bad sector is damage like any other.
            with contextlib.suppress(OSError):
                if status.st_size == self.file.size:
                    drop_from_memory(content)
                    digest = self.file.hash_of(content, count)
        before = self._receipt()
        self.record(status, digest, with_ctime=bool(before and before.ctime_ns))
        return status if digest == self.file.hash else None

    def record(self, status: os.stat_result, digest: str, with_ctime: bool = False) -> None:
        receipt = Receipt(
            status.st_size, status.st_mtime_ns, digest, self.file.version, time.time()
        )
        self.keep(receipt.with_ctime(status) if with_ctime else receipt)

    def note_ctime(self, receipt: Receipt) -> None:
        """For a file that had this receipt before we linked or unlinked it."""
        # A stack that may only read a sound cache can still serve from it.
        with contextlib.suppress(OSError):
            if status := self.status():
                self.keep(receipt.with_ctime(status))

    def keep(self, receipt: Receipt) -> None:
        make_shared_folder(self.root, self.receipt_file.parent)
        fields = {name: value for name, value in asdict(receipt).items() if value is not None}
        # One that is lost costs a hash, and never trust.
        write_text(self.receipt_file, json.dumps(fields), durable=False)

    def set_aside(self) -> None:
        """Over NFS, a pod on another node loses a file that it has open once no name is left."""
        if self.marked_ns is not None:
            folder = self.root / replaced_folder(self.repo, self.commit)
            with contextlib.suppress(OSError):
                if self.path.is_file():
                    make_shared_folder(self.root, folder)
                    os.link(self.path, folder / f"{int(time.time())}-{os.urandom(6).hex()}")

    def _receipt(self) -> Receipt | None:
        content = open_now(self.receipt_file)
        if content is None:
            return None
        with content:
            try:
                return Receipt(**json.load(content))
            except (ValueError, TypeError):
                return Receipt(-1, -1, "", "", 0)

    def _implied_receipt(self, status: os.stat_result) -> Receipt | None:
        """Some caches have none. The marker then vouches for what has not changed since."""
        if self.marked_ns is None or max(status.st_mtime_ns, status.st_ctime_ns) >= self.marked_ns:
            return None
        file = self.file
        return Receipt(file.size, status.st_mtime_ns, file.hash, file.version, self.marked_ns / 1e9)


def delete_replaced(root: Path, repo: str, commit: str) -> None:
    """Those that were set aside a day ago or more."""
    folder = root / replaced_folder(repo, commit)
    for name in names_in(folder):
        since = name.partition("-")[0]
        if since.isdigit() and time.time() - int(since) > _KEEP_REPLACED_SECONDS:
            with contextlib.suppress(OSError):
                (folder / name).unlink()
