"""The per-user cache folder, and filling a part of it exactly once."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

_COMPLETE = ".complete"


def cache_folder() -> Path:
    if given := os.environ.get("KIMI_SERVING_CACHE"):
        return Path(given).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kimi-serving"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, filled by `fill`. Safe against a second run and an interrupted one."""
    folder = _tool_folder(name)
    complete = folder / _COMPLETE
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    return folder


def if_cached(name: str) -> Path | None:
    folder = _tool_folder(name)
    return folder if (folder / _COMPLETE).exists() else None


def _tool_folder(name: str) -> Path:
    # Tools record their own path, which must outlive any link that it was reached through.
    return (cache_folder() / "tools").resolve() / name
