"""The proxy and the guard run a real nginx on loopback, with a config that we generated."""

import math
import os
import signal
from pathlib import Path

import httpx

from ....components._endpoint import nginx
from ....components._engine import guard
from ..._toolchain.packages import Package
from ..container import Container
from .base import Process, Program
from .trusted import is_trusted

NGINX = Package("nginx", ("nginx",))


def local_command(root: Path, text: str) -> list[str]:
    """Write the config for a container whose `/` is `root`. Run the command in that folder."""
    file = root / "nginx.conf"
    file.write_text(text)
    command = [str(NGINX.prefix() / "sbin" / "nginx"), "-e", "stderr", "-p", root, "-c", file]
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
    upstreams = {track: container.localised(to) for track, to in config.upstreams.items()}
    # It would listen on every address of this machine.
    container.path(nginx.IPV6_FILE).unlink(missing_ok=True)
    http, https = (
        "{}:{}".format(*container.listen(p)) for p in (nginx.HTTP_PORT, nginx.HTTPS_PORT)
    )
    local = nginx.nginx_conf(config, nginx.Locations(http, https, upstreams, root="."))
    return _Nginx(container, local, f"http://{http}{nginx.HEALTH_PATH}")


def _guard(container: Container, text: str) -> Program | None:
    try:
        config = guard.GuardConfig.model_validate_json(text.partition("\n")[0].removeprefix("# "))
    except ValueError:
        return None
    engine = container.simulation.listeners.get(
        (container.pod["metadata"]["uid"], config.engine_port)
    )
    upstream = "{}:{}".format(*engine or (container.ip, config.engine_port))
    own = "{}:{}".format(*container.listen(config.port))
    local = guard.guard_conf(config, guard.GuardAddresses(own, upstream, root="."))
    return _Nginx(container, local, f"http://{own}{config.open_paths[0]}" if engine else "")


def start(container: Container) -> Program | None:
    for kind, run in ((nginx, _proxy), (guard, _guard)):
        file = container.path(kind.CONFIG_FILE)
        if container.argv == list(kind.COMMAND) and "workingDir" not in container.spec:
            return run(container, file.read_text(errors="replace")) if file.is_file() else None
    return None
