"""Running AIPerf as a Job beside a deployed stack."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from ...components._base.jobs import JobOwner
from ...inputs._problems import Refused
from ...kube import _labels as labels
from ...kube._client import CLAIM, POD, Client
from ...kube._jobs import run_once
from ...kube._objects import KubeObject, dig, is_deleting, is_finished, is_ready, labels_of, name_of
from ...kube._rollout import watch
from ...kube._waiting import Report as Say
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from .job import PURPOSE, BenchJob
from .report import Measured
from .workloads import Load


def bench_job(
    plan: KubernetesPlan,
    load: Load,
    timeout_seconds: int,
    image: str | None = None,
    client: Client | None = None,
) -> BenchJob:
    """Only the cluster knows whether a claim of the user's own is for one node."""
    download = plan.weights.download
    volume = download.volume
    if client and (name := dig(volume.source, "persistentVolumeClaim", "claimName")):
        claim = client.get(CLAIM, name, plan.namespace)
        volume = volume.as_claimed(claim)
    return BenchJob(
        owner=JobOwner(**plan.inputs.job_owner),
        weights=download.weights.model_copy(update={"volume": volume}),
        base_url=plan.engine_url,
        model=plan.recipe.served_model or download.weights.repo,
        load=load,
        timeout_seconds=timeout_seconds,
        serving_pods=plan.workload.selector,
        worker_pods={
            labels.ENGINE: name_of(plan.workload.engine),
            labels.ROLE: plan.recipe.worker_roles[0],
        },
        engine_key_secret=plan.endpoint.engine_key_secret,
        image=image,
        mirror=download.mirror,
        proxy=download.proxy,
        ca=download.ca,
    )


def require_idle_deployment(client: Client, plan: KubernetesPlan) -> None:
    """A report describes the stack file, so the pods must be that file's, and all ours."""
    name, namespace = plan.name, plan.namespace
    if plan.stack.settings.paused:
        raise Refused.because("paused", "there is nothing to measure. Remove it; run `pulumi up`.")
    pods = [pod for pod in client.each(POD, namespace, {labels.NAME: name}) if not is_finished(pod)]
    for pod in pods:
        if labels_of(pod).get(labels.ROLE) == PURPOSE and not is_deleting(pod):
            job = labels_of(pod).get("job-name")
            raise Refused.because(
                "",
                f"Another benchmark is running against {name}, and each would slow the other. "
                f"Wait for it, or run `kubectl -n {namespace} delete job {job}`.",
            )
    engine = [pod for pod in pods if labels.ENGINE in labels_of(pod)]
    ready = Counter(_identity(pod) for pod in engine if is_ready(pod))
    planned = {
        (group.role, group.labels[labels.REVISION]): group.pods for group in plan.workload.groups
    }
    if ready != Counter(planned):
        found = ", ".join(f"{key[0]} {ready[key]}/{count}" for key, count in planned.items())
        others = sum(_identity(pod) not in planned for pod in engine)
        older = f", and {others} of another config" if others else ""
        raise Refused.because(
            "",
            f"{name} in the namespace {namespace} of {client.context or client.server} is not "
            f"running as this stack file says. Ready pods: {found}{older}. Run `pulumi up` first.",
        )


def _identity(pod: KubeObject) -> tuple[str, str]:
    return labels_of(pod).get(labels.ROLE, ""), labels_of(pod).get(labels.REVISION, "")


@dataclass(frozen=True)
class JobRunner:
    client: Client
    plan: KubernetesPlan
    job: BenchJob
    name: str
    """Of this benchmark, among the stack's others."""

    def measure(self, users: int, say: Say) -> Measured:
        objects = self.job.objects(users, self.name)
        messages = run_once(self.client, objects, self.job.timeout_seconds, say)
        return Measured.of(messages[-1] if messages else "")

    def artifacts(self, users: int) -> str:
        return f"{self.job.folder(users, self.name)} on the cache"

    def restart(self, say: Say) -> None:
        """Delete the worker pods, as the vendor does, and wait for their successors."""
        rollout = self.plan.workload.rollout(self.plan.recipe.load_timeout_seconds)
        engine = {labels.ENGINE: rollout.engine_name}
        for pod in list(self.client.each(POD, rollout.namespace, engine)):
            if labels_of(pod).get(labels.ROLE) in self.plan.recipe.worker_roles:
                self.client.delete(POD, name_of(pod), rollout.namespace)
        asyncio.run(watch(self.client, rollout, say))
