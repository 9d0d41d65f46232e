"""Sets an engine's counts, and keeps its scalers from undoing that."""

import tenacity

from ...components._engine.workload import replicas_in
from ...components._scaling.objects import CRON_JOB, SCALED_OBJECT
from ...kube import _labels as labels
from ...kube._client import Client, ClusterError, Kind
from ...kube._drift import COUNTS_MANAGER
from ...kube._events import readable
from ...kube._objects import dig, name_of
from .._change.deployed import LiveEngine
from .._change.model import Counts

_ADAPTER_SECONDS = 120
_PAUSED = "autoscaling.keda.sh/paused"


def hold_counts(client: Client, engine: LiveEngine) -> None:
    """A field that only Pulumi holds is reset when Pulumi drops it."""
    for role in engine.worker_roles:
        if (count := replicas_in(engine.item["spec"], role)) is not None:
            _apply(client, engine, role, count)


def set_counts(client: Client, engine: LiveEngine, counts: Counts) -> None:
    for role, count in counts.items():
        target = engine.platform.scale_target(engine.item, role)
        if target is None or target["kind"] == engine.item["kind"]:
            _apply(client, engine, role, count)
            continue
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
            engine.namespace,
            {"spec": {"replicas": count}},
        )


def _apply(client: Client, engine: LiveEngine, role: str, count: int) -> None:
    item = {
        **{key: engine.item[key] for key in ("apiVersion", "kind")},
        # With the uid, it cannot create an engine that has just been deleted.
        "metadata": {key: engine.item["metadata"][key] for key in ("name", "namespace", "uid")},
        "spec": engine.platform.replicas_patch(engine.item, role, count),
    }
    client.apply(item, f"{COUNTS_MANAGER}-{role}")


def pause_scalers(client: Client, engine: LiveEngine, paused: bool = True) -> None:
    own, namespace = {labels.ENGINE: engine.name}, engine.namespace
    for item in readable(client, SCALED_OBJECT, namespace, own):
        if bool(dig(item, "metadata", "annotations", _PAUSED)) != paused:
            change = {"metadata": {"annotations": {_PAUSED: "true" if paused else None}}}
            client.patch(SCALED_OBJECT, name_of(item), namespace, change)
    for item in readable(client, CRON_JOB, namespace, own):
        if bool(item["spec"].get("suspend")) != paused:
            client.patch(CRON_JOB, name_of(item), namespace, {"spec": {"suspend": paused}})
