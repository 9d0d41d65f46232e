"""The Job that runs AIPerf once, beside the deployment and with its cache mounted."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ...components._base.jobs import JobOwner, script_job
from ...components._base.pod_parts import from_secret
from ...components._engine.guard import KEY_ENTRY
from ...components._scripts.weights.layout import ROOT
from ...components._weights.args import CachedWeights
from ...kube._objects import KubeObject, name_of
from ...kube._scheduling import HOSTNAME
from ...recipes._roles import Resources
from .traces import trace_parts
from .workloads import Load

PURPOSE = "bench"

IMAGES = {
    "0.13.0": "nvcr.io/nvidia/ai-dynamo/aiperf:0.13.0",
    # The script installs this release, as the vendor's Job does. This image has a compiler.
    "0.10.0": "python:3.12",
}

_FOLDER = ROOT / "bench"
_CACHE = "/cache"
_PARTS = "/trace"
_WAIT_SECONDS = 600


@dataclass(frozen=True)
class BenchJob:
    owner: JobOwner
    weights: CachedWeights
    base_url: str
    model: str
    load: Load
    timeout_seconds: int
    serving_pods: Mapping[str, str]
    """The labels of the pods that take the requests."""
    worker_pods: Mapping[str, str]
    """The labels of pods that have the cache mounted."""
    engine_key_secret: str | None = None
    image: str | None = None
    mirror: str | None = None
    proxy: str | None = None
    ca: str | None = None

    def folder(self, concurrency: int, run: str) -> PurePosixPath:
        """Where, on the cache, AIPerf's files for the benchmark called `run` are kept."""
        return _FOLDER / "runs" / self.owner.name / run / f"c{concurrency}"

    def objects(self, concurrency: int, run: str) -> list[KubeObject]:
        owner, workload, trace = self.owner, self.load.workload, self.load.trace
        parts = trace_parts(trace, owner.name, owner.namespace) if trace else []
        volumes = {
            _CACHE: self.weights.pod_volume("cache"),
            "/tmp": {"name": "scratch", "emptyDir": {}},
        }
        for number, part in enumerate(parts):
            volume = {"name": f"trace-{number}", "configMap": {"name": name_of(part)}}
            volumes[f"{_PARTS}/{number}"] = volume
        container: KubeObject = {
            "name": "main",
            "image": self.image or IMAGES[workload.release],
            "volumeMounts": [{"name": v["name"], "mountPath": at} for at, v in volumes.items()],
        }
        if self.weights.volume.user == 0:
            # Without it, root could not write in a folder of another user's.
            container["securityContext"] = {"capabilities": {"add": ["DAC_OVERRIDE"]}}
        pod = {
            "containers": [container],
            "volumes": list(volumes.values()),
            "affinity": {"podAffinity": self._beside_the_engine()},
        }
        job = script_job(
            owner,
            PURPOSE,
            "bench",
            self.env(concurrency, run),
            self.timeout_seconds,
            resources=Resources(requests=dict(workload.requests)),
            user=self.weights.volume.user,
            nodes=self.weights.volume.nodes,
            pod=pod,
            # A second try would find the first one's prompts in the prefix cache.
            spec={"backoffLimit": 0, "podFailurePolicy": {"rules": []}},
        )
        return [*parts, *job.objects()]

    def env(self, concurrency: int, run: str) -> dict[str, Any]:
        root = f"{_CACHE}/{_FOLDER}"
        env = {
            **self.load.env(concurrency),
            "BENCH_URL": self.base_url,
            "BENCH_MODEL": self.model,
            "BENCH_TOKENIZER": self.weights.repo,
            "BENCH_SERVED_HOME": self.weights.hub_home(_CACHE),
            "BENCH_RUN_DIR": f"{_CACHE}/{self.folder(concurrency, run)}",
            "BENCH_WAIT_SECONDS": _WAIT_SECONDS,
            "HTTPS_PROXY": self.proxy,
            "HUB_CA": self.ca,
            "HOME": "/tmp",
            "USER": PURPOSE,  # The image may have no name for the cache's user.
            "HF_HOME": f"{root}/hub-home",
            "HF_MODULES_CACHE": "/tmp/modules",
        }
        if self.engine_key_secret:
            env["BENCH_API_KEY"] = from_secret(self.engine_key_secret, KEY_ENTRY)
        if self.load.workload.kind == "scenario":
            env["BENCH_DATASETS_DIR"] = f"{root}/datasets"
            env["HF_ENDPOINT"] = self.mirror
        if trace := self.load.trace:
            env["BENCH_TRACE_PARTS"] = _PARTS
            env["BENCH_TRACE_SHA256"] = trace.sha256
            env["BENCH_TRACES_DIR"] = f"{root}/traces"
        return env

    def _beside_the_engine(self) -> KubeObject:
        def beside(pods: Mapping[str, str]) -> KubeObject:
            return {"labelSelector": {"matchLabels": dict(pods)}, "topologyKey": HOSTNAME}

        if self.weights.volume.one_node:
            return {"requiredDuringSchedulingIgnoredDuringExecution": [beside(self.worker_pods)]}
        preferred = {"weight": 100, "podAffinityTerm": beside(self.serving_pods)}
        return {"preferredDuringSchedulingIgnoredDuringExecution": [preferred]}
