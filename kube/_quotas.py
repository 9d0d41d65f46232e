"""What a ResourceQuota counts, and what it has left."""

from collections import Counter

from ._client import Kind
from ._objects import KubeObject, dig
from ._scheduling import Amounts, amounts, pod_requests

QUOTA = Kind("v1", "ResourceQuota")


def left_of(quota: KubeObject, returned: Counter[str]) -> Amounts:
    """Once `returned` has been given back. Which pods a scoped quota counts cannot be known."""
    if quota["spec"].keys() & {"scopes", "scopeSelector"}:
        return {}
    used = amounts(dig(quota, "status", "used", default={}))
    return {
        name: max(0, limit - max(0, used.get(name, 0) - returned[name]))
        for name, limit in amounts(quota["spec"].get("hard", {})).items()
    }


def charge(spec: KubeObject) -> Amounts:
    """One pod, under each name that a quota may give it."""
    requests, limits = pod_requests(spec), pod_requests(spec, "limits")
    return {
        **{name: amount for name, amount in requests.items() if "/" not in name},
        **{f"requests.{name}": amount for name, amount in requests.items()},
        **{f"limits.{name}": amount for name, amount in limits.items() if "/" not in name},
    }
