"""Whether what the stack names, and does not create, is there."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...kube._client import CLAIM, CONFIG_MAP, SECRET, Kind
from ...kube._objects import KubeObject, containers_of, dig
from ...kube._scheduling import HOSTNAME, pinned_hosts
from ...recipes._problems import Problem, suggest
from .live import Live
from .subject import Subject, listed, values_under, warning

PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass")
_ACCOUNT = Kind("v1", "ServiceAccount")
_RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass")
_QUEUE = Kind("scheduling.run.ai/v2", "Queue")
_INGRESS_CLASS = Kind("networking.k8s.io/v1", "IngressClass")
_GATEWAY_CLASS = Kind("gateway.networking.k8s.io/v1", "GatewayClass")
_CLUSTER_WIDE = (PRIORITY_CLASS, _RUNTIME_CLASS, _QUEUE, _INGRESS_CLASS, _GATEWAY_CLASS)
_QUEUE_ANNOTATION = "nvidia.com/kai-scheduler-queue"
# Installing Dynamo's chart with KAI creates these.
_BUNDLED_QUEUES = ("dynamo", "dynamo-default")


@dataclass(frozen=True)
class _Reference:
    section: str
    kind: Kind
    name: str
    keys: tuple[str, ...] = ()
    may_come_later: bool = False
    """Nothing waits for it, or a controller such as cert-manager makes it afterwards."""


def secrets(live: Live) -> Iterator[Problem]:
    """Apart from the others, since reading Secrets is a right that many will not give."""
    return _missing(live, [item for item in _references(live.subject) if item.kind == SECRET])


def named_objects(live: Live) -> Iterator[Problem]:
    return _missing(live, [item for item in _references(live.subject) if item.kind != SECRET])


def _missing(live: Live, references: list[_Reference]) -> Iterator[Problem]:
    subject = live.subject
    for item in references:
        if not item.name or subject.created(item.kind.kind, item.name):
            continue
        namespace = None if item.kind in _CLUSTER_WIDE else subject.namespace
        found = live.facts.get(item.kind, item.name, namespace)
        key, what = subject.key_of(item.name, item.section), f"{item.kind.kind} {item.name}"
        if not found:
            where = f"the namespace {namespace}" if namespace else "the cluster"
            message = f"there is no {what} in {where}. Create it, or name another."
            yield warning(key, message) if item.may_come_later else Problem(key, message)
            continue
        has = [*found.get("data", {}), *found.get("binaryData", {})]
        if absent := [name for name in item.keys if name not in has]:
            yield Problem(
                key, f"the {what} has no key {listed(absent)}. Its keys: {listed(has)}. Add it."
            )


def _references(subject: Subject) -> Iterator[_Reference]:
    for pod in subject.running_pods:
        yield from _pod_references(pod.key, pod.spec)
    for queue in values_under(subject.documents, _QUEUE_ANNOTATION):
        installing = "dynamo" in subject.plan.installs
        if not (installing and queue in _BUNDLED_QUEUES):
            yield _Reference("dynamo.queue", _QUEUE, queue, may_come_later=installing)
    for item in [*subject.of_kind("Ingress"), *subject.of_kind("Gateway")]:
        certificates = [ref for refs in values_under(item, "certificateRefs") for ref in refs]
        for name in [*values_under(item, "secretName"), *(ref["name"] for ref in certificates)]:
            yield _Reference("expose", SECRET, name, ("tls.crt", "tls.key"), may_come_later=True)
        for field, kind in (
            ("ingressClassName", _INGRESS_CLASS),
            ("gatewayClassName", _GATEWAY_CLASS),
        ):
            yield _Reference("expose", kind, item["spec"].get(field), may_come_later=True)


def _pod_references(section: str, spec: KubeObject) -> Iterator[_Reference]:
    places = [spec.get("volumes", []), containers_of(spec)]
    for kind, fields in (
        (SECRET, ("secret", "secretKeyRef", "secretRef")),
        (CONFIG_MAP, ("configMap", "configMapKeyRef", "configMapRef")),
        (CLAIM, ("persistentVolumeClaim",)),
    ):
        for source in (source for field in fields for source in values_under(places, field)):
            if isinstance(source, dict) and not source.get("optional"):
                name = source.get("name") or source.get("secretName") or source.get("claimName")
                yield _Reference(section, kind, name or "", tuple(values_under(source, "key")))
    for source in spec.get("imagePullSecrets", []):
        yield _Reference(section, SECRET, source.get("name"))
    if spec.get("serviceAccountName") != "default":
        yield _Reference(section, _ACCOUNT, spec.get("serviceAccountName", ""))
    yield _Reference(section, PRIORITY_CLASS, spec.get("priorityClassName", ""))
    yield _Reference(section, _RUNTIME_CLASS, spec.get("runtimeClassName", ""))


def named_nodes(live: Live) -> Iterator[Problem]:
    subject = live.subject
    for pod in subject.running_pods:
        for host in sorted(pinned_hosts(pod.spec) or ()):
            hosts = [dig(node.labels, HOSTNAME, default=node.name) for node in live.facts.nodes()]
            if host not in hosts:
                advice = suggest(host, hosts[:2000]) if hosts else ""
                yield Problem(
                    subject.key_of(host, pod.key),
                    f"no node has the host name {host}. "
                    + (advice if 0 < len(advice) < 300 else "See `kubectl get nodes`."),
                )
