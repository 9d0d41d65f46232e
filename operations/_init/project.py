"""The small Pulumi project around a stack file."""

import importlib.metadata
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...inputs._problems import Refused
from ...stacks._config.stack import PROJECT, PROJECT_FILES

_PROJECT = f"""name: {PROJECT}
description: A Kimi model, from empty storage to an endpoint that has answered
runtime:
  name: python
  options:
    virtualenv: .venv
"""
_STACK_NAME = r"[A-Za-z0-9][-A-Za-z0-9_.]{0,99}"
_PROGRAM = "from kimi_serving.stacks import run\n\nrun()\n"


def new_stack_file(name: str, folder: Path, key: str) -> str:
    """The name of a stack file that the folder does not have. `key` is how `name` was given."""
    if not re.fullmatch(_STACK_NAME, name):
        raise Refused.because(key, f"got {name[:80]!r}. Use letters, digits and -_. only.")
    for suffix in (".yaml", ".yml"):
        if (taken := folder / f"Pulumi.{name}{suffix}").exists():
            raise Refused.because(str(taken), "exists. Edit it, or choose another stack name.")
    return f"Pulumi.{name}.yaml"


def project_files(folder: Path, extras: list[str], notes: list[str]) -> dict[str, str]:
    """Name to content. There are none where the folder has a project, or the start of one."""
    if any((folder / name).exists() for name in PROJECT_FILES):
        return {}
    origin, version = _installation()
    files = {
        "Pulumi.yaml": _PROJECT,
        "__main__.py": _PROGRAM,
        "requirements.txt": f"{requirement(origin, version, extras)}\n",
    }
    if taken := [name for name in files if (folder / name).exists()]:
        notes.append(f"No Pulumi project was written, since the folder has {', '.join(taken)}.")
        return {}
    if not origin:
        notes.append(
            "pip did not record where kimi-serving came from, and it is on no public index. "
            "Put its address in requirements.txt, or that of your own index."
        )
    elif origin["url"].startswith("file:"):
        notes.append("requirements.txt names a path on this machine. For CI, give it a git URL.")
    return files | ({} if (folder / ".gitignore").exists() else {".gitignore": ".venv/\n"})


def requirement(origin: Mapping[str, Any], version: str, extras: list[str]) -> str:
    """The line that installs the same code again. `origin` is pip's direct_url.json."""
    name = PROJECT + (f"[{','.join(extras)}]" if extras else "")
    if not origin:
        # By name alone, pip could take a stranger's package from a public index.
        return f"# {name} @ ADDRESS   (this was version {version})"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        # Older versions of pip refuse git+file:/// for having no host.
        url = url.replace("file:///", "file://localhost/", 1)
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    folder = origin.get("subdirectory")
    return f"{name} @ {url}" + (f"#subdirectory={folder}" if folder else "")


def _installation() -> tuple[dict[str, Any], str]:
    # A checkout's egg-info counts as a distribution too, and has no origin.
    found = list(importlib.metadata.distributions(name=PROJECT))
    origins = filter(None, (item.read_text("direct_url.json") for item in found))
    return json.loads(next(origins, "{}")), found[0].version if found else "unknown"


def write_new(folder: Path, files: Mapping[str, str]) -> None:
    """All of them or none, and never over a file that is there."""
    written: list[Path] = []
    try:
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                written.append(folder / name)
                file.write(text)
    except OSError as error:
        for path in written:
            path.unlink()
        message = f"{error.strerror}. Nothing was written."
        raise Refused.because(str(error.filename or folder), message) from None
