"""Programs that the user names in the environment, in place of those that we would choose."""

import os
import re
from pathlib import Path

from .._errors import RehearsalError

Version = tuple[int, ...]


def given_program(variable: str) -> Path | None:
    if not (value := os.environ.get(variable)):
        return None
    path = Path(value).absolute()
    if path.is_dir():
        raise unusable(variable, "is a folder", "Name the program in it")
    if not path.exists():
        raise unusable(variable, "does not exist", "Give the program's full path")
    if not os.access(path, os.X_OK):
        raise unusable(variable, "is not executable", "Run `chmod +x` on it")
    return path


def unusable(variable: str, why: str, advice: str) -> RehearsalError:
    return RehearsalError(
        f"{variable}: {os.environ[variable]} {why}. {advice}, or unset {variable}."
    )


def version_in(text: str) -> Version:
    """Empty where there is none, which compares as older than any."""
    found = re.search(r"\d+\.\d+(\.\d+)?", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
