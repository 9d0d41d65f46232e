"""Each Service's port is a loopback listener that forwards to a Ready pod."""

import contextlib
import random
import socket
import threading

from ...kube._client import SERVICE
from ...kube._objects import KubeObject, containers_of, is_ready
from .._processes import ListenAddress
from .._simulation import Simulation


class Services:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._listeners: dict[tuple[str, int], socket.socket] = {}

    def reconcile(self) -> None:
        simulation = self._simulation
        wanted = {
            (service["metadata"]["uid"], port["port"]): service
            for service in simulation.all(SERVICE)
            if service["spec"].get("selector") and service["spec"]["clusterIP"].startswith("127.")
            for port in service["spec"].get("ports", [])
        }
        if wanted.keys() == self._listeners.keys():
            return
        for key in self._listeners.keys() - wanted.keys():
            self._listeners.pop(key).shutdown(socket.SHUT_RDWR)
        addresses = {}
        for key, service in wanted.items():
            host, metadata = service["spec"]["clusterIP"], service["metadata"]
            if key not in self._listeners:
                self._listeners[key] = _listen(host, key[1])
                threading.Thread(target=self._accept, args=key, daemon=True).start()
            name = f"{metadata['name']}.{metadata['namespace']}.svc:{key[1]}"
            addresses[name] = f"{host}:{self._listeners[key].getsockname()[1]}"
        simulation.service_addresses = addresses
        simulation.folder.write("services", addresses)

    def _accept(self, uid: str, port: int) -> None:
        with self._listeners[uid, port] as listener, contextlib.suppress(OSError):
            while True:
                caller, _ = listener.accept()
                threading.Thread(
                    target=self._forward, args=(caller, uid, port), daemon=True
                ).start()

    def _forward(self, caller: socket.socket, uid: str, port: int) -> None:
        with caller, contextlib.suppress(OSError):
            if backends := self._backends(uid, port):
                with socket.create_connection(random.choice(backends)) as backend:
                    threading.Thread(target=_copy, args=(caller, backend), daemon=True).start()
                    _copy(backend, caller)

    def _backends(self, uid: str, port: int) -> list[ListenAddress]:
        service = self._simulation.informer(SERVICE).by_uid(uid)
        if service is None:
            return []
        spec = service["spec"]
        target = next(item["targetPort"] for item in spec["ports"] if item["port"] == port)
        pods = self._simulation.pods(service["metadata"]["namespace"], spec["selector"])
        keys = [(pod["metadata"]["uid"], port_number(pod, target)) for pod in pods if is_ready(pod)]
        return [address for key in keys if (address := self._simulation.listeners.get(key))]


def port_number(pod: KubeObject, port: int | str) -> int:
    """A port given by number or by name; 0 if the pod has no such name."""
    if isinstance(port, int):
        return port
    ports = [
        item for container in containers_of(pod["spec"]) for item in container.get("ports", [])
    ]
    return next((item["containerPort"] for item in ports if item.get("name") == port), 0)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError:
        # The port may be privileged, or held by a server on every address.
        return socket.create_server((host, 0))


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
