"""The proxy and the guard run a real nginx on loopback, with a config that we generated."""

import math
import os
import signal
from pathlib import Path

import httpx

from ....components._endpoint import nginx
from ....components._endpoint.nginx_config import (
    HTTP_PORT,
    HTTPS_PORT,
    PEER_PORT,
    USAGE_PORT,
    Locations,
)
from ....components._endpoint.njs import LOAD_MODULE, SCRIPTS_MOUNT, njs_files
from ....components._engine import guard
from ....components._scripts.proxy.discovery import DNS_PORT
from ....kube import _labels as labels
from ....kube._objects import labels_of
from ..._errors import RehearsalError
from ..._toolchain.nginx import GIVEN_NGINX, nginx_program
from ..container import Container
from .base import Process, Program
from .trusted import is_trusted


def require_njs() -> Path:
    """The folder of nginx's modules."""
    if not (modules := nginx_program().modules):
        raise RehearsalError(
            "The proxy needs njs for `routing: conversation`, `modelAliases` and "
            "`monitoring.usage`, and a rehearsal can fetch it only on Debian. Install nginx with "
            f"its njs module, and set {GIVEN_NGINX} to that program."
        )
    return modules


def local_command(root: Path, text: str) -> list[str]:
    """Write the config for a container whose `/` is `root`. Run the command in that folder."""
    file = root / "nginx.conf"
    file.write_text(text)
    if LOAD_MODULE in text and not (root / "modules").is_symlink():
        (root / "modules").symlink_to(require_njs())
    command = [*nginx_program().command, "-e", "stderr", "-p", root, "-c", file]
    # Started by root, its workers would become a user who cannot read the folder.
    return [*map(str, command), *(["-g", "user root;"] if os.geteuid() == 0 else [])]


class _Nginx(Process):
    def __init__(self, container: Container, text: str, probe: str) -> None:
        super().__init__(container, local_command(container.root, text))
        self._probe = probe
        self._ready, self._is_quitting = not probe, False

    def is_ready(self) -> bool:
        """The readiness probe, tried until it passes."""
        try:
            self._ready = self._ready or httpx.get(self._probe, trust_env=False).is_success
        except httpx.HTTPError:
            return False
        return self._ready

    def is_busy(self) -> bool:
        return self._is_quitting and self.exit_code() is None

    def terminate(self) -> float:
        """The image's stop signal, on which nginx finishes its open requests."""
        self._is_quitting = True
        self._process.send_signal(signal.SIGQUIT)
        return math.inf


def _proxy(container: Container, text: str) -> Program | None:
    read = nginx.header_of if is_trusted(container.simulation.folder, text) else nginx.config_of
    if not (config := read(text)):
        return None
    mounted = {file.name: file for file in container.path(SCRIPTS_MOUNT).glob("*.js")}
    if config.runs_scripts and {n: f.read_text() for n, f in mounted.items()} != njs_files():
        return None
    upstreams = {track: container.localised(to) for track, to in config.upstreams.items()}
    # It would listen on every address of this machine.
    for file in (nginx.IPV6_FILE, nginx.IPV6_USAGE_FILE):
        container.path(file).unlink(missing_ok=True)
    ports = (HTTP_PORT, HTTPS_PORT, PEER_PORT, USAGE_PORT)
    http, https, peer, usage = ("{}:{}".format(*container.listen(port)) for port in ports)
    at = Locations(http, https, upstreams, ".", peer, usage, f"{container.ip}:{DNS_PORT}")
    local = nginx.nginx_conf(config, at)
    return _Nginx(container, local, f"http://{http}{nginx.HEALTH_PATH}")


def _guard(container: Container, text: str) -> Program | None:
    try:
        config = guard.GuardConfig.model_validate_json(text.partition("\n")[0].removeprefix("# "))
    except ValueError:
        return None
    uid, listeners = container.pod["metadata"]["uid"], container.simulation.listeners

    def address(port: int) -> str:
        return "{}:{}".format(*listeners.get((uid, port), (container.ip, port)))

    own = "{}:{}".format(*container.listen(config.port))
    router = address(config.router_port) if config.router_port else None
    bootstrap = "{}:{}".format(*container.listen(guard.BOOTSTRAP_PORT))
    at = guard.GuardAddresses(own, address(config.engine_port), ".", router, bootstrap)
    # A simulated engine that takes no requests, such as prefill or a later rank, has only metrics.
    path = config.open_paths[0] if labels.SERVES in labels_of(container.pod) else "/metrics"
    probe = f"http://{own}{path}" if (uid, config.engine_port) in listeners else ""
    return _Nginx(container, guard.guard_conf(config, at), probe)


def start(container: Container) -> Program | None:
    for kind, run in ((nginx, _proxy), (guard, _guard)):
        file = container.path(kind.CONFIG_FILE)
        if container.argv == list(kind.COMMAND) and "workingDir" not in container.spec:
            return run(container, file.read_text(errors="replace")) if file.is_file() else None
    return None
