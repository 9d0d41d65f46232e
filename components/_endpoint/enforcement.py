"""Tests that the cluster enforces NetworkPolicy. Many accept one and ignore it, as EKS does."""

import asyncio

from ...kube import _labels as labels
from ...kube._client import Client
from ...kube._jobs import follow, result_of, started
from ...kube._objects import KubeObject, dig, is_ready
from ...kube._waiting import Report, WaitFailed
from .._base.jobs import JobOwner, ScriptJob, script_job
from .._base.pod_parts import from_field
from .args import EndpointArgs
from .policy import network_policy

POLICY_CHECK = "policy-enforced"
_PORTS = {"OPEN_PORT": 8081, "CLOSED_PORT": 8082}
_TARGET_ROLE = "policy-target"
_APPLY_SECONDS = 30
_TIMEOUT_SECONDS = 1800  # To find a node and pull the image.
_NOT_ENFORCED = (
    "networkPolicy: this cluster accepts a NetworkPolicy and does not enforce it: a test pod "
    "reached a port that one had closed. So any pod could call the model without a key.\n"
    "  Next: turn on enforcement in the cluster's network plugin, or remove a policy that admits "
    "every pod of the namespace. To accept an open engine, set `networkPolicy: false`."
)


def require_enforcement(client: Client, args: EndpointArgs, report: Report) -> None:
    """A cluster that ignores NetworkPolicy, where nothing else closes the engine. It starts two
    small pods, so it runs in `pulumi up`, before the download."""

    def say(line: str) -> None:
        report(f"testing that NetworkPolicy is enforced: {line}")

    owner = JobOwner(name=args.name, namespace=args.namespace, jobs=args.jobs, images=args.images)
    addresses: list[str] = []

    def is_listening(pods: list[KubeObject]) -> bool:
        addresses.extend(dig(pod, "status", "podIP") for pod in pods if is_ready(pod))
        return bool(addresses)

    objects = [_policy(args), *_target_job(owner).objects()]
    with started(client, objects, _TIMEOUT_SECONDS) as target:
        asyncio.run(follow(client, target, say, until=is_listening))
        env = {**_PORTS, "TARGET": addresses[0], "SECONDS": _APPLY_SECONDS}
        caller = script_job(owner, "policy-caller", "policy_test", env, _TIMEOUT_SECONDS)
        if not result_of(client, caller.objects(), _TIMEOUT_SECONDS, say)["enforced"]:
            raise WaitFailed(_NOT_ENFORCED)


def _target_job(owner: JobOwner) -> ScriptJob:
    env = {**_PORTS, "POD_IP": from_field("status.podIP"), "SECONDS": _TIMEOUT_SECONDS}
    pod = {"terminationGracePeriodSeconds": 1}
    return script_job(owner, _TARGET_ROLE, "policy_test", env, _TIMEOUT_SECONDS, pod=pod)


def _policy(args: EndpointArgs) -> KubeObject:
    pods = {"matchLabels": {labels.NAME: args.name, labels.ROLE: _TARGET_ROLE}}
    rule = {"ports": [{"port": _PORTS["OPEN_PORT"]}]}
    return network_policy(args, f"{args.name}-policy-test", pods, [rule])
