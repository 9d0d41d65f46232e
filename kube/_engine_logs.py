"""What an engine's log says is wrong, as a fault."""

import contextlib
from collections.abc import Iterator, Sequence

from . import _labels as labels
from ._client import POD, Client, ClusterError
from ._diagnosis import gpu_processes_command, log_of
from ._faults import Fault, explain
from ._log_causes import Cause, first_error
from ._objects import KubeObject, gpus_of, is_ready, name_of

_CHUNK_BYTES = 65536


def with_its_log(
    client: Client,
    causes: Sequence[Cause],
    pod: KubeObject,
    container: str,
    fault: Fault,
    previous: bool = False,
) -> Fault:
    """`fault` under the cause that the log names. With none, its first error and its last lines."""
    known = causes if gpus_of(pod["spec"]) else ()
    found = first_error(_chunks(client, pod, container, previous), known)
    if found and found.cause:
        reason = f"{fault.reason}: it {found.cause.reason}"
        step = _next_step(found.cause, pod)
        recurs = fault.recurs or found.cause.recurs
        return Fault(found.cause.kind, fault.pod, reason, step, found.line, recurs=recurs)
    log = log_of(client, pod, container, previous) or fault.log
    if found and found.line[:200] not in log:
        log = f"{found.line}\n...\n{log}"
    return Fault(fault.kind, fault.pod, fault.reason, fault.next_step, log, recurs=fault.recurs)


def load_timeout_fault(client: Client, causes: Sequence[Cause], pod: KubeObject) -> Fault:
    """An engine whose rank has failed may hang instead of ending."""
    fault = Fault(
        "load-timeout",
        name_of(pod),
        "is running, and has not become Ready within `loadTimeout`",
        "if its log shows progress, run `pulumi up` again to go on waiting. Raising "
        "`loadTimeout` also lengthens the startup probe, which restarts the workers.",
    )
    return with_its_log(client, causes, pod, "main", fault)


def why_requests_fail(client: Client, namespace: str, engine: str, causes: Sequence[Cause]) -> str:
    """Some faults show only at the first request, in the log of a worker that stays Ready."""
    try:
        pods = list(client.each(POD, namespace, {labels.ENGINE: engine}))
    except ClusterError:
        return ""
    faults = []
    for pod in pods:
        if not (is_ready(pod) and gpus_of(pod["spec"])):
            continue
        found = first_error(_chunks(client, pod, "main"), causes)
        if found and (cause := found.cause):
            reason = f"is Ready, but it {cause.reason}"
            faults.append(
                Fault(cause.kind, name_of(pod), reason, _next_step(cause, pod), found.line)
            )
    return explain(faults)


def _chunks(
    client: Client, pod: KubeObject, container: str, previous: bool = False
) -> Iterator[bytes]:
    """A container's whole log, or as much as can be read."""
    import urllib3

    path = POD.path(pod["metadata"]["namespace"], name_of(pod)) + "/log"
    query = {"container": container, "previous": previous and "true"}
    try:
        response = client.send("GET", path, query=query, stream=True)
        with contextlib.closing(response):
            yield from response.stream(_CHUNK_BYTES)
    except (ClusterError, urllib3.exceptions.HTTPError, OSError):
        return


def _next_step(cause: Cause, pod: KubeObject) -> str:
    node = pod["spec"].get("nodeName", "its node")
    return cause.next_step.format(node=node, gpu_processes=gpu_processes_command(pod))
