"""A cluster that holds only what a test shows it."""

import io
import time
from datetime import UTC, datetime

import urllib3

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import Client, ClusterError, Kind
from kimi_serving.kube._faults import Patience, explain
from kimi_serving.kube._objects import has_labels
from kimi_serving.kube._rollout import RolePods, Rollout, Surveyor
from kimi_serving.recipes._engines.registry import describe_engine

NOW = time.time()
RUNNING = {"running": {"startedAt": "2020-01-01T00:00:00Z"}}
BACK_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}


def at(seconds):
    return datetime.fromtimestamp(NOW + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def pod(name="w", state=RUNNING, restarts=0, ready=False, revision="new", uid=None, **metadata):
    died = restarts or state == BACK_OFF
    status = {
        "name": "main",
        "image": "engine:1",
        "state": state,
        "ready": ready,
        "restartCount": restarts,
        "lastState": {"terminated": {"exitCode": 1, "finishedAt": at(-5)}} if died else {},
    }
    ours = {labels.NAME: "e", labels.ENGINE: "e-1", labels.ROLE: "worker"}
    ours[labels.REVISION] = revision
    main = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "4"}}}
    identity = {"name": name, "uid": uid or name, "namespace": "ns", "creationTimestamp": at(-60)}
    return {
        "kind": "Pod",
        "metadata": {**identity, "labels": ours, **metadata},
        "spec": {"nodeName": "n1", "containers": [main]},
        "status": {
            "phase": "Running" if died or "running" in state else "Pending",
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "containerStatuses": [status],
        },
    }


def waits(reason, message=""):
    return pod(state={"waiting": {"reason": reason, "message": message}})


def unplaced(why="0/1 nodes are available: 1 Insufficient nvidia.com/gpu."):
    item = pod()
    del item["spec"]["nodeName"]
    item["spec"]["volumes"] = [{"name": "model", "persistentVolumeClaim": {"claimName": "claim"}}]
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": why}
    return {**item, "status": {"phase": "Pending", "conditions": [refusal]}}


def event(reason, message="", first=0, last=0, of="w", count=1):
    return {
        "kind": "Event",
        "metadata": {},
        "involvedObject": {"uid": of, "name": of},
        "reason": reason,
        "message": message,
        "firstTimestamp": at(first),
        "lastTimestamp": at(last),
        "count": count,
    }


def engine(**status):
    metadata = {"name": "e-1", "generation": 2, "creationTimestamp": at(-100)}
    return {"kind": "Engine", "metadata": metadata, "status": status}


CLAIM = {
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "claim", "uid": "claim"},
    "status": {"phase": "Pending"},
}


class Cluster:
    """Holds what a test shows it, and judges it as the watch does, on the test's clock."""

    def __init__(self, count=1, node_count=1, timeout=7200, engine="vllm"):
        role = RolePods("worker", "new", count, node_count)
        causes = describe_engine(engine).causes
        self.rollout = Rollout("ns", Kind("v1", "Engine"), "e-1", (role,), timeout, causes=causes)
        self.log, self.paths = None, {}
        self.objects, self.forbidden, self.clock = [], (), 0
        self._surveyor = Surveyor(self, self.rollout)
        self._patience = Patience(timeout, lambda: self.clock)

    def each(self, kind, namespace, selector=None):
        if kind.kind in self.forbidden:
            raise ClusterError("forbidden", 403)
        return [o for o in self.objects if o["kind"] == kind.kind and has_labels(o, selector or {})]

    def get(self, kind, name, namespace):
        return next(iter(self.each(kind, namespace)), None)

    def logs(self, pod, container, lines=20, previous=False):
        if self.log is not None:
            return "\n".join(self.log.splitlines()[-lines:])
        return "the run before" if previous else "the latest run"

    def send(self, method, path, query, stream):
        return urllib3.HTTPResponse(io.BytesIO((self.log or "").encode()), preload_content=False)

    at = Client.at

    def request(self, method, path, query=None):
        if "ConfigMap" in self.forbidden and "configmaps" in path:
            raise ClusterError("forbidden", 403)
        if path in self.paths or path == "/api/v1/configmaps":
            return self.paths.get(path, {"items": []})
        raise ClusterError("not found", 404)

    def progress(self, *objects):
        self.objects = list(objects)
        return self._surveyor.look().summary

    def after(self, seconds, *objects):
        """The certain faults, once the cluster has looked like this for that long."""
        self.objects = list(objects)
        self._patience.certain(self._surveyor.look().faults)
        self.clock += seconds
        return explain(self._patience.certain(self._surveyor.look().faults))
