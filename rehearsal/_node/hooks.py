"""A container's postStart hook. Only our own check of the weights is ever executed."""

import os
import sys
from pathlib import Path

from ...components._jobs import SCRIPTS_PACKAGE, script_files
from ...components._weights.pod_patches import CHECK_HOOK, CHECK_ROOT
from ...kube._objects import dig
from .._processes import spawn
from .container import Container
from .programs.base import Finished, Process, Program


class _Hook(Process):
    """Without the container's variables, some of which would make a shell run other code."""

    def __init__(self, container: Container, command: list[str], env: dict[str, str]) -> None:
        self._process = spawn(command, container.root / "hook.log", env, container.root)


def post_start(container: Container) -> Program:
    command = dig(container.spec, "lifecycle", "postStart", "exec", "command", default=[])
    ours = [*CHECK_HOOK, CHECK_ROOT]
    if command[: len(ours)] != ours or not _has_our_scripts(container):
        return Finished(0)
    arguments = map(container.localised, command[len(CHECK_HOOK) :])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    return _Hook(container, [*CHECK_HOOK, *arguments], {"PATH": path})


def _has_our_scripts(container: Container) -> bool:
    folder = container.path(f"{CHECK_ROOT}/scripts/{SCRIPTS_PACKAGE}")
    if not folder.is_dir() or list(folder.parent.iterdir()) != [folder]:
        return False
    mounted = {file.name: file.is_file() and file.read_text() for file in folder.iterdir()}
    return mounted == script_files("start_check")
