"""Our own Job scripts run for real."""

import os
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from ....components._base.jobs import SCRIPTS_PACKAGE, script_files, script_paths
from ....kube._client import Kind
from ..._toolchain.packages import RCLONE
from ..container import Container
from .base import Process, Program
from .trusted import is_trusted

_ACCOUNT = Kind("v1", "ServiceAccount")
_TOKEN_SECONDS = 30 * 86400


def is_our_script(container: Container) -> bool:
    """Whether the container runs one of our modules, and its files are exactly ours."""
    if len(container.argv) != 3 or container.argv[:2] != ["python3", "-m"]:
        return False
    package, _, module = container.argv[2].partition(".")
    if package != SCRIPTS_PACKAGE or not module.isidentifier():
        return False
    folder = container.working_folder / package
    if not (folder / f"{module}.py").is_file() or list(container.working_folder.iterdir()) != [
        folder
    ]:
        return False
    mounted = {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}
    if all(is_trusted(container.simulation.folder, text) for text in mounted.values()):
        return True
    return module in script_paths() and mounted == script_files(module)


def _s3_env(container: Container) -> dict[str, str]:
    """A stack file may not choose the program, and this machine's AWS identity is not the pod's."""
    if "RCLONE" not in container.env:
        return {}
    real = Path(RCLONE.program("rclone")).resolve()
    is_copied = container.path(container.env["RCLONE"]).resolve() == real
    return {
        "RCLONE": str(real) if is_copied else os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def account_env(container: Container, folder: Path) -> dict[str, str]:
    """Puts the token of the pod's service account in `folder`, as a kubelet would."""
    simulation = container.simulation
    name = container.pod["spec"].get("serviceAccountName", "default")
    account = _ACCOUNT.path(container.namespace, name)
    asked = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
    token = simulation.client.request("POST", f"{account}/token", asked)["status"]["token"]
    (folder / "token").write_text(token)
    shutil.copy(simulation.folder.root / "tls.crt", folder / "ca.crt")
    server = urlsplit(simulation.client.server)
    return {
        "ACCOUNT_FOLDER": str(folder),
        "KUBERNETES_SERVICE_HOST": str(server.hostname),
        "KUBERNETES_SERVICE_PORT": str(server.port),
    }


def start(container: Container) -> Program | None:
    if not is_our_script(container):
        return None
    env = _s3_env(container)
    if container.pod["spec"].get("automountServiceAccountToken"):
        env |= account_env(container, container.path("/tmp"))
    return Process(container, [sys.executable, "-B", *container.argv[1:]], env)
