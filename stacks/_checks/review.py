"""Checks a plan, and works out what deploying it costs. It only reads."""

from collections.abc import Callable

from ...kube._client import Client
from .._plan.base import Outputs, Plan
from .._plan.coreweave.plan import CoreWeavePlan
from .._plan.kubernetes.plan import KubernetesPlan
from .kubernetes.review import review_kubernetes
from .runner import Review


def review(
    plan: Plan,
    previous: Outputs | None = None,
    offline: bool = False,
    connect: Callable[[], Client] | None = None,
) -> Review:
    """`previous` is the last update's outputs. `connect` overrides the stack's own cluster."""
    if isinstance(plan, KubernetesPlan):
        return review_kubernetes(plan, previous or {}, None if offline else connect or plan.connect)
    # Imported late, so that a Kubernetes stack does not wait for boto3 and the hub's client.
    from .coreweave.review import review_coreweave

    assert isinstance(plan, CoreWeavePlan)
    return review_coreweave(plan, previous or {}, offline)
