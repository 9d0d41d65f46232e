"""Starting, reaching and stopping an embedded cluster."""

import functools
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from ..kube._client import Client
from ._errors import RehearsalError
from ._folder import ClusterFolder
from ._processes import end_session, leader_is_alive, poll, record_session
from ._progress import step
from ._toolchain.packages import CONTROL_PLANE, OLLAMA, pulumi_program
from ._toolchain.provider import given_provider, provider_plugin
from ._toolchain.small_model import small_model_folder

_START_SECONDS = 180


def require_linux() -> None:
    if sys.platform != "linux":
        raise RehearsalError(
            "The embedded cluster needs Linux. Run this in a Linux VM, container or WSL 2; or run "
            "`make setup`, then `pulumi up --stack dev` on kind or Docker Desktop."
        )


def install_tools(small_model: bool = False) -> None:
    """Side by side, since the provider may have to be built. The local hub needs `small_model`."""
    require_linux()
    given_provider()  # A mistake in it is reported before anything is installed.
    # Alone, since the slowest step waits for it: the CLI tries the provider's download.
    pulumi_program()
    installs = [provider_plugin, CONTROL_PLANE.prefix, OLLAMA.prefix]
    if small_model:
        installs.append(small_model_folder)
    with ThreadPoolExecutor() as pool:
        for install in [pool.submit(install) for install in installs]:
            install.result()


class EmbeddedCluster:
    def __init__(self, root: Path | None = None) -> None:
        self.folder = ClusterFolder(root) if root else ClusterFolder.default()

    @functools.cached_property
    def client(self) -> Client:
        return Client(str(self.folder.kubeconfig))

    @property
    def is_running(self) -> bool:
        return leader_is_alive(self.folder.session) and self.folder.read("started") is not None

    @property
    def hub_url(self) -> str:
        return self.folder.read("started")["hub"]

    @property
    def ngc_url(self) -> str:
        return self.folder.read("started")["ngc"]

    @property
    def log_port(self) -> int:
        return self.folder.read("started")["logPort"]

    def local_url(self, url: str) -> str:
        """A Service's URL, as this machine reaches it."""
        host = urlsplit(url).netloc
        if address := poll(lambda: (self.folder.read("services") or {}).get(host), 5):
            return url.replace(host, address, 1)
        raise RehearsalError(f"No Service listens at {host}.")

    def start(self) -> "EmbeddedCluster":
        """Start it, unless it is running. What a crashed one left is cleared first."""
        install_tools()
        with self._lock():
            if not self.is_running:
                self._clear()
                with step("Starting the embedded cluster"):
                    self._launch()
        return self

    def stop(self) -> bool:
        """End its processes and delete its data. Returns whether there was any."""
        existed = self.folder.root.exists()
        if existed:
            with self._lock():
                self._clear()
        return existed

    def _lock(self) -> FileLock:
        self.folder.root.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(f"{self.folder.root}.lock")

    def _clear(self) -> None:
        end_session(self.folder.session)
        shutil.rmtree(self.folder.root, ignore_errors=True)
        self.__dict__.pop("client", None)

    def _launch(self) -> None:
        root = self.folder.root
        root.mkdir(mode=0o700)
        log = self.folder.part("logs") / "supervisor.log"
        with log.open("wb") as output:
            supervisor = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}._supervisor", str(root)],
                cwd=root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        record_session(self.folder.session, supervisor.pid)
        poll(lambda: self.folder.read("started") or supervisor.poll() is not None, _START_SECONDS)
        if self.folder.read("started") is None:
            end_session(self.folder.session)
            raise RehearsalError(f"The embedded cluster did not start:\n{log.read_text()}")
