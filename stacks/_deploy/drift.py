"""Keeps an update from succeeding over what was changed on the cluster behind its back."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pulumi

from ...components._base.cluster import Cluster
from ...components._base.resources import Ready, in_thread, run_after, wait_on
from ...kube import _labels as labels
from ...kube._client import POD, Client, Kind, ignoring
from ...kube._drift import Drift, edits_by_others
from ...kube._objects import KubeObject, labels_of, name_of
from ...kube._rollout import watch
from ...kube._waiting import WaitFailed
from .._checks.kubernetes.drift import restarted_roles
from .._plan.kubernetes.applied import lasting_objects
from .._plan.kubernetes.plan import KubernetesPlan

_Created = Sequence[pulumi.Resource]


def after_undoing(
    plan: KubernetesPlan,
    cluster: Cluster,
    shown_on: pulumi.Resource,
    drift: list[Drift],
    after: Ready,
) -> Ready:
    """An edited pod has the revision label of a right one, so the engine's own watch passes it."""
    own = [item for item in drift if name_of(item.planned) == plan.workload.name]
    if not (roles := restarted_roles(own)) or pulumi.runtime.is_dry_run():
        return after
    selector = {labels.ENGINE: name_of(plan.workload.engine)}
    # Read before Pulumi has applied anything. Older pods never had the edit.
    suspects = [
        pod
        for pod in cluster.client.each(POD, plan.namespace, selector)
        if pod["metadata"]["creationTimestamp"] >= roles.get(labels_of(pod)[labels.ROLE], "~")
    ]

    async def replaced(parts: _Created) -> _Created:
        edited = await asyncio.to_thread(_outgoing, cluster.client, plan, suspects)
        rollout = replace(plan.workload.rollout(plan.engine.load_timeout_seconds), outgoing=edited)
        await wait_on(shown_on, lambda report: watch(cluster.client, rollout, report))
        return parts

    return after.apply(replaced)


def _outgoing(client: Client, plan: KubernetesPlan, edited: list[KubeObject]) -> frozenset[str]:
    """Those of the edited pods whose edit this update has undone."""
    planned = plan.workload.engine
    live = client.get(Kind.of(planned), name_of(planned), plan.namespace) or planned
    left = restarted_roles([Drift(planned, live, tuple(edits_by_others(planned, live, True)))])
    return frozenset(p["metadata"]["uid"] for p in edited if labels_of(p)[labels.ROLE] not in left)


def all_present(
    plan: KubernetesPlan,
    cluster: Cluster,
    drift: list[Drift],
    shown_on: pulumi.Resource,
    after: Ready,
) -> Ready:
    """Without --refresh, Pulumi takes an object that was deleted by hand for unchanged."""

    def require(_: object) -> None:
        _restore_selectors(cluster.client, drift)
        _require_objects(cluster.client, plan)

    return run_after([after], lambda: in_thread(shown_on, require))


def _restore_selectors(client: Client, drift: list[Drift]) -> None:
    """A refresh compares only the labels that the stack sets, so it would leave an added one."""
    for item in drift:
        for change in (change for change in item.changes if change.narrows_selector):
            if all(isinstance(step, str) for step in change.path):
                patch: Any = None
                for step in reversed(change.path):
                    patch = {str(step): patch}
                namespace = item.planned["metadata"]["namespace"]
                client.patch(Kind.of(item.planned), name_of(item.planned), namespace, patch)


def _require_objects(client: Client, plan: KubernetesPlan) -> None:
    missing = []
    for item in lasting_objects(plan):
        with ignoring(403):
            if not client.get(Kind.of(item), name_of(item), plan.namespace):
                missing.append(f"The {item['kind']} {name_of(item)} is missing.")
    if missing:
        raise WaitFailed("\n".join([*missing, "  Next: run `pulumi up --refresh`."]))
