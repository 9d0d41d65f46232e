"""Waiting for the proxy. Pods that are only draining their last streams are not waited for."""

from ...kube._client import DEPLOYMENT, POD, Client
from ...kube._diagnosis import fault_of, phase_of
from ...kube._objects import dig, is_deleting, is_ready
from ...kube._waiting import Progress, Report, WaitFailed, wait_until
from .args import EndpointArgs

INPUTS_ANNOTATION = "kimi-serving/inputs"
"""On the proxy's pods: the versions of the objects whose change must restart them."""
_TIMEOUT_SECONDS = 600


async def wait_for_proxy(client: Client, args: EndpointArgs, report: Report) -> None:
    advice = (
        f"run `kubectl -n {args.namespace} describe deployment,pod -l kimi-serving/name="
        f"{args.name}`, correct what it names, and run `pulumi up` again."
    )
    await wait_until(lambda: _look(client, args), _TIMEOUT_SECONDS, report, advice)


def _look(client: Client, args: EndpointArgs) -> Progress:
    deployment = client.get(DEPLOYMENT, args.proxy_name, args.namespace)
    if deployment is None:
        raise WaitFailed(
            f"The Deployment {args.proxy_name} is gone.\n  Next: run `pulumi up --refresh`."
        )
    template, wanted = deployment["spec"]["template"]["metadata"], deployment["spec"]["replicas"]
    pods = [
        pod
        for pod in client.each(POD, args.namespace, template["labels"])
        if not is_deleting(pod)
        and dig(pod, "metadata", "annotations", INPUTS_ANNOTATION)
        == dig(template, "annotations", INPUTS_ANNOTATION)
    ]
    for pod in pods:
        if fault := fault_of(client, pod):
            raise WaitFailed(f"The proxy did not start. {fault}")
    status = deployment.get("status", {})
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    seen = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    notes = {phase_of(pod) for pod in pods if not is_ready(pod)}
    notes |= {c["message"] for c in status.get("conditions", []) if c["type"] == "ReplicaFailure"}
    summary = ", ".join([f"proxy {sum(map(is_ready, pods))}/{wanted} ready", *sorted(notes)])
    return Progress(seen and counts == {wanted}, summary)
