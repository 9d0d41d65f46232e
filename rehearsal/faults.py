"""Faults that tests inject into simulated pods."""

from dataclasses import asdict, dataclass, field

from ..kube.objects import KubeObject, has_labels
from .folder import ClusterFolder


@dataclass(frozen=True)
class Injected:
    """`kind` strikes every pod that has all of `labels`.

    never-ready  the container runs, and its probes never pass
    slow-start   it turns Ready only after `seconds`
    slow-pull    each of its images takes `seconds` to reach a node that lacks it
    """

    kind: str
    labels: dict[str, str] = field(default_factory=dict)
    seconds: float = 0


def inject(folder: ClusterFolder, *faults: Injected) -> None:
    """Replace the injected faults. With none, heal the cluster."""
    folder.write("faults", [asdict(fault) for fault in faults])


def fault_on(folder: ClusterFolder, pod: KubeObject, kind: str) -> Injected | None:
    faults = (Injected(**fields) for fields in folder.read("faults") or [])
    return next((f for f in faults if f.kind == kind and has_labels(pod, f.labels)), None)
