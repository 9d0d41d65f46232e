"""Running a `ScriptJob` in an update, and keeping what it reported."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pulumi

from ...kube._client import CONFIG_MAP, Client, ClusterError
from ...kube._jobs import JobMissing, JobRef, Summarise, follow
from ...kube._objects import dig, name_of
from ...kube._waiting import Progress, Report, WaitFailed, wait_until
from .jobs import ScriptJob
from .names import digest
from .resources import (
    RETURN_AT_ONCE,
    SHORT_LIVED,
    Component,
    KubeResource,
    Ready,
    all_ready,
    wait_on,
)

Results = list[dict[str, Any]]
Conclude = Callable[[Results], Awaitable[Results]]
"""The program's own part of the work, done once after the Job's. It may raise `WaitFailed`."""


@dataclass(frozen=True)
class JobRun:
    job: KubeResource
    results: pulumi.Output[Results]
    """What each successful pod reported."""
    ready: Ready


class JobComponent(Component):
    def _run(
        self,
        part: str,
        script_job: ScriptJob,
        key: pulumi.Input[Any] = "",
        after: Sequence[Ready | pulumi.Resource] = (),
        summarise: Summarise = "; ".join,
        conclude: Conclude | None = None,
        diagnose: Callable[[], str] = str,
        advice: Callable[[], str] = str,
    ) -> JobRun:
        """Run the Job once for each `key`, and again after a failure, which `diagnose` adds to."""
        scripts = self._add(f"{part}-scripts", script_job.scripts)
        static = script_job.job["metadata"]
        name = run_name(script_job, key)
        metadata = {**static, "name": name}
        job = self._add(
            part,
            {**script_job.job, "metadata": metadata},
            [scripts, *after],
            {**RETURN_AT_ONCE, "pulumi.com/replaceUnready": "true"},
        )

        async def finish(name_and_id: list[str]) -> Results:
            # The Job's own deadline comes first, and gives the better message.
            ref = JobRef(static["namespace"], name_and_id[0], script_job.timeout_seconds + 60)
            ref = replace(ref, retry=advice() or ref.retry)
            if pulumi.runtime.is_dry_run():
                try:
                    return await asyncio.to_thread(_recorded, self._cluster.client, ref) or []
                except ClusterError:
                    return []

            async def wait(report: Report) -> Results:
                try:
                    return await _results(self._cluster.client, ref, report, summarise, conclude)
                except WaitFailed as failure:
                    found = await asyncio.to_thread(diagnose)
                    raise WaitFailed(f"{failure}\n{found}".rstrip()) from None

            return await wait_on(job, wait)

        results: pulumi.Output[Results] = pulumi.Output.all(name, job.id).apply(finish)
        # Pods go with their node, and clusters prune Jobs. The result has to outlive both.
        record = {"results": results.apply(json.dumps)}
        self._add(
            f"{part}-result",
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": record},
            **SHORT_LIVED,
        )
        return JobRun(job, results, all_ready(results.apply(lambda _: [job])))


def run_name(script_job: ScriptJob, key: pulumi.Input[Any]) -> pulumi.Output[str]:
    return pulumi.Output.from_input(key).apply(
        lambda value: f"{name_of(script_job.job)}-{digest(value, 4)}"
    )


def _recorded(client: Client, job: JobRef) -> Results | None:
    record = dig(client.get(CONFIG_MAP, job.name, job.namespace), "data", "results")
    return None if record is None else json.loads(record)


async def _results(
    client: Client, job: JobRef, report: Report, summarise: Summarise, conclude: Conclude | None
) -> Results:
    recorded: Results | None = None

    def read_record() -> Progress:
        nonlocal recorded
        recorded = _recorded(client, job)
        return Progress(True, "")

    await wait_until(read_record, job.timeout_seconds, report, "check the cluster.")
    try:
        messages = await follow(client, job, report, summarise)
    except JobMissing:
        if recorded is None:
            raise
        return recorded
    results = [json.loads(message) for message in sorted(messages) if message]
    if conclude:
        return recorded or await conclude(results)
    return results if len(results) >= len(recorded or []) else recorded or []
