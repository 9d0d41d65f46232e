"""Holds `artifacts` to the images that the embedded cluster's nodes were asked for."""

import json

from kimi_serving.components._base.images import Images
from kimi_serving.kube import _labels as labels
from kimi_serving.operations._artifacts.listing import artifacts_of
from kimi_serving.rehearsal._node.images import image_log

REGISTRY = "mirror.example.com:5000/ml"
MIRRORED = {
    "registry": REGISTRY,
    "pullSecrets": ["mirror"],
    "operators": "all",
    "charts": f"oci://{REGISTRY}/charts",
}


def unlisted(images, listed):
    """Those of `images` that a cluster could not pull after a copy of exactly `listed`."""
    qualified = map(Images(default_registry="docker.io").locate, images)
    return set(qualified) - {item.mirror or item.source for item in listed}


class PulledImages:
    """Of every pod that reaches a node from now on, whether or not it still exists.

    The operators' pods are in other namespaces, and are stand-ins with no real image.
    """

    def __init__(self, cluster, namespace):
        self._log, self._namespace = image_log(cluster.folder), namespace
        self._earlier = len(self._lines())

    def _lines(self):
        return self._log.read_text().split("\n")[:-1] if self._log.exists() else []

    def assert_listed(self, plan, roles):
        pods = [json.loads(line) for line in self._lines()[self._earlier :]]
        pods = [pod for pod in pods if pod["namespace"] == self._namespace]
        assert {pod["labels"].get(labels.ROLE) for pod in pods} >= roles
        images = {image for pod in pods for image in pod["images"]}
        listed = artifacts_of(plan.stack).images
        assert unlisted(images, listed) == set()
        # The comparison can fail: it misses each image that the list is made to lose.
        for image in unlisted(images, []):
            rest = [item for item in listed if (item.mirror or item.source) != image]
            assert unlisted(images, rest) == {image}
        if registry := plan.stack.settings.images.registry:
            assert [image for image in images if not image.startswith(f"{registry}/")] == []
