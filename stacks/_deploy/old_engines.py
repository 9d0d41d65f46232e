"""Deals with the engines that an update does not keep, before it starts and before it ends."""

import asyncio
import time
from collections.abc import Collection

from ...components._platforms.registry import PLATFORMS
from ...components._rollout.settings import DEFAULT_DRAIN_SECONDS
from ...kube import _labels as labels
from ...kube._client import POD, Client, ClusterError
from ...kube._engines import engine_of
from ...kube._objects import KubeObject, is_ready, labels_of
from ...kube._waiting import Progress, Report, wait_until
from .._plan.kubernetes.plan import KubernetesPlan

_STOP_SECONDS = 1800
_KINDS = {kind for platform in PLATFORMS.values() for kind in platform.engine_kinds}


def _pods(client: Client, plan: KubernetesPlan) -> list[KubeObject]:
    return list(client.each(POD, plan.namespace, {labels.NAME: plan.name}))


async def remove_abandoned(
    client: Client, plan: KubernetesPlan, names: Collection[str], report: Report
) -> None:
    """Pulumi would delete them last, and the new engine needs their GPUs first."""

    def look() -> Progress:
        left = {engine_of(pod) for pod in _pods(client, plan)} & set(names)
        for name, kind in ((name, kind) for name in left for kind in _KINDS):
            try:
                if (
                    labels_of(client.get(kind, name, plan.namespace) or {}).get(labels.NAME)
                    == plan.name
                ):
                    client.delete(kind, name, plan.namespace)
            except ClusterError as error:
                if error.status != 403:  # Another platform's kind.
                    raise
        return Progress(not left, f"stopping {', '.join(sorted(left))}, which a failed update left")

    await wait_until(look, _STOP_SECONDS, report, "delete its pods, and run `pulumi up` again.")


async def drain(client: Client, plan: KubernetesPlan, report: Report) -> None:
    """Leaves an old engine whole for the streams that it still has. It is asked nothing."""
    planned = {"", *(track.workload.name for track in plan.tracks)}
    pods = await asyncio.to_thread(_pods, client, plan)
    if old := sorted({engine_of(pod) for pod in pods if is_ready(pod)} - planned):
        ends = time.monotonic() + (plan.stack.settings.rollout.drain or DEFAULT_DRAIN_SECONDS)
        while (left := ends - time.monotonic()) > 0:
            report(f"leaving {', '.join(old)} {left:.0f} s more for its streams to end")
            await asyncio.sleep(min(left, 30))
