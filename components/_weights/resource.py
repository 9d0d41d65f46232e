"""Owns the download Jobs and the hub token. The files that they write belong to the cache.

A Job runs once. An update that starts an engine later runs a copy of it first, outside the
state, which checks the files and fetches those that are wrong.
"""

import asyncio
import functools
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pulumi

from ...kube._client import JOB, POD, ClusterError
from ...kube._crashes import weights_refusal
from ...kube._diagnosis import is_down
from ...kube._jobs import run_once
from ...kube._objects import (
    container_statuses,
    dig,
    is_deleting,
    is_finished,
    is_ready,
    is_true,
    name_of,
)
from ...kube._waiting import Report
from .._base.cluster import Cluster
from .._base.job_run import JobComponent, JobRun, Results, run_name
from .._base.jobs import ScriptJob
from .._base.resources import Ready, all_ready, in_thread
from .._cache.resource import ModelCache
from .._scripts.weights.meter import bytes_text
from .args import CachedWeights, WeightDownloadArgs
from .history import RESOLVED, DownloadHistory, resolved_by
from .objects import (
    agreed_commits,
    differing_sources,
    download_jobs,
    resolve_job,
    token_secret,
    with_env,
)
from .pod_patches import pod_scripts

_GOING_SECONDS = 120


class WeightDownload(JobComponent):
    weights: CachedWeights
    """What an engine's args take."""
    commits: pulumi.Output[dict[str, str]]
    """Repository to commit."""

    def __init__(
        self,
        name: str,
        args: WeightDownloadArgs,
        cluster: Cluster | None = None,
        cache: ModelCache | None = None,
        token: pulumi.Input[str] | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        history: DownloadHistory | None = None,
    ) -> None:
        after = [*after, *([cache.ready] if cache else [])]
        super().__init__("WeightDownload", name, cluster, after, opts, args)
        self._args = args
        first: list[Ready | pulumi.Resource] = []
        if token is not None:
            first.append(self._add("token", token_secret(args, pulumi.Output.secret(token))))
        key = cache.identity if cache else ""
        env: dict[str, Any] = {"CLAIM_UID": key}
        earlier = history or DownloadHistory()

        def history_env(job: ScriptJob, key: Any) -> dict[str, Any]:
            value_for = functools.partial(earlier.value_for, args.checkpoints, args.namespace)
            return {RESOLVED: run_name(job, key).apply(value_for)}

        if resolve := resolve_job(args, token is not None):
            asked = self._run("resolve", with_env(resolve, history_env(resolve, key)), key, first)
            env["COMMITS"] = asked.results.apply(lambda found: json.dumps(agreed_commits(found)))
            key, first = [key, env["COMMITS"]], [*first, asked.ready]
        jobs = download_jobs(args, token is not None)
        runs = [
            self._run(part, with_env(job, env | history_env(job, key)), key, first, _one_line)
            for part, job in jobs.items()
        ]
        self.weights = args.weights
        self.commits = runs[0].results.apply(lambda found: found[0]["commits"] if found else {})
        scripts = [self._add(module, item) for module, item in pod_scripts(args).items()]
        checked = self._checked(list(jobs.values()), runs, env)
        self.ready = all_ready(checked, *(run.ready for run in runs), *scripts)
        resolved = runs[0].results.apply(functools.partial(resolved_by, args.checkpoints))
        self.register_outputs({"commits": self.commits, "resolved": resolved})

    def _checked(self, jobs: list[ScriptJob], runs: list[JobRun], env: dict[str, Any]) -> Ready:
        """Resolves once this update has looked at the files, or found that it need not."""
        if pulumi.runtime.is_dry_run():
            return all_ready()
        shown_on = runs[0].job

        async def check(facts: dict[str, Any]) -> list[pulumi.Resource]:
            pairs = list(zip(jobs, facts["running"], facts["results"], strict=True))
            results = [result for _, _, found in pairs for result in found]
            _require_alike(results)
            if any(facts["running"]):
                for source, found in dict(results[0].get("sources", {}) if results else {}).items():
                    pulumi.log.info(
                        f"{source}: hashes from {found['hashesFrom']}", resource=shown_on
                    )
            resolved = resolved_by(self._args.checkpoints, results)
            again = {**facts["env"], RESOLVED: json.dumps(resolved)}
            stale = [with_env(job, again) for job, is_running, _ in pairs if not is_running]
            if not await asyncio.to_thread(self._starts_an_engine):
                return []
            is_mended = False
            if stale:
                found = await in_thread(shown_on, lambda report: self._run_again(stale, report))
                _require_alike(found)
                if fetched := sum(result["fetchedBytes"] for result in found):
                    message = f"The cache had lost or damaged files. {bytes_text(fetched)} were"
                    pulumi.log.warn(f"{message} fetched again.", resource=shown_on)
                is_mended = any(result["wrongFiles"] for result in found)
            await in_thread(shown_on, lambda _: self._replace_crashed_pods(is_mended))
            return []

        return pulumi.Output.all(
            running=[run.job.metadata.apply(self._is_running) for run in runs],
            results=[run.results for run in runs],
            env=env,
        ).apply(check)

    async def _is_running(self, metadata: dict[str, Any]) -> bool:
        """Asked as soon as the Job exists. One that ends during this update is its check."""
        try:
            get = self._cluster.client.get
            live = await asyncio.to_thread(get, JOB, metadata["name"], metadata["namespace"])
        except ClusterError:
            return False
        return live is not None and not is_true(live, "Complete")

    def _starts_an_engine(self) -> bool:
        if self._args.readers is None:
            return True
        try:
            for readers in self._args.readers:
                pods = self._cluster.client.each(POD, self._args.namespace, readers.labels)
                live = [pod for pod in pods if not (is_finished(pod) or is_deleting(pod))]
                if len(live) < readers.count or not all(map(is_ready, live)):
                    return True
        except ClusterError:
            return True
        return False

    def _replace_crashed_pods(self, is_mended: bool) -> None:
        """They would wait out their back-off, and the watch would blame the crash that is cured.

        Those that their own check held back go whoever has mended the files.
        """
        client, namespace = self._cluster.client, self._args.namespace
        going: dict[str, str] = {}
        for readers in self._args.readers or []:
            for pod in list(client.each(POD, namespace, readers.labels)):
                has_died = any(
                    dig(status, state, "terminated", "exitCode")
                    for status in container_statuses(pod)
                    for state in ("state", "lastState")
                )
                is_held = any(is_down(s) and weights_refusal(s) for s in container_statuses(pod))
                if is_held or (is_mended and has_died and not is_ready(pod)):
                    client.delete(POD, name_of(pod), namespace)
                    going[name_of(pod)] = pod["metadata"]["uid"]
        # The watch counts the deaths of a pod that is still on its way out.
        deadline = time.monotonic() + _GOING_SECONDS
        for name, uid in going.items():
            while dig(client.get(POD, name, namespace), "metadata", "uid") == uid:
                if time.monotonic() > deadline:
                    return
                time.sleep(0.5)

    def _run_again(self, jobs: list[ScriptJob], report: Report) -> Results:
        def run(job: ScriptJob) -> list[str]:
            client, seconds = self._cluster.client, job.timeout_seconds
            return run_once(client, job.objects(), seconds, checking, _one_line)

        def checking(line: str) -> None:
            report(f"checking the weights: {line}")

        # A pool's threads would keep an interrupted update alive, so one Job does without.
        with ThreadPoolExecutor(len(jobs)) as pool:
            said = pool.map(run, jobs) if len(jobs) > 1 else map(run, jobs)
            return [json.loads(text) for texts in said for text in texts if text]


def _require_alike(results: Results) -> None:
    if sources := differing_sources(results):
        raise pulumi.RunError(
            f"The nodes' copies of {' and '.join(sources)} differ: they were not taken from the "
            "same files. Make the source the same for every node, then set `weights.revision` "
            "(or `draftRevision`) to a new name."
        )


def _one_line(lines: list[str]) -> str:
    """Every pod reports on the whole download."""
    return lines[0]
