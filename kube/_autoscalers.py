"""Whether something adds nodes to this cluster, and what it needs of a pod."""

from collections.abc import Mapping
from typing import Literal

from ._client import CONFIG_MAP, ignoring
from ._facts import Facts

Autoscaler = Literal["Karpenter", "the cluster autoscaler"]

_STATUS = "cluster-autoscaler-status"
_KARPENTER_GPU = "karpenter.k8s.aws/instance-gpu-name"
_KARPENTER_NAMES = {"NVIDIA-H200": "h200", "NVIDIA-B200": "b200", "NVIDIA-B300": "b300"}


def node_autoscaler(facts: Facts) -> Autoscaler | None:
    """Raises `ClusterError` where that cannot be known."""
    if facts.has_group("karpenter.sh"):
        return "Karpenter"
    found = facts.get(CONFIG_MAP, _STATUS, "kube-system") or facts.once(
        _STATUS, lambda: _status_elsewhere(facts)
    )
    return "the cluster autoscaler" if found else None


def _status_elsewhere(facts: Facts) -> bool:
    """It writes its status in whichever namespace it is installed."""
    query = {"fieldSelector": f"metadata.name={_STATUS}"}
    with ignoring(403):
        return bool(facts.client.request("GET", CONFIG_MAP.path(), query=query)["items"])
    return False


def karpenter_label_advice(selector: Mapping[str, str]) -> str:
    """A sentence, if the pod selects on a label that a node gets only once it runs."""
    label = next((key for key in selector if key.startswith(("nvidia.com/gpu.", "amd.com/"))), None)
    if label is None:
        return ""
    name = _KARPENTER_NAMES.get(selector[label], "NAME")
    return (
        f"Karpenter launches no node for {label} unless a NodePool declares that label. Declare "
        f"it, or on AWS set `workers.nodeSelector: {{{label}: null, {_KARPENTER_GPU}: {name}}}`."
    )
