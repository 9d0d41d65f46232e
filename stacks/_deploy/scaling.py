"""Hands a role's count to its scaler, and takes it back, without a restart or a dip."""

from dataclasses import replace
from datetime import UTC, datetime

import tenacity

from ...components._engine.workload import replicas_in
from ...components._scaling.objects import CRON_JOB, MANAGER, SCALED_OBJECT, Scaler
from ...components._scripts.schedule import scheduled
from ...kube import _labels as labels
from ...kube._client import POD, SERVICE, Client, ClusterError, Kind
from ...kube._engines import selected_by
from ...kube._events import readable
from ...kube._objects import is_deleting, name_of
from ...kube._rollout import Rollout
from .._plan.kubernetes.plan import KubernetesPlan

_ADAPTER_SECONDS = 120


def hand_over(client: Client, plan: KubernetesPlan) -> dict[str, int]:
    """Before the engine is applied. Returns the counts that this update has to set and wait for."""
    own = {labels.ENGINE: plan.workload.name}
    live = {
        name_of(item): kind
        for kind in (SCALED_OBJECT, CRON_JOB)
        for item in readable(client, kind, plan.namespace, own)
    }
    for name in live.keys() - {scaler.name for scaler in plan.scalers}:
        # Pulumi would delete it last, and until then it would undo `replicas`.
        client.delete(live[name], name, plan.namespace)
    counts = {
        scaler.role: _count(client, plan, scaler)
        for scaler in plan.scalers
        if scaler.name not in live or scaler.target is None
    }
    engine = client.get(Kind.of(plan.workload.engine), plan.workload.name, plan.namespace)
    for scaler in (scaler for scaler in plan.scalers if engine and scaler.role in counts):
        # A field that only Pulumi holds is reset when Pulumi drops it.
        client.apply(scaler.holding(counts[scaler.role]), f"{MANAGER}-{scaler.role}")
    return counts


def _count(client: Client, plan: KubernetesPlan, scaler: Scaler) -> int:
    """What the schedule asks for, or else as many as serve now."""
    own = scaler.settings
    if scaler.target is None:
        return scheduled(
            [window.model_dump() for window in own.schedule], own.min, datetime.now(UTC)
        )
    serving = selected_by(client.get(SERVICE, plan.endpoint.name, plan.namespace)) or "none"
    pods = client.each(POD, plan.namespace, {labels.ENGINE: serving, labels.ROLE: scaler.role})
    now = sum(not is_deleting(pod) for pod in pods) // plan.engine.roles[scaler.role].node_count
    return min(max(now, own.min), own.max)


def set_counts(client: Client, plan: KubernetesPlan, counts: dict[str, int]) -> None:
    """After the engine is applied: a new one starts with one replica."""
    engine = client.get(Kind.of(plan.workload.engine), plan.workload.name, plan.namespace) or {}
    for scaler in plan.scalers:
        count, target = counts.get(scaler.role), scaler.target
        if count is None or count == replicas_in(engine.get("spec"), scaler.role):
            continue
        if target is None or target["kind"] == plan.workload.engine["kind"]:
            client.apply(scaler.holding(count), f"{MANAGER}-{scaler.role}")
        else:
            # The operator makes the target, a moment after it has seen the engine.
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(ClusterError),
                wait=tenacity.wait_fixed(2),
                stop=tenacity.stop_after_delay(_ADAPTER_SECONDS),
                reraise=True,
            )(
                client.patch,
                Kind.of(target),
                target["name"],
                plan.namespace,
                {"spec": {"replicas": count}},
            )


def rollout_with(plan: KubernetesPlan, counts: dict[str, int]) -> Rollout:
    rollout = plan.workload.rollout(plan.engine.load_timeout_seconds)
    roles = tuple(
        replace(role, count=counts[role.role] * role.node_count) if role.role in counts else role
        for role in rollout.roles
    )
    return replace(rollout, roles=roles)
