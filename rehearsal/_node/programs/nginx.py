"""The proxy runs a real nginx on loopback, and only with a config that our own code generated."""

import math
import os
import signal
from pathlib import Path
from typing import Any

import httpx

from ....components._endpoint import nginx
from ..._toolchain.packages import Package
from ..container import Container
from .base import Process, Program
from .trusted import is_trusted

NGINX = Package("nginx", ("nginx",))


def local_command(root: Path, config: nginx.ProxyConfig, **addresses: Any) -> list[str]:
    """Write the config for a container whose `/` is `root`. Run the command in that folder."""
    file = root / "nginx.conf"
    file.write_text(nginx.nginx_conf(config, nginx.Locations(root=".", **addresses)))
    command = [str(NGINX.prefix() / "sbin" / "nginx"), "-e", "stderr", "-p", root, "-c", file]
    # Started by root, its workers would become a user who cannot read the folder.
    return [*map(str, command), *(["-g", "user root;"] if os.geteuid() == 0 else [])]


class _Nginx(Process):
    def __init__(self, container: Container, config: nginx.ProxyConfig) -> None:
        upstreams = {track: container.localised(to) for track, to in config.upstreams.items()}
        # It would listen on every address of this machine.
        container.path(nginx.IPV6_FILE).unlink(missing_ok=True)
        http, https = (
            "{}:{}".format(*container.listen(port)) for port in (nginx.HTTP_PORT, nginx.HTTPS_PORT)
        )
        command = local_command(container.root, config, http=http, https=https, upstreams=upstreams)
        super().__init__(container, command)
        self._probe = f"http://{http}{nginx.HEALTH_PATH}"
        self._ready = self._is_quitting = False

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


def start(container: Container) -> Program | None:
    file = container.path(nginx.CONFIG_FILE)
    if (
        container.argv != list(nginx.COMMAND)
        or "workingDir" in container.spec
        or not file.is_file()
    ):
        return None
    text = file.read_text(errors="replace")
    config = (
        nginx.header_of if is_trusted(container.simulation.folder, text) else nginx.config_of
    )(text)
    return _Nginx(container, config) if config else None
