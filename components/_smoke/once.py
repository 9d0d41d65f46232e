"""Runs the smoke test as a Job that is in no Pulumi state."""

from typing import Any

from ...kube._client import Client
from ...kube._jobs import result_of
from ...kube._waiting import Report
from .args import SmokeTestArgs
from .kvd import with_kvd_counters
from .objects import smoke_job


def smoke_once(client: Client, args: SmokeTestArgs, report: Report) -> dict[str, Any]:
    """Raises `WaitFailed` or `ClusterError`."""
    job = smoke_job(args)
    result = result_of(client, job.objects(), job.timeout_seconds, report)
    return with_kvd_counters(client, args, result)
