"""Owns the download Jobs and the hub token. The files that they write belong to the cache."""

import copy
import dataclasses
import json
from collections.abc import Sequence

import pulumi

from .._cache.resource import ModelCache
from .._cluster import Cluster
from .._job_run import JobComponent
from .._jobs import ScriptJob
from .._resources import Ready, all_ready
from .args import WeightDownloadArgs, Weights
from .objects import agreed_commits, download_jobs, resolve_job, token_secret


class WeightDownload(JobComponent):
    weights: Weights
    """What an engine's args take."""
    commits: pulumi.Output[dict[str, str]]
    """Repository to commit."""

    def __init__(
        self,
        name: str,
        args: WeightDownloadArgs,
        cluster: Cluster,
        cache: ModelCache | None = None,
        token: pulumi.Input[str] | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        after = [*after, *([cache.ready] if cache else [])]
        super().__init__("WeightDownload", name, cluster, after, opts)
        first: list[Ready | pulumi.Resource] = []
        if token is not None:
            first.append(self._add("token", token_secret(args, pulumi.Output.secret(token))))
        key = cache.identity if cache else ""
        jobs = download_jobs(args, token is not None)
        if resolve := resolve_job(args, token is not None):
            asked = self._run("resolve", resolve, key, first)
            commits = asked.results.apply(lambda results: json.dumps(agreed_commits(results)))
            jobs = {role: _with_commits(job, commits) for role, job in jobs.items()}
            key, first = [key, commits], [*first, asked.ready]
        runs = [self._run(role, job, key, first, _one_line) for role, job in jobs.items()]
        self.weights = args.weights
        self.commits = runs[0].results.apply(lambda found: found[0]["commits"] if found else {})
        self.ready = all_ready(*(run.ready for run in runs))
        self.register_outputs({"commits": self.commits})


def _one_line(lines: list[str]) -> str:
    """Every pod reports on the whole download."""
    return lines[0]


def _with_commits(script_job: ScriptJob, commits: pulumi.Output[str]) -> ScriptJob:
    job = copy.deepcopy(script_job.job)
    for entry in job["spec"]["template"]["spec"]["containers"][0]["env"]:
        if entry["name"] == "COMMITS":
            entry["value"] = commits
    return dataclasses.replace(script_job, job=job)
