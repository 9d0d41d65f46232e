"""Simulated image pulls. They take no time unless a test says so."""

import time

from ...kube._objects import KubeObject
from .._faults import fault_on
from .._folder import ClusterFolder


class Images:
    def __init__(self, folder: ClusterFolder) -> None:
        self._folder = folder
        self._arrives: dict[tuple[str, str], float] = {}

    def pull(self, pod: KubeObject, image: str) -> bool:
        """Whether the image is on the pod's node. The first call starts the pull."""
        key = (pod["spec"]["nodeName"], image)
        if key not in self._arrives:
            slow = fault_on(self._folder, pod, "slow-pull")
            self._arrives[key] = time.monotonic() + (slow.seconds if slow else 0)
        return time.monotonic() >= self._arrives[key]
