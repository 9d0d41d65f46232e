"""What runs in the sandbox: it starts the cluster, and then pytest with its own arguments."""

import contextlib
import subprocess
import sys

from kimi_serving.rehearsal._errors import RehearsalError
from kimi_serving.rehearsal._progress import step
from tests.real.harness.control_plane import start_control_plane
from tests.real.harness.controllers import await_controllers, install_controllers, kubectl
from tests.real.harness.hub import start_hub
from tests.real.harness.images import start_registry
from tests.real.harness.layout import FOLDER, LOGS, MAIN_NODE
from tests.real.harness.node import add_network, start_nodes
from tests.real.harness.sglang_runner import start_sglang_runner


def start_cluster():
    add_network()
    client = start_control_plane()
    start_registry()
    hub = start_hub()
    start_sglang_runner()
    install_controllers()
    start_nodes(client, [MAIN_NODE])
    await_controllers()
    FOLDER.write("started", {"hub": hub.url})


if __name__ == "__main__":
    try:
        with step("Starting a real node and its controllers"):
            start_cluster()
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *sys.argv[1:]]))
    finally:
        with contextlib.suppress(RehearsalError):  # The API server may not have started.
            (LOGS / "objects.txt").write_text(kubectl("get", "nodes,pods,events", "-A", "-o=wide"))
