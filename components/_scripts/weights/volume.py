"""Reading and writing a volume that other nodes change, and that may be NFS."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..job_io import Fatal
from .layout import ROOT

MORE_ROOM = (
    "Raise `cache.size`, or free room with `kimi-serving cache list` and `cache remove`. "
    "What was fetched is kept."
)
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ESTALE)


def open_now(file: Path) -> BinaryIO | None:
    """The file as the server has it, or None. Opening makes NFS ask, which `stat` may not.

    NFS also remembers "no such file" until it sees the folder change, so a miss is tried again
    after opening the folders above.
    """
    for is_last in (False, True):
        try:
            return file.open("rb")
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
        if not is_last:
            _refresh(file.parent)
    return None


def _refresh(folder: Path) -> None:
    try:
        os.close(os.open(folder, os.O_RDONLY))
    except OSError:
        if folder != folder.parent:
            _refresh(folder.parent)


def drop_from_memory(file: BinaryIO) -> None:
    """So that it is read from the volume. The node's sound copy would hide a damaged one."""
    with contextlib.suppress(OSError):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def names_in(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(folder)]
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return []


def size_of(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except OSError as error:
        if error.errno not in _ABSENT:
            raise
        return None


def write_text(file: Path, text: str, durable: bool = True) -> None:
    """Readers see the old text or the new. A file that has the text already is left alone."""
    with contextlib.suppress(OSError, ValueError):
        if file.read_text() == text:
            return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{os.urandom(8).hex()}")
    try:
        with draft.open("w") as stream:
            stream.write(text)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(file)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def make_shared_folder(root: Path, folder: Path) -> None:
    """For records that every stack writes. Where the cache is another user's, a folder of ours
    must not shut that user out."""
    if folder.is_dir():
        return
    if folder.parent != root:
        make_shared_folder(root, folder.parent)
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        if folder.stat().st_uid != (root / ROOT).stat().st_uid:
            folder.chmod(0o777)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):  # Not every file system can.
        os.fsync(descriptor)
    os.close(descriptor)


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
