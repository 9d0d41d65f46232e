"""Why pods that were asked for do not exist."""

import re
from datetime import UTC, datetime

from ._client import DEPLOYMENT, POD, Client
from ._diagnosis import FREE_THE_DISK, phase_of
from ._events import last_seen, readable, seconds_of
from ._evidence import Evidence, eviction_of
from ._faults import BRIEF, CONTROLLER_ROUND, NEVER, SLOW, Fault, tidy
from ._objects import KubeObject, dig, has_labels, is_ready, name_of

_LOG_LINES = 500
_ERROR = re.compile("error", re.IGNORECASE)
_CONFLICT = "the object has been modified"


def missing_pods_fault(
    evidence: Evidence, engine: KubeObject, operator_namespace: str | None, missing: str, busy: bool
) -> Fault:
    """`missing` says which pods. While others are `busy`, these may just be waiting their turn."""
    name = name_of(engine)

    def fault(kind: str, why: str, next_step: str, log: str, patience: float) -> Fault:
        return Fault(kind, name, f"{missing}: {why}", next_step, tidy(log), patience)

    correct = "correct what it names, and run `pulumi up` again."
    if refusal := _refused_pod(evidence, engine):
        return fault("pod-rejected", "the cluster refuses them", correct, refusal, CONTROLLER_ROUND)
    if message := failure_of(engine):
        why = f"the {engine['kind']} has failed"
        return fault("operator-rejected", why, correct, message, CONTROLLER_ROUND)
    where = "the controller manager's log"
    if operator_namespace:
        where = f"the operator's log in {operator_namespace}"
        pods = readable(evidence.client, POD, operator_namespace)
        # The operators record a generation only once they have acted on it without an error.
        observed = dig(engine, "status", "observedGeneration") == engine["metadata"]["generation"]
        if not observed and (errors := _logged_errors(evidence.client, pods, engine)):
            why = f"the operator in {operator_namespace} rejects it, and only its log says so"
            return fault("operator-rejected", why, correct, errors, BRIEF)
        if not (observed and busy) and (
            down := operator_down_fault(evidence.client, operator_namespace, name, missing)
        ):
            return down
    step = f"read {where}, and `kubectl -n {evidence.namespace} get events`."
    return fault("no-pods", "nothing says why", step, "", NEVER if busy else SLOW)


def operator_down_fault(client: Client, namespace: str, engine: str, effect: str) -> Fault | None:
    if not (down := _down(client, namespace, readable(client, POD, namespace))):
        return None
    step = FREE_THE_DISK if "Evicted" in down else "get it running, and run `pulumi up` again."
    reason = f"{effect}: the operator in {namespace} is not running"
    return Fault("operator-down", engine, reason, step, tidy(down), CONTROLLER_ROUND)


def failure_of(engine: KubeObject) -> str:
    """What the engine's own status says, if it says `failed`."""
    if dig(engine, "status", "state") != "failed":
        return ""
    conditions = dig(engine, "status", "conditions", default=[])
    messages = [entry.get("message") for entry in conditions if entry["status"] == "False"]
    return "\n".join(dict.fromkeys(filter(None, messages))) or "its state is `failed`"


def _changed_at(engine: KubeObject) -> float:
    """When its spec was last written. Complaints from before are about another revision."""
    metadata = engine["metadata"]
    writes = [w for w in metadata.get("managedFields", []) if "f:spec" in w.get("fieldsV1", {})]
    times = [metadata["creationTimestamp"], *(write.get("time") for write in writes)]
    return max(map(seconds_of, times))


def _refused_pod(evidence: Evidence, engine: KubeObject) -> str:
    """Pod Security, a quota or a webhook."""
    since = _changed_at(engine)
    refusals = [
        event.get("message", "")
        for event in evidence.events.all
        if event.get("reason") == "FailedCreate"
        and f"{event['involvedObject'].get('name')}-".startswith(f"{name_of(engine)}-")
        and last_seen(event) >= since
    ]
    return refusals[-1] if refusals else ""


def _logged_errors(client: Client, pods: list[KubeObject], engine: KubeObject) -> str:
    since = datetime.fromtimestamp(_changed_at(engine), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    lines = [
        line
        for pod in filter(is_ready, pods)
        for container in pod["spec"]["containers"]
        for line in client.logs(pod, container["name"], _LOG_LINES, since=since).splitlines()
        if name_of(engine) in line and _ERROR.search(line) and _CONFLICT not in line
    ]
    if not lines:
        return ""
    # A structured line names its controller and its object first, and the cause last.
    _, found, cause = lines[-1].partition('"error":')
    text = cause.strip().partition('"stacktrace"')[0] if found else lines[-1]
    return "\n".join(text[start : start + 300] for start in range(0, min(len(text), 1500), 300))


def _down(client: Client, namespace: str, pods: list[KubeObject]) -> str:
    lines = []
    for deployment in readable(client, DEPLOYMENT, namespace):
        # The namespace may hold other things, which are no reason to stop an update.
        is_operator = re.search("operator|controller", name_of(deployment))
        if is_operator and not dig(deployment, "status", "readyReplicas"):
            selector = dig(deployment, "spec", "selector", "matchLabels", default={})
            lines.append(f"{name_of(deployment)} has no ready pod")
            lines += [
                eviction_of(pod)
                if dig(pod, "status", "reason")
                else f"{name_of(pod)}: {phase_of(pod)}"
                for pod in pods
                if has_labels(pod, selector)
            ][:5]
    return "\n".join(lines)
