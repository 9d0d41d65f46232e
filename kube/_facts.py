"""What a cluster holds, each fact read once however many threads ask for it. It only reads."""

import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from ._client import DEPLOYMENT, NODE, POD, Client, Kind, ignoring
from ._objects import KubeObject, dig, is_deleting, labels_of, name_of
from ._scheduling import Amounts, Node, amounts, pod_requests

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class BoundPod:
    """What a pod holds of its node."""

    uid: str
    node: str
    priority: int
    requests: Amounts


@dataclass(frozen=True, slots=True)
class Controller:
    """A Deployment, as far as it tells which operator it is."""

    name: str
    namespace: str
    chart: str
    release: str
    images: tuple[str, ...]


class Facts:
    """Every method raises `ClusterError` for what cannot be read."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._lock = threading.Lock()
        self._known: dict[Hashable, Future[Any]] = {}

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        with self._lock:
            is_first = key not in self._known
            future = self._known.setdefault(key, Future())
        if is_first:
            try:
                future.set_result(read())
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> KubeObject | None:
        return self._at(kind.path(namespace, name))

    def all(self, kind: Kind, namespace: str | None = None, labels: str = "") -> list[KubeObject]:
        """`labels` is a selector. A kind that the cluster does not serve has no objects."""
        return self.once(
            (kind, namespace, labels), lambda: list(self._each(kind, namespace, labels))
        )

    def serves(self, kind: Kind) -> bool:
        return any(entry["kind"] == kind.kind for entry in self._resources(kind.api_version))

    def has_group(self, group: str) -> bool:
        return self._at(f"/apis/{group}") is not None

    def has_crd(self, name: str) -> bool:
        """From discovery, which needs no right. A vendor's definition runs to megabytes."""
        plural, _, group = name.partition(".")
        return any(
            entry["name"] == plural
            for version in dig(self._at(f"/apis/{group}"), "versions", default=[])
            for entry in self._resources(version["groupVersion"])
        )

    def nodes(self) -> list[Node]:
        return self.once("nodes", lambda: [_node(item) for item in self._each(NODE)])

    def bound_pods(self) -> list[BoundPod]:
        """Every pod that holds room and is not on its way out."""
        running = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
        pods = self._each(POD, fields=running)
        return self.once(
            "bound_pods", lambda: [_bound_pod(pod) for pod in pods if not is_deleting(pod)]
        )

    def controllers(self) -> list[Controller]:
        deployments = (item for item in self._each(DEPLOYMENT) if not is_deleting(item))
        return self.once("controllers", lambda: list(map(_controller, deployments)))

    def _resources(self, api_version: str) -> list[KubeObject]:
        root = "/apis" if "/" in api_version else "/api"
        return dig(self._at(f"{root}/{api_version}"), "resources", default=[])

    def _at(self, path: str) -> KubeObject | None:
        return self.once(path, lambda: self.client.at(path))

    def _each(
        self, kind: Kind, namespace: str | None = None, labels: str = "", fields: str = ""
    ) -> Iterator[KubeObject]:
        with ignoring(404):
            yield from self.client.each(kind, namespace, labels, fields)


def _node(item: KubeObject) -> Node:
    return Node(
        name=name_of(item),
        labels=labels_of(item),
        taints=dig(item, "spec", "taints", default=[]),
        cordoned=dig(item, "spec", "unschedulable", default=False),
        allocatable=amounts(dig(item, "status", "allocatable", default={})),
        runtime=dig(item, "status", "nodeInfo", "containerRuntimeVersion", default=""),
    )


def _bound_pod(pod: KubeObject) -> BoundPod:
    spec = pod["spec"]
    return BoundPod(
        pod["metadata"]["uid"], spec["nodeName"], spec.get("priority", 0), pod_requests(spec)
    )


def _controller(item: KubeObject) -> Controller:
    containers = dig(item, "spec", "template", "spec", "containers", default=[])
    return Controller(
        name=name_of(item),
        namespace=item["metadata"]["namespace"],
        chart=labels_of(item).get("helm.sh/chart", ""),
        release=dig(item, "metadata", "annotations", "meta.helm.sh/release-name", default=""),
        images=tuple(container.get("image", "") for container in containers),
    )
