"""The second half of the `kvd` check: after the Job's long prompt, kvd must have stored it.

Only a tool inside the pod can read the counters. The caller's credentials run it, so that the
Job needs no right to enter pods.
"""

import itertools
import json
from typing import Any

import tenacity

from ...kube import _labels as labels
from ...kube._client import POD, Client, ClusterError
from ...kube._execute import execute
from ...kube._faults import tidy
from ...kube._objects import KubeObject, is_ready, name_of
from ...kube._waiting import WaitFailed
from .args import SmokeTestArgs

_CONTAINER = "kvd"
_COUNTERS = ("entries", "long_bytes")
_WRITE_SECONDS = 20  # The engine saves in the background.
_GPU_DIRECT = "INFERA_KVD_HIPFILE_ROOTS"


def with_kvd_counters(
    client: Client, args: SmokeTestArgs, result: dict[str, Any]
) -> dict[str, Any]:
    """`result`, with what kvd holds. Raises `WaitFailed` if that is nothing."""
    if "kvd" not in args.checks:
        return result
    others = {name: seen for name, seen in result["checks"].items() if name != "kvd"}

    def unproven(why: str) -> dict[str, Any]:
        return {**result, "checks": others, "warnings": [*result["warnings"], f"kvd: {why}"]}

    selector = {labels.ENGINE: args.engine_name} if args.engine_name else {labels.NAME: args.name}

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(WaitFailed),
        wait=tenacity.wait_fixed(1),
        stop=tenacity.stop_after_delay(min(_WRITE_SECONDS, args.settle_seconds)),
        reraise=True,
    )
    def read() -> dict[str, Any]:
        try:
            pods = [pod for pod in client.each(POD, args.namespace, selector) if _sidecar(pod)]
            counts = {name_of(pod): _counters(client, pod) for pod in pods if is_ready(pod)}
        except ClusterError as error:
            return unproven(f"its counters could not be read, which needs `pods/exec`: {error}")
        seen = "; ".join(
            f"{pod} " + " ".join(f"{key}={found[key]}" for key in _COUNTERS)
            for pod, found in counts.items()
        )
        # One is enough: only the worker that took the prompt stores it.
        if any(all(found.values()) for found in counts.values()):
            return {**result, "checks": {**others, "kvd": seen}}
        if any(_bypasses_counters(pod) for pod in pods):
            return unproven(f"its counters stay at zero while {_GPU_DIRECT} is set")
        raise WaitFailed(
            f"kvd: a long prompt stored nothing ({seen or 'no Ready pod runs kvd'})\n"
            "  Next: keep `kv-cache-dtype: auto` and the kvd connector in `workers.args`, and "
            "read the log of the container `kvd`. `kimi-serving smoke` sends another prompt."
        )

    return read()


def _sidecar(pod: KubeObject) -> KubeObject | None:
    return next((item for item in pod["spec"]["containers"] if item["name"] == _CONTAINER), None)


def _bypasses_counters(pod: KubeObject) -> bool:
    containers = pod["spec"]["containers"]
    return any(entry["name"] == _GPU_DIRECT for item in containers for entry in item.get("env", []))


def _counters(client: Client, pod: KubeObject) -> dict[str, int]:
    # The same launcher and socket as the daemon's own.
    daemon = (_sidecar(pod) or {}).get("command", [])
    socket = dict(itertools.pairwise(daemon)).get("--socket", "")
    command = [*daemon[:1], "python3", "-m", "infera.kvd.statctl", "--socket", socket]
    code, output, errors = execute(client, pod, _CONTAINER, command)
    # The launcher prints lines of its own first.
    start = output.rfind("\n{") + 1 or output.find("{")
    try:
        stats, _ = json.JSONDecoder().raw_decode(output[start:])
        return {key: int(stats[key]) for key in _COUNTERS}
    except (ValueError, KeyError, TypeError):
        raise WaitFailed(
            f"kvd: statctl in {name_of(pod)} gave no counters (exit code {code}): "
            f"{tidy(errors or output)[-400:]}\n  Next: read the log of the container `kvd`."
        ) from None
