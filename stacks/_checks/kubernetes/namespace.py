"""What the namespace allows: its Pod Security level and its quotas."""

from collections import Counter
from collections.abc import Iterator

from ....components._base.check import check
from ....inputs._problems import Problem, listed
from ....kube._client import CLAIM, NAMESPACE, Kind
from ....kube._objects import KubeObject, containers_of, dig, labels_of, name_of
from ....kube._pod_security import ENFORCE_LABEL, LEVELS, needed_level
from ....kube._room import QUOTA, charge, left_of
from ....kube._scheduling import ONE, amount_text, amounts
from .cluster_state import ClusterState

_LIMIT_RANGE = Kind("v1", "LimitRange")
# A quota on one of these turns away every pod that does not state it.
_MUST_BE_STATED = {
    f"{prefix}{name}": (prefix.rstrip(".") or "requests", name)
    for prefix in ("", "requests.", "limits.")
    for name in ("cpu", "memory")
}


@check("pod-security", "cluster")
def pod_security(cluster: ClusterState) -> Iterator[Problem]:
    """A namespace whose Pod Security level forbids the pods."""
    context = cluster.context
    namespace = cluster.facts.get(NAMESPACE, context.namespace)
    enforced = labels_of(namespace or {}).get(ENFORCE_LABEL)
    if enforced not in LEVELS or not context.running_pods:
        return
    needs = {pod.role: needed_level(pod.spec) for pod in context.running_pods}
    level = max((level for level, _ in needs.values()), key=LEVELS.index)
    if LEVELS.index(level) > LEVELS.index(enforced):
        roles = {role: reasons for role, (needed, reasons) in needs.items() if needed == level}
        reasons = dict.fromkeys(reason for found in roles.values() for reason in found)
        yield Problem(
            "namespace",
            f"{context.namespace} enforces the Pod Security level {enforced}, and the "
            f"{listed(roles)} pods need {level} ({listed(reasons)}). Use another namespace, or "
            f"run: kubectl label --overwrite namespace {context.namespace} {ENFORCE_LABEL}={level}",
        )


@check("quota", "cluster")
def quota(cluster: ClusterState) -> Iterator[Problem]:
    """A ResourceQuota that the pods or claims would exceed. Scoped quotas are not read."""
    context = cluster.context
    quotas = cluster.facts.all(QUOTA, context.namespace)
    if not quotas:
        return
    needed, returned, starting = _usage(cluster)
    for item in quotas:
        hard = left_of(item, returned)
        for name, left in hard.items():
            if needed[name] > left:
                yield Problem(
                    "namespace",
                    f"the quota {name_of(item)} leaves {amount_text(name, left)} of {name}, and "
                    f"the stack needs {amount_text(name, needed[name])}. Raise the quota, or ask "
                    "for less.",
                )
        unstated = [
            name
            for name in hard
            if name in _MUST_BE_STATED and not all(_states(spec, name) for spec in starting)
        ]
        if unstated and not cluster.facts.all(_LIMIT_RANGE, context.namespace):
            yield Problem(
                "namespace",
                f"the quota {name_of(item)} admits only pods whose containers all state "
                f"{listed(unstated)}, and some here do not. Add a LimitRange with defaults.",
            )


def _states(spec: KubeObject, name: str) -> bool:
    part, resource = _MUST_BE_STATED[name]
    return "resources" in spec or all(
        dig(container, "resources", part, resource)
        or dig(container, "resources", "limits", resource)
        for container in containers_of(spec)
    )


def _usage(cluster: ClusterState) -> tuple[Counter[str], Counter[str], list[KubeObject]]:
    """What the update takes of a quota, what it gives back, and the pods that it starts."""
    context = cluster.context
    needed: Counter[str] = Counter()
    returned: Counter[str] = Counter()
    starting = []
    kept = {pod["metadata"]["uid"] for pod in cluster.pods_kept_for_blue_green()}
    for group in context.running_groups:
        current = [pod for pod in cluster.engine_pods(group.role) if cluster.is_current(pod, group)]
        kept |= {pod["metadata"]["uid"] for pod in current[: group.pods]}
        if (count := group.pods - len(current)) > 0:
            starting.append(group.spec)
            needed.update({name: count * amount for name, amount in charge(group.spec).items()})
    for pod in cluster.deployed.own_pods():
        if pod["metadata"]["uid"] not in kept and pod["metadata"]["namespace"] == context.namespace:
            returned.update(charge(pod["spec"]))
    for claim in context.of_kind(CLAIM.kind):
        if not cluster.get(CLAIM, name_of(claim)):
            size = amounts(claim["spec"]["resources"]["requests"])["storage"]
            of_class = f"{claim['spec'].get('storageClassName')}.storageclass.storage.k8s.io/"
            for prefix in ("", of_class):
                needed[f"{prefix}requests.storage"] += size
                needed[f"{prefix}persistentvolumeclaims"] += ONE
    return needed, returned, starting
