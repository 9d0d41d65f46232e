"""What the parts of the simulation share inside the supervisor."""

import itertools
import threading
from collections.abc import Mapping

from ..kube._client import POD, Client, Kind
from ..kube._objects import KubeObject, has_labels
from ._answers import Answers
from ._folder import ClusterFolder
from ._informer import Informer
from ._processes import ListenAddress
from ._streams import StreamCounts


class Simulation:
    def __init__(self, folder: ClusterFolder, client: Client, pod_network: str) -> None:
        self.folder = folder
        self.client = client
        self.changed = threading.Event()
        self.answers = Answers(folder)
        self.listeners: dict[tuple[str, int], ListenAddress] = {}
        """A pod's uid and port, to where it really listens."""
        self.service_addresses: dict[str, str] = {}
        """`name.namespace.svc:port`, to `host:port` on loopback."""
        self.served_models: dict[str, str] = {}
        """A simulated worker's uid, to the model id that it registers."""
        self.streams = StreamCounts()
        self._pod_network = pod_network
        self._pod_numbers = itertools.count()
        self._informers: dict[Kind, Informer] = {}
        self._lock = threading.Lock()

    def informer(self, kind: Kind) -> Informer:
        with self._lock:
            if kind not in self._informers:
                self._informers[kind] = Informer(self.client, kind, self.changed.set)
            return self._informers[kind]

    def all(self, kind: Kind) -> list[KubeObject]:
        return self.informer(kind).items()

    def pods(self, namespace: str, selector: Mapping[str, str]) -> list[KubeObject]:
        return [
            pod
            for pod in self.all(POD)
            if pod["metadata"]["namespace"] == namespace and has_labels(pod, selector)
        ]

    def new_pod_ip(self) -> str:
        high, low = divmod(next(self._pod_numbers) % (250 * 250), 250)
        return f"{self._pod_network}.{high}.{low + 1}"
