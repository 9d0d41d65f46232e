"""Runs the smoke test as a Job that is in no Pulumi state."""

import json
from typing import Any

from ...kube._client import Client
from ...kube._jobs import run_once
from ...kube._waiting import Report, WaitFailed
from .args import SmokeTestArgs
from .kvd import with_kvd_counters
from .objects import smoke_job


def smoke_once(client: Client, args: SmokeTestArgs, report: Report) -> dict[str, Any]:
    """Raises `WaitFailed` or `ClusterError`."""
    job = smoke_job(args)
    messages = run_once(client, job.objects(), job.timeout_seconds, report)
    if not any(messages):
        raise WaitFailed("The Job's pod went before its result was read.\n  Next: run this again.")
    return with_kvd_counters(client, args, json.loads(max(messages)))
