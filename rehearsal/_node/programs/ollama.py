"""The small model's own Deployment runs a real ollama."""

import re
import subprocess

from ....kube._objects import dig
from ..._answers import on_one_thread
from ..._processes import kill, spawn
from ..._toolchain.packages import OLLAMA
from ..container import Container
from .base import Process, Program


class _Ollama(Process):
    def __init__(self, container: Container, model: str) -> None:
        host, port = container.listen(int(container.env["OLLAMA_HOST"].rpartition(":")[2]))
        self._program = OLLAMA.program("ollama")
        settings = {"OLLAMA_HOST": f"{host}:{port}", "OLLAMA_NO_CLOUD": "1"}
        super().__init__(container, [self._program, "serve"], settings)
        self._container = container
        tuning = on_one_thread(model, model, container.path("/tmp/Modelfile"))
        self._commands = [[self._program, "create", model], tuning]
        self._probe: subprocess.Popen[bytes] | None = None

    def is_ready(self) -> bool:
        """The startup probe, then our own setting. Each is tried until it passes."""
        if self._probe and self._probe.poll() == 0:
            self._commands, self._probe = self._commands[1:], None
        if self._commands and (self._probe is None or self._probe.poll()):
            log = self._container.path("/tmp/probe.log")
            self._probe = spawn(self._commands[0], log, self.env, self._container.working_folder)
        return not self._commands

    def stop(self) -> None:
        if self._probe:
            kill(self._probe)
        super().stop()


def start(container: Container) -> Program | None:
    probe = dig(container.spec, "startupProbe", "exec", "command", default=[])
    if (
        container.argv != ["ollama", "serve"]
        or probe[:2] != ["ollama", "create"]
        or len(probe) != 3
    ):
        return None
    listens = re.fullmatch(r".*:\d+", container.env.get("OLLAMA_HOST", ""))
    return _Ollama(container, probe[2]) if listens else None
