"""The background process behind an embedded cluster. Its argument is the cluster's folder."""

import contextlib
import random
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from ..kube._client import ClusterError
from ._control_plane import ControlPlane
from ._folder import ClusterFolder
from ._hardware import add_cpu_node, add_storage_class
from ._hub import start_hub
from ._ngc import start_ngc
from ._node.kubelet import Kubelet
from ._node.logs import start_log_server
from ._node.services import Services
from ._node.storage import provision
from ._operators import STAND_INS
from ._processes import end_session_of_caller
from ._simulation import Simulation


def _claim_network() -> int:
    """The second byte of two loopback ranges that no other embedded cluster uses."""
    for network in random.sample(range(16, 250, 2), 117):
        claim = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError):
            # An abstract name, which the kernel frees when this process ends.
            claim.bind(f"\0kimi-serving-network-{network}")
            claim.detach()
            return network
    raise OSError("Too many embedded clusters are running. Stop some.")


def supervise(folder: ClusterFolder) -> None:
    network = _claim_network()
    control_plane = ControlPlane(folder, f"127.{network}.0.0/16")
    simulation = Simulation(folder, control_plane.start(), f"127.{network + 1}")
    log_port = start_log_server(
        folder, control_plane.certificate, control_plane.key
    ).server_address[1]
    add_storage_class(simulation.client, "standard", default=True)
    add_cpu_node(simulation.client, log_port)
    duties: list[Callable[[], None]] = [
        control_plane.restart_dead,
        Services(simulation).reconcile,
        Kubelet(simulation).reconcile,
        lambda: provision(simulation),
        *(stand_in(simulation).reconcile for stand_in in STAND_INS),
    ]
    folder.write(
        "started", {"hub": start_hub().url, "ngc": start_ngc(folder).url, "logPort": log_port}
    )
    while folder.session.exists():
        simulation.changed.wait(0.25)
        simulation.changed.clear()
        for duty in duties:
            try:
                duty()
            except ClusterError:
                pass  # A conflict or a restart; the next round tries again.
            except Exception:
                traceback.print_exc()
        time.sleep(0.03)


if __name__ == "__main__":
    try:
        supervise(ClusterFolder(Path(sys.argv[1])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        end_session_of_caller()
