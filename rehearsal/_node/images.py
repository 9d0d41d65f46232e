"""Simulated image pulls. They take no time unless a test says so, and are logged."""

import json
import time
from pathlib import Path

from ...kube._objects import KubeObject, containers_of, labels_of
from .._faults import fault_on
from .._folder import ClusterFolder


def image_log(folder: ClusterFolder) -> Path:
    """A line of JSON for each pod that has reached a node. It outlasts the pod."""
    return folder.root / "images.jsonl"


class PulledImages:
    def __init__(self, folder: ClusterFolder) -> None:
        self._folder = folder
        self._arrives: dict[tuple[str, str], float] = {}

    def log(self, pod: KubeObject) -> None:
        line = {
            "namespace": pod["metadata"]["namespace"],
            "labels": labels_of(pod),
            "images": [container["image"] for container in containers_of(pod["spec"])],
        }
        with image_log(self._folder).open("a") as file:
            file.write(f"{json.dumps(line)}\n")

    def pull(self, pod: KubeObject, image: str) -> bool:
        """Whether the image is on the pod's node. The first call starts the pull."""
        key = (pod["spec"]["nodeName"], image)
        if key not in self._arrives:
            slow = fault_on(self._folder, pod, "slow-pull")
            self._arrives[key] = time.monotonic() + (slow.seconds if slow else 0)
        return time.monotonic() >= self._arrives[key]
