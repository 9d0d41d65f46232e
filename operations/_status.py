"""What a deployed stack is doing now, by the same diagnosis as the watch. It only reads."""

import shlex
from dataclasses import dataclass, replace
from typing import Any

from ..components._endpoint.exposure import balancer_address, exposure_objects
from ..components._engine.workload import Workload, replicas_in
from ..components._pre_pull.objects import PRE_PULL
from ..kube import _labels as labels
from ..kube._client import JOB, POD, SERVICE, Client, ClusterError, Kind, is_kubeconfig_text
from ..kube._diagnosis import phase_of
from ..kube._engines import engine_of
from ..kube._facts import Facts
from ..kube._faults import CONTROLLER_ROUND, Fault, gpus_held
from ..kube._jobs import job_state
from ..kube._objects import (
    KubeObject,
    container_statuses,
    dig,
    has_labels,
    is_deleting,
    is_finished,
    is_ready,
    labels_of,
    name_of,
    values_under,
)
from ..kube._rollout import RolePods, Rollout, Survey, Surveyor
from ..stacks._checks.kubernetes.cluster_state import ClusterState
from ..stacks._checks.kubernetes.context import CheckContext
from ..stacks._checks.kubernetes.drift import drift_lines, find_drift, last_applied
from ..stacks._checks.kubernetes.operators import missing_operators
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ._endpoint_faults import endpoint_faults


@dataclass(frozen=True)
class Status:
    fields: dict[str, Any]
    faults: list[Fault]

    @property
    def is_well(self) -> bool:
        return (
            self.fields["state"] not in ("failing", "not deployed")
            and self.fields["serving"] is not False
        )

    def as_json(self) -> dict[str, Any]:
        faults = [
            {"kind": f.kind, "pod": f.pod, "reason": f.reason, "log": f.log, "next": f.next_step}
            for f in self.faults
        ]
        return {**self.fields, "faults": faults}


def read_status(whole: KubernetesPlan, client: Client, canary: bool = False) -> Status:
    """Of the stable engine, or with `canary` of that one."""
    plan = whole.on_track(canary)
    name, namespace = plan.name, plan.namespace
    others = [track.workload.name for track in whole.tracks if track is not plan]
    pods = [
        pod
        for pod in client.each(POD, namespace, {labels.NAME: name})
        if labels.ENGINE in labels_of(pod) and not is_finished(pod)
    ]
    planned = plan.workload.rollout(plan.engine.load_timeout_seconds)
    engine = client.get(planned.engine_kind, planned.engine_name, namespace)
    is_applied = engine is not None and _is_applied(engine, plan.workload)
    # A file that has been edited since the last update says nothing about what should be running.
    rollout = (
        planned
        if is_applied
        else _as_running(planned, [p for p in pods if engine_of(p) not in others])
    )
    survey = Surveyor(client, rollout, afresh=False).look() if rollout else None
    faults = list(survey.faults) if survey else []
    jobs = {}
    for job in client.each(JOB, namespace, {labels.NAME: name}):
        # A pre-pull is only a head start, and its failure is nobody's.
        if labels_of(job["spec"]["template"]).get(labels.ROLE) != PRE_PULL:
            jobs[name_of(job)], found = job_state(client, job)
            faults += found
    service = client.get(SERVICE, plan.endpoint.name, namespace)
    paused = plan.stack.settings.paused
    cluster = ClusterState(CheckContext(whole), Facts(client), {})
    drift, is_deployed = find_drift(cluster), _has_answered(cluster, jobs)
    broken = endpoint_faults(whole, client, drift) if is_deployed else []
    faults += broken
    faults += _operator_faults(cluster) if engine or is_deployed else []
    can_answer = not broken and _has_every_role(plan, pods, service)
    busy = bool(pods or engine) or any(state != "done" for state in jobs.values())
    # The slower signs take a history to judge, so they are listed and decide nothing.
    if any(fault.patience <= CONTROLLER_ROUND for fault in faults):
        state = "failing"
    elif survey and survey.done:
        state = "ready"
    elif busy:
        state = "changing"
    else:
        state = "paused" if paused and service else "not deployed"
    fields = {
        "name": name,
        "namespace": namespace,
        "state": state,
        "matchesFile": not drift and (state == "paused" if paused else is_applied),
        "serving": can_answer if is_deployed and not paused else None,
        "drift": list(drift_lines(drift)),
        "endpoint": _endpoint(whole, client) if service else None,
        "auth": plan.endpoint.auth,
        "internalEndpoint": plan.endpoint.internal_url if service else None,
        "portForward": _port_forward(plan, client, service) if service else None,
        "engine": rollout.engine_name if rollout else None,
        "generation": engine["metadata"]["generation"] if engine else None,
        "gpus": gpus_held(pods),
        "roles": _roles(survey) if survey else [],
        "oldPods": [_pod(pod) for pod in survey.old] if survey else [],
        "canary": _canary(whole, pods),
        "jobs": jobs,
    }
    return Status(fields, faults)


def _operator_faults(cluster: ClusterState) -> list[Fault]:
    """Pods outlive their operator, but nothing changes, mends or deletes them any more."""
    plan = cluster.context.plan
    try:
        is_skipped = "operators" in plan.stack.settings.checks.skip
        missing = [] if is_skipped else missing_operators(cluster)
    except ClusterError as error:
        if error.status != 403:
            raise
        return []
    return [
        Fault(
            "operator-missing",
            f"operators.{name}",
            "the cluster does not run this operator",
            "run `pulumi up --refresh`, which installs it again."
            if name in plan.installs
            else f"have its owner install it again, or remove `operators.{name}.install: false` "
            "and run `pulumi up`.",
        )
        for name in missing
    ]


def _has_answered(cluster: ClusterState, jobs: dict[str, str]) -> bool:
    # An older release left no note of what it applied, only its smoke test.
    passed = any("-smoke-" in job and state == "done" for job, state in jobs.items())
    return passed or last_applied(cluster) is not None


def _has_every_role(
    plan: KubernetesPlan, pods: list[KubeObject], service: KubeObject | None
) -> bool:
    """Whether the engine that the Service selects has a Ready pod of each role that it has."""
    selector = dig(service, "spec", "selector", default={})
    engine = selector.get(labels.ENGINE)
    own = [pod for pod in pods if labels_of(pod)[labels.ENGINE] == engine]
    roles = {labels_of(pod)[labels.ROLE] for pod in own}
    if engine == name_of(plan.workload.engine):
        roles |= {group.role for group in plan.workload.groups}
    ready = [pod for pod in own if is_ready(pod)]
    has_entry = any(has_labels(pod, selector) for pod in ready)
    return has_entry and roles <= {labels_of(pod)[labels.ROLE] for pod in ready}


def _is_applied(live: KubeObject, workload: Workload) -> bool:
    """The revisions cover everything but the counts."""
    revisions = [
        set(values_under(item["spec"], labels.REVISION)) for item in (live, workload.engine)
    ]
    return revisions[0] == revisions[1] and all(
        workload.is_elastic(group.role) or replicas_in(live["spec"], group.role) == group.replicas
        for group in workload.groups
    )


def _canary(plan: KubernetesPlan, pods: list[KubeObject]) -> dict[str, Any] | None:
    if not (plan.canary and plan.endpoint.canary):
        return None
    workload = plan.canary.workload
    return {
        "engine": workload.name,
        "weight": plan.endpoint.canary.weight,
        "ready": sum(is_ready(pod) for pod in pods if engine_of(pod) == workload.name),
        "wanted": sum(group.pods for group in workload.groups),
    }


def _as_running(planned: Rollout, pods: list[KubeObject]) -> Rollout | None:
    """The newest pods, taken for what was asked."""
    alive = [pod for pod in pods if not is_deleting(pod)]
    found = [labels_of(p) for p in sorted(alive, key=lambda p: p["metadata"]["creationTimestamp"])]
    if not found:
        return None
    engine = found[-1][labels.ENGINE]
    pairs = [(f[labels.ROLE], f[labels.REVISION]) for f in found if f[labels.ENGINE] == engine]
    newest = sorted(dict(pairs).items())
    roles = tuple(RolePods(*pair, pairs.count(pair)) for pair in newest)
    return replace(planned, engine_name=engine, roles=roles)


def _endpoint(plan: KubernetesPlan, client: Client) -> str:
    """As the `endpoint` output has it. Until a load balancer has an address, the inner one."""
    args = plan.endpoint
    if args.url or not args.expose:
        return args.url or args.cluster_url
    way_in = next(iter(exposure_objects(args).values()))
    live = client.get(Kind.of(way_in), name_of(way_in), args.namespace)
    if live is None or not dig(live, "status", "loadBalancer", "ingress"):
        return args.cluster_url
    return args.expose.url_of(balancer_address(live["status"]))


def _port_forward(plan: KubernetesPlan, client: Client, service: KubeObject) -> str:
    """To the proxy where there is one, since the engine behind it may be closed."""
    service = client.get(SERVICE, plan.endpoint.proxy_name, plan.namespace) or service
    port = service["spec"]["ports"][0]["port"]
    file = (
        plan.stack.kubeconfig
        if plan.stack.kubeconfig and not is_kubeconfig_text(plan.stack.kubeconfig)
        else None
    )
    words = [
        "kubectl",
        *(["--kubeconfig", file] if file else []),
        *(["--context", client.context] if client.context else []),
        *["-n", plan.namespace, "port-forward", f"service/{name_of(service)}"],
        f"{port}:{port}",
    ]
    return shlex.join(words)


def _roles(survey: Survey) -> list[dict[str, Any]]:
    return [
        {
            "role": role.role,
            "revision": role.revision,
            "ready": sum(map(is_ready, pods)),
            "wanted": max(role.count, len(pods)) if role.elastic else role.count,
            "gpus": gpus_held(pods),
            "restarts": sum(map(_restarts, pods)),
            "pods": [_pod(pod) for pod in pods],
        }
        for role, pods in survey.current.items()
    ]


def _restarts(pod: KubeObject) -> int:
    return sum(status["restartCount"] for status in container_statuses(pod))


def _pod(pod: KubeObject) -> dict[str, Any]:
    return {
        "name": name_of(pod),
        "node": pod["spec"].get("nodeName"),
        "phase": phase_of(pod),
        "restarts": _restarts(pod),
    }
