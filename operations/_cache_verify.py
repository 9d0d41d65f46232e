"""Hashing a stack's weights again, and fetching those that are wrong."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from ..components._base.jobs import ScriptJob
from ..components._scripts.weights.meter import bytes_text
from ..components._weights.objects import download_jobs, verify_job
from ..inputs._problems import counted
from ..kube._jobs import run_once
from ..kube._waiting import Report, WaitFailed
from ._cache_admin import DeployedCache


@dataclass(frozen=True)
class Verification:
    """Of one copy of the cache."""

    copy: str
    files: int
    bytes: int
    wrong: int
    named: list[str]
    """As many of the wrong files as the pods had room to name."""
    hashes_from: dict[str, str]
    canary: bool = False
    """Whether these are the canary's weights."""
    fetched_bytes: int | None = None
    """None unless it was repaired."""

    @property
    def subject(self) -> str:
        return f"{self.copy}, for the canary" if self.canary else self.copy

    @property
    def is_sound(self) -> bool:
        return not self.wrong or self.fetched_bytes is not None

    def lines(self) -> list[str]:
        origins = "; ".join(f"{repo} from {origin}" for repo, origin in self.hashes_from.items())
        whole = f"{counted(self.files, 'file')} ({bytes_text(self.bytes)})"
        if not self.wrong:
            return [f"{self.subject}: all {whole} match their hashes. Hashes: {origins}."]
        unnamed = self.wrong - len(self.named)
        return [
            f"{self.subject}: {self.wrong} of {whole} are wrong. Hashes: {origins}.",
            *(f"  {line}" for line in sorted(self.named)),
            *([f"  and {unnamed} more"] if unnamed else []),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("copy", "files", "bytes", "wrong", "named")},
            "canary": self.canary,
            "hashesFrom": self.hashes_from,
            "fetchedBytes": self.fetched_bytes,
        }


def verify(cache: DeployedCache, report: Report, canary: bool) -> list[Verification]:
    jobs = {copy: verify_job(cache.args, nodes) for copy, nodes in cache.copies.items()}
    return [
        Verification(
            copy,
            *(sum(pod[key] for pod in pods) for key in ("files", "bytes", "wrong")),
            named=[line for pod in pods for line in pod["named"]],
            hashes_from=pods[0]["hashesFrom"],
            canary=canary,
        )
        for copy, pods in _run(cache, jobs, "hashing", report).items()
    ]


def repair(
    cache: DeployedCache, verdicts: list[Verification], report: Report
) -> list[Verification]:
    """An ordinary download does it: `verify` has left on the volume which files are wrong."""
    jobs = dict(zip(cache.copies, download_jobs(cache.args, cache.has_token).values(), strict=True))
    done = _run(cache, {v.copy: jobs[v.copy] for v in verdicts if v.wrong}, "repairing", report)
    fetched = {copy: sum(pod["fetchedBytes"] for pod in pods) for copy, pods in done.items()}
    return [replace(verdict, fetched_bytes=fetched.get(verdict.copy)) for verdict in verdicts]


def _run(
    cache: DeployedCache, jobs: Mapping[str, ScriptJob], doing: str, report: Report
) -> dict[str, list[dict[str, Any]]]:
    """What each pod reported, by copy. The copies' Jobs run side by side."""

    def run(copy: str) -> list[dict[str, Any]]:
        job = jobs[copy]
        texts = run_once(
            cache.client,
            job.objects(),
            job.timeout_seconds,
            lambda line: report(f"{doing} {copy}: {line}"),
            lambda lines: "; ".join(dict.fromkeys(lines)),
        )
        # A sum over fewer pods would call sound what nobody has reported on.
        if len(texts) < cache.args.pods or not all(texts):
            raise WaitFailed(f"A pod was deleted before it had reported on {copy}. Try again.")
        return [json.loads(text) for text in texts]

    if len(jobs) < 2:  # On this thread, so that Ctrl-C also deletes the Job.
        return {copy: run(copy) for copy in jobs}
    with ThreadPoolExecutor(len(jobs)) as pool:
        return dict(zip(jobs, pool.map(run, jobs), strict=True))
