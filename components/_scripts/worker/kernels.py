"""Keep a worker's compiled kernels: restore them before the engine starts, and save new ones.

The engine compiles on its own pod's disk, so no two pods ever write one file. The volume holds
only whole archives, each named by its hash and published by a rename. Nothing here may fail a pod.

Any edit of this file restarts the workers that use `cache.kernels`, so it imports no sibling.
"""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import site
import stat
import sys
import tarfile
import time
from pathlib import Path

Tree = dict[str, list[int]]
"""Each path's size and modification time."""

_STATE = ".saved.json"
_GPU_VENDORS = ("0x10de", "0x1002")
_GPU_CLASSES = ("0x03", "0x12")
_DRAFT_SECONDS = 86400


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text().strip()
    return ""


def fingerprint(system: Path) -> str:
    """Of what a tag or a GPU's name can hide: the installed packages, the chips and the driver."""
    packages = [
        [str(record), hashlib.sha256(record.read_bytes()).hexdigest()]
        for folder in site.getsitepackages()
        for record in sorted(Path(folder).glob("*.dist-info/RECORD"))
    ]
    chips = {
        _text(device / "vendor") + _text(device / "device")
        for device in system.glob("bus/pci/devices/*")
        if _text(device / "vendor") in _GPU_VENDORS
        and _text(device / "class").startswith(_GPU_CLASSES)
    }
    drivers = [_text(system / "module" / name / "version") for name in ("nvidia", "amdgpu")]
    facts = [sys.version, os.uname().machine, packages, sorted(chips), drivers]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _tree(local: Path) -> Tree:
    """Locks are left out: one that came back with no owner would be waited on for ever."""
    tree = {}
    for path in sorted(local.rglob("*")):
        status = path.lstat()
        is_kept = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        is_lock = path.name == "lock" or path.suffix == ".lock" or path.name.startswith("lock_")
        if is_kept and not is_lock and path.name != _STATE:
            tree[str(path.relative_to(local))] = [status.st_size, status.st_mtime_ns]
    return tree


def _name_for(archive: Path) -> str:
    digest = hashlib.sha256()
    with archive.open("rb") as content:
        while chunk := content.read(1 << 20):
            digest.update(chunk)
    return f"{digest.hexdigest()}.tar"


def _unpack(archive: Path, local: Path) -> None:
    with tarfile.open(archive) as members:
        for member in members:
            path = local / member.name
            if member.name.startswith("/") or not path.parent.resolve().is_relative_to(local):
                raise tarfile.TarError(f"{member.name} is outside the folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if member.issym():
                path.symlink_to(member.linkname)
            elif content := members.extractfile(member):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(member.mode & 0o777)
            # Build tools compare times to the nanosecond, which tar's own field rounds.
            modified = int(member.pax_headers["mtime_ns"])
            os.utime(path, ns=(modified, modified), follow_symlinks=False)


def restore(shared: Path, local: Path) -> None:
    """Unpack every archive. Ranks that started together each saved what they had compiled."""
    seen: list[str] = []
    restored: list[str] = []
    # A pod that saves meanwhile replaces the archives that it contains.
    for _ in range(2):
        for archive in sorted(shared.glob("*.tar")):
            if archive.name in seen:
                continue
            seen.append(archive.name)
            try:
                if _name_for(archive) != archive.name:
                    print(f"{archive.name} is damaged, and is deleted")
                    archive.unlink()
                    continue
                _unpack(archive, local)
                restored.append(archive.name)
            except (OSError, tarfile.TarError, KeyError, ValueError) as error:
                print(f"{archive.name} is not used: {error}")
                # Half a cache can be worse than none.
                seen = [name for name in seen if name not in restored]
                restored = []
                for part in local.iterdir():
                    shutil.rmtree(part) if part.is_dir() else part.unlink()
    # Several archives count as a change, so that they are saved again as one.
    tree = _tree(local)
    state = {"archives": restored, "tree": tree if len(restored) == 1 else {}}
    (local / _STATE).write_text(json.dumps(state))
    print(f"restored {len(tree)} files from {len(restored)} archives")


def save(shared: Path, local: Path, quiet: Tree) -> None:
    """Publish the folder if it is new, and is `quiet` still when it has been read."""
    state = json.loads(_text(local / _STATE) or '{"archives": [], "tree": {}}')
    if not quiet or quiet == state["tree"] or _tree(local) != quiet:
        return
    shared.mkdir(parents=True, exist_ok=True)
    draft = shared / f".{os.urandom(8).hex()}"
    try:
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for name, (size, modified) in quiet.items():
                    _pack(archive, local, name, size, modified)
            file.flush()
            os.fsync(file.fileno())
        if _tree(local) != quiet:
            return
        name = _name_for(draft)
        if not (shared / name).exists():
            draft.rename(shared / name)
    finally:
        draft.unlink(missing_ok=True)
    (local / _STATE).write_text(json.dumps({"archives": [name], "tree": quiet}))
    for file in shared.iterdir():
        with contextlib.suppress(OSError):
            is_left = file.name[0] == "." and time.time() - file.stat().st_mtime > _DRAFT_SECONDS
            if is_left or (file.name in state["archives"] and file.name != name):
                file.unlink()
    print(f"saved {len(quiet)} files", flush=True)


def _pack(archive: tarfile.TarFile, local: Path, name: str, size: int, modified: int) -> None:
    """With nothing of the pod in it, so that equal folders make one archive."""
    member, path = tarfile.TarInfo(name), local / name
    member.pax_headers = {"mtime_ns": str(modified)}
    if path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, str(path.readlink())
        archive.addfile(member)
        return
    member.size, member.mode = size, stat.S_IMODE(path.stat().st_mode)
    with path.open("rb") as content:
        archive.addfile(member, content)


def _keep_saving(shared: Path, local: Path, quiet_seconds: float) -> None:
    # The next pod may run as another user, and must be able to replace these.
    os.umask(0)
    while True:
        try:
            before = _tree(local)
            time.sleep(quiet_seconds)
            save(shared, local, before)
        except FileNotFoundError:
            time.sleep(quiet_seconds)  # The engine is compiling, or the cache was just removed.
        except Exception as error:
            print(f"kernels were not saved: {error}", flush=True)
            time.sleep(quiet_seconds)


def main() -> None:
    # A container's first process ignores SIGTERM unless it asks for it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    env = os.environ
    local = Path(env["LOCAL_DIR"]).resolve()
    try:
        shared = Path(env["SHARED_DIR"]) / fingerprint(Path(env.get("SYSFS_DIR", "/sys")))
        if env["STEP"] == "restore":
            return restore(shared, local)
        _keep_saving(shared, local, float(env.get("QUIET_SECONDS", 60)))
    except Exception as error:
        print(f"kernels are not kept: {error}", flush=True)
    while env["STEP"] != "restore":
        signal.pause()  # A container that ended would make the pod unready.


if __name__ == "__main__":
    main()
