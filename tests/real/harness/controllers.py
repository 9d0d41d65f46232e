"""What a user's cluster has already: KEDA, Traefik and a NetworkPolicy enforcer."""

import contextlib
import json

import yaml

from kimi_serving.kube._objects import values_under
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE
from tests.real.harness import tools
from tests.real.harness.layout import FOLDER, MAIN_NODE, TRAEFIK_ADDRESS

TRAEFIK_CLASS = "traefik"
_NAMESPACE = "kube-system"
_APPLY = ("apply", "--server-side")
_AVAILABLE = ("--for=condition=Available", "--timeout=600s")
_METRICS_API = "apiservices/v1beta1.external.metrics.k8s.io"
_TRAEFIK = [
    "/traefik",
    "--global.checknewversion=false",
    "--entrypoints.http.address=:80",
    "--entrypoints.https.address=:443",
    "--entrypoints.https.http.tls=true",
    f"--providers.kubernetesingress.ingressendpoint.ip={TRAEFIK_ADDRESS}",
    f"--providers.kubernetesgateway.statusaddress.ip={TRAEFIK_ADDRESS}",
]
_ENFORCER = ["/netpol", f"--hostname-override={MAIN_NODE.name}", "--disable-nri"]


def kubectl(*arguments, **options):
    program = CONTROL_PLANE.program("kubectl")
    own = (f"--kubeconfig={FOLDER.kubeconfig}", f"--cache-dir={FOLDER.root / 'kubectl'}")
    return tools.run(program, *own, *arguments, **options)


def install_controllers():
    """Traefik and the enforcer, which every test has."""
    kubectl(*_APPLY, "--filename", tools.GATEWAY_API.prefix() / "config" / "crd" / "standard")
    kubectl("wait", "crd", "--all", "--for=condition=Established")
    items = {"apiVersion": "v1", "kind": "List", "items": _objects()}
    kubectl(*_APPLY, "--filename=-", input=json.dumps(items))


def await_controllers(namespace=_NAMESPACE):
    kubectl("wait", "deployments", "--all", f"--namespace={namespace}", *_AVAILABLE)


@contextlib.contextmanager
def keda():
    items = list(yaml.safe_load_all(kubectl("kustomize", tools.KEDA.prefix() / "config/minimal")))
    for containers in values_under([i for i in items if i["kind"] == "Deployment"], "containers"):
        # A busy emulated node answers too late, and each restart makes it busier.
        del containers[0]["livenessProbe"]
    kubectl(*_APPLY, "--filename=-", input=yaml.safe_dump_all(items))
    await_controllers("keda")
    kubectl("wait", _METRICS_API, *_AVAILABLE)
    try:
        yield
    finally:
        kubectl("delete", _METRICS_API)
        stop_workloads("keda")


def uninstall_lws():
    """Helm's history and the holder go too, or no other stack could install the release."""
    kubectl("delete", "leaderworkersets", "--all", "--all-namespaces", "--wait=false")
    kubectl("delete", "deployments,secrets,configmaps", "--all", "--namespace=lws-system")


def stop_workloads(namespace):
    """An emulated node has no time for the pods of a test that has ended."""
    kubectl("delete", "deployments,jobs", "--all", f"--namespace={namespace}", "--wait=false")


def _object(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": _NAMESPACE}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _deployment(name, container, **pod):
    spec = {"serviceAccountName": "controllers", "containers": [{"name": name, **container}], **pod}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    selector = {"matchLabels": {"app": name}}
    return _object("apps/v1", "Deployment", name, spec={"selector": selector, "template": template})


def _objects():
    rbac = "rbac.authorization.k8s.io"
    enforcer = {
        "image": "registry.k8s.io/networking/kube-network-policies",
        "command": _ENFORCER,
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
    }
    ports = [{"name": "http", "port": 80}, {"name": "https", "port": 443}]
    service = {"clusterIP": TRAEFIK_ADDRESS, "selector": {"app": "traefik"}, "ports": ports}
    ingress = {"controller": "traefik.io/ingress-controller"}
    gateway = {"controllerName": "traefik.io/gateway-controller"}
    return [
        _object("v1", "ServiceAccount", "controllers"),
        _object(
            f"{rbac}/v1",
            "ClusterRoleBinding",
            "controllers",
            roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": "controllers", "namespace": _NAMESPACE}],
        ),
        _deployment("network-policies", enforcer, hostNetwork=True),
        _deployment("traefik", {"image": "traefik", "command": _TRAEFIK}),
        _object("v1", "Service", "traefik", spec=service),
        _object("networking.k8s.io/v1", "IngressClass", TRAEFIK_CLASS, spec=ingress),
        _object("gateway.networking.k8s.io/v1", "GatewayClass", TRAEFIK_CLASS, spec=gateway),
    ]
