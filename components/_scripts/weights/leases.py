"""Who is fetching which file, settled by renames alone: `flock` lies on Lustre and some NFS.

An unfinished file lies alone in a folder of its own, named after its writer, who touches it to
show life. Renaming it takes it over, bytes and all, and only one rename can succeed. A writer
that was wrongly taken for dead finds its name gone, and so cannot publish the file.
"""

import contextlib
import errno
import os
import threading
import time
from pathlib import Path

from .volume import names_in

_FREE = "free"
_RENEWALS_PER_EXPIRY = 6


class Lease:
    """`path` is the file to write, which may have a start already."""

    def __init__(self, path: Path, renewal_seconds: float) -> None:
        self.path = path
        self.renewing = threading.Lock()
        """Hold it while the file's modification time must stay as it is."""
        self._renewal_seconds = renewal_seconds
        self._renewed = time.monotonic()

    def renew(self) -> None:
        """Raises once another pod has the file. No pod may take it soon after a renewal, so
        most calls cost no round trip."""
        with self.renewing:
            now = time.monotonic()
            if now - self._renewed >= self._renewal_seconds:
                os.utime(self.path)
                self._renewed = now

    def is_lost(self) -> bool:
        return self.path.name not in names_in(self.path.parent)

    def release(self) -> None:
        """Leave the bytes for whoever comes next."""
        with contextlib.suppress(OSError):
            self.path.rename(self.path.with_name(_FREE))

    def drop(self) -> None:
        _drop(self.path)


class Leases:
    """`slot` is the same for a pod and its replacement, which need not wait for it to expire.

    No other pod may have it, in any cluster that mounts the volume.
    """

    def __init__(self, slot: str, expiry_seconds: float) -> None:
        self._slot = slot
        self._name = f"{slot}.{os.urandom(6).hex()}"
        self._expiry_seconds = expiry_seconds
        self._seen: dict[Path, tuple[tuple[str, int, int], float]] = {}

    def take(self, folder: Path) -> Lease | None:
        """None while another pod has the file."""
        mine = folder / self._name
        try:
            held = held_file(folder)
            if held is None:
                self._create(folder)
            elif held.name.partition(".")[0] in (_FREE, self._slot) or self._has_expired(held):
                held.rename(mine)
            else:
                return None
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY, errno.ESTALE):
                return None  # Another pod was quicker.
            raise
        return Lease(mine, self._expiry_seconds / _RENEWALS_PER_EXPIRY)

    def _create(self, folder: Path) -> None:
        draft = folder.with_name(f".{self._name}")
        draft.mkdir(parents=True, exist_ok=True)
        (draft / self._name).touch()
        try:
            draft.rename(folder)  # Succeeds only onto nothing, or onto an empty folder.
        except OSError:
            _drop(draft / self._name)
            raise

    def _has_expired(self, held: Path) -> bool:
        """By our own clock, since nodes' clocks differ. Opening makes NFS ask the server."""
        with held.open("rb") as file:
            status = os.fstat(file.fileno())
        state = (held.name, status.st_mtime_ns, status.st_size)
        if held.parent not in self._seen or self._seen[held.parent][0] != state:
            self._seen[held.parent] = (state, time.monotonic())
        return time.monotonic() - self._seen[held.parent][1] > self._expiry_seconds


def held_file(folder: Path) -> Path | None:
    # NFS gives a deleted file that is still open a name that starts with a dot.
    return next((folder / name for name in names_in(folder) if not name.startswith(".")), None)


def _drop(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink(missing_ok=True)
        file.parent.rmdir()
