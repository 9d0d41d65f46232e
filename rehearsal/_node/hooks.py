"""A container's hooks. Only our own check of the weights is ever executed."""

import os
import re
import sys
import time
from pathlib import Path

import psutil

from ...components._base.jobs import SCRIPTS_PACKAGE, script_files
from ...components._engine.stopping import LEAVE_SECONDS
from ...components._weights.pod_patches import CHECK_HOOK, CHECK_ROOT
from ...kube._objects import dig
from .._processes import poll, spawn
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


def pre_stop(container: Container, program: Program, deadline: float) -> None:
    """Waits as the hook would. Here all pods share one network, which our drain would misread."""
    hook = dig(container.spec, "lifecycle", "preStop", default={})
    command = dig(hook, "exec", "command", default=[])
    line = " ".join(command)
    if found := re.fullmatch(r"sleep (\d+)|", line):
        seconds = int(found[1]) if found[1] else dig(hook, "sleep", "seconds", default=0)
        time.sleep(max(0, min(seconds, deadline - time.monotonic())))
    elif found := re.match(r"timeout (\d+) (sh|python3) ", line):
        deadline = min(deadline, time.monotonic() + int(found[1]))
        counts_connections = found[2] == "sh"
        time.sleep(LEAVE_SECONDS if counts_connections else int(command[-2]))
        poll(
            lambda: not (program.is_busy() or (counts_connections and _has_callers(container))),
            deadline - time.monotonic(),
        )


def _has_callers(container: Container) -> bool:
    """Whether a connection to one of the pod's ports is open."""
    uid = container.pod["metadata"]["uid"]
    own = {
        address for (pod, _), address in list(container.simulation.listeners.items()) if pod == uid
    }
    return any(
        tuple(item.laddr) in own and item.status == psutil.CONN_ESTABLISHED
        for item in psutil.net_connections("tcp4")
    )


def _has_our_scripts(container: Container) -> bool:
    folder = container.path(f"{CHECK_ROOT}/scripts/{SCRIPTS_PACKAGE}")
    if not folder.is_dir() or list(folder.parent.iterdir()) != [folder]:
        return False
    mounted = {file.name: file.is_file() and file.read_text() for file in folder.iterdir()}
    return mounted == script_files("start_check")
