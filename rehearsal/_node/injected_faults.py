"""What goes wrong with a pod, and the events in which a real kubelet would tell of it."""

import datetime
import time
from collections import Counter

from ...components._base.names import digest
from ...kube._objects import KubeObject, name_of
from .._faults import Injected, fault_on
from .._simulation import Simulation

_REPEAT_SECONDS = 1
_strikes: Counter[str] = Counter()


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class InjectedFaults:
    def __init__(self, simulation: Simulation, pod: KubeObject) -> None:
        self._simulation = simulation
        self._pod = pod
        self._events: dict[str, tuple[KubeObject, float]] = {}

    def injected(self, kind: str) -> Injected | None:
        return fault_on(self._simulation.folder, self._pod, kind)

    def strikes(self, kind: str, started: float) -> Injected | None:
        """The fault, if it is due and not used up."""
        fault = self.injected(kind)
        if not fault or time.monotonic() - started < fault.seconds:
            return None
        _strikes[fault.id] += 1
        return fault if fault.times is None or _strikes[fault.id] <= fault.times else None

    def tell(self, reason: str, message: str) -> None:
        """Post an event, or count one more of it."""
        earlier, posted = self._events.get(message, ({}, 0))
        if earlier and time.monotonic() - posted < _REPEAT_SECONDS:
            return
        pod = {key: self._pod["metadata"][key] for key in ("name", "namespace", "uid")}
        name = f"{name_of(self._pod)}.{digest([pod, message], 12)}"
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": pod["namespace"]},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **pod},
            "type": "Normal" if reason in ("Killing", "Pulled") else "Warning",
            "reason": reason,
            "message": message,
            "count": earlier.get("count", 0) + 1,
            "firstTimestamp": earlier.get("firstTimestamp", now()),
            "lastTimestamp": now(),
        }
        self._simulation.client.apply(event, "kubelet")
        self._events[message] = (event, time.monotonic())
