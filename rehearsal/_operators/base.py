"""What the stand-ins share. One works only while its chart's pod runs, and logs to that pod."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from ...components._base.names import digest
from ...kube._client import POD, ClusterError, Kind
from ...kube._objects import KubeObject, dig, has_labels, is_deleting, is_ready, name_of
from .._node.logs import log_file
from .._simulation import Simulation

STAND_IN_LABEL = "kimi-serving/stand-in"


class StandIn(ABC):
    name: ClassVar[str]
    kind: ClassVar[Kind]
    finalizer: ClassVar[str | None] = None
    """With one, an object cannot go once the operator has."""
    other_kinds: ClassVar[tuple[Kind, ...]] = ()
    keyed_lists: ClassVar[tuple[str, ...]] = ()
    """Lists of the spec that the vendor's CRD merges by `name`."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.pod: KubeObject = {}
        self.memory: dict[str, Any] = {}
        self._applied: dict[tuple[str, str, str], str] = {}
        self._logged: dict[str, str] = {}

    def reconcile(self) -> None:
        ours = {STAND_IN_LABEL: self.name}
        pods = [pod for pod in self.simulation.all(POD) if has_labels(pod, ours) and is_ready(pod)]
        if not pods:
            return
        self.pod = pods[0]
        for item in self.simulation.all(self.kind):
            try:
                self._hold(item)
                if not is_deleting(item):
                    self.reconcile_one(item)
            except ClusterError as error:
                if not error.transient and error.status not in (404, 409):
                    self.rejected(item, str(error))

    @abstractmethod
    def reconcile_one(self, item: KubeObject) -> None: ...

    def _hold(self, item: KubeObject) -> None:
        """Keep the finalizer on a live object, and take it off one that is being deleted."""
        metadata = item["metadata"]
        present = metadata.get("finalizers", [])
        if self.finalizer and (self.finalizer in present) == is_deleting(item):
            others = [name for name in present if name != self.finalizer]
            changes = {
                "finalizers": others if is_deleting(item) else [*others, self.finalizer],
                "resourceVersion": metadata["resourceVersion"],
            }
            self.simulation.client.patch(
                self.kind, name_of(item), metadata["namespace"], {"metadata": changes}
            )

    def rejected(self, item: KubeObject, reason: str) -> None:
        """By default only the operator's log says why."""
        line = f'ERROR Reconciler error {{"name": "{name_of(item)}", "error": "{reason}"}}'
        if self._logged.get(item["metadata"]["uid"]) != line:
            self._logged[item["metadata"]["uid"]] = line
            namespace = self.pod["metadata"]["namespace"]
            with log_file(self.simulation.folder, namespace, name_of(self.pod), "manager").open(
                "a"
            ) as log:
                print(line, file=log)

    def own(self, owner: KubeObject, child: KubeObject) -> KubeObject:
        """`child`, in its owner's namespace and deleted with it."""
        reference = {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.kind,
            "name": name_of(owner),
            "uid": owner["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
        extra = {"namespace": owner["metadata"]["namespace"], "ownerReferences": [reference]}
        return {**child, "metadata": child["metadata"] | extra}

    def apply(self, owner: KubeObject, child: KubeObject) -> None:
        key = (owner["metadata"]["uid"], child["kind"], name_of(child))
        if self._applied.get(key) != digest(child, 16):
            self.simulation.client.apply(self.own(owner, child), self.name)
            self._applied[key] = digest(child, 16)

    def children(self, owner: KubeObject, kind: Kind) -> list[KubeObject]:
        return [
            child
            for child in self.simulation.all(kind)
            if dig(child, "metadata", "ownerReferences", 0, "uid") == owner["metadata"]["uid"]
        ]

    def set_status(self, item: KubeObject, status: KubeObject) -> None:
        if any(dig(item, "status", key) != value for key, value in status.items()):
            namespace = item["metadata"]["namespace"]
            self.simulation.client.patch(
                self.kind, name_of(item), namespace, {"status": status}, "/status"
            )


def deployment(
    name: str, selector: dict[str, str], replicas: int, template: KubeObject, strategy: KubeObject
) -> KubeObject:
    metadata = template.get("metadata", {})
    labelled = {**metadata, "labels": metadata.get("labels", {}) | selector}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": selector},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": selector},
            "template": {"metadata": labelled, "spec": template["spec"]},
            **({"strategy": strategy} if strategy else {}),
        },
    }


def service(name: str, selector: dict[str, str], port: int) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": selector, "ports": [{"name": "http", "port": port}]},
    }
