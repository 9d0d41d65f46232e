"""The PodMonitor of the Prometheus Operator."""

import re

from ...kube import _labels as labels
from ...kube._objects import KubeObject
from .._base.names import metadata
from .._base.pod_parts import without_empty
from .args import EndpointArgs, MetricsSource
from .exposure import duration
from .settings import Monitoring


def engine_pods(args: EndpointArgs) -> KubeObject:
    """A selector that still holds once the engine is replaced under another name."""
    return {
        "matchLabels": {labels.NAME: args.name},
        "matchExpressions": [{"key": labels.ENGINE, "operator": "Exists"}],
    }


def labelled(args: EndpointArgs, name: str, wanted: dict[str, str]) -> KubeObject:
    """Metadata with the labels by which Prometheus or Grafana finds an object."""
    own = metadata(name, args.namespace, args.name)
    return {**own, "labels": {**wanted, **own["labels"]}}


def pod_monitor(args: EndpointArgs, monitoring: Monitoring) -> KubeObject:
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PodMonitor",
        "metadata": labelled(args, args.name, monitoring.labels),
        "spec": {
            "selector": engine_pods(args),
            "podTargetLabels": [labels.NAME, labels.ROLE, labels.ENGINE, labels.REVISION],
            "podMetricsEndpoints": [_endpoint(args, source, monitoring) for source in args.metrics],
        },
    }


def _endpoint(args: EndpointArgs, source: MetricsSource, monitoring: Monitoring) -> KubeObject:
    # `port` would need a named container port, and adding one would restart the workers.
    address = {
        "action": "replace",
        "sourceLabels": ["__meta_kubernetes_pod_ip"],
        "targetLabel": "__address__",
        "replacement": f"${{1}}:{source.port}",
    }
    relabelings = [
        _filter("keep", f"label_{labels.ROLE}", source.role),
        _filter("keep", "container_name", "main"),
        *(_filter("drop", f"label_{key}", regex) for key, regex in source.except_pods.items()),
        {**address, "regex": "([^:]+)"},
        {**address, "regex": "(.*:.*)", "replacement": f"[${{1}}]:{source.port}"},
        *_tracks(args),
    ]
    interval = duration(monitoring.interval) if monitoring.interval else None
    return without_empty({"path": source.path, "interval": interval, "relabelings": relabelings})


def _tracks(args: EndpointArgs) -> list[KubeObject]:
    """By the engine's name: a label on the pods would restart a canary that is promoted."""
    canary = args.canary and args.canary.selector.get(labels.ENGINE)
    engines = {"stable": ".*", **({"canary": canary} if canary else {})}
    return [
        {
            **_filter("replace", f"label_{labels.ENGINE}", regex),
            "targetLabel": "track",
            "replacement": track,
        }
        for track, regex in engines.items()
    ]


def _filter(action: str, fact: str, regex: str) -> KubeObject:
    label = re.sub(r"\W", "_", f"__meta_kubernetes_pod_{fact}")
    return {"action": action, "sourceLabels": [label], "regex": regex}
