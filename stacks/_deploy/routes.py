"""Points the proxy's Services at engines, and sets their shares."""

from ...components._base.names import digest
from ...components._endpoint.args import PORT
from ...components._endpoint.proxy import proxy_selector
from ...components._endpoint.shares import share_files
from ...kube._client import CONFIG_MAP, POD, SERVICE, ignoring
from ...kube._drift import ROUTES_MANAGER
from ...kube._engines import engine_selector, selected_by
from ...kube._objects import KubeObject, dig, name_of
from .._change.deployed import Deployed
from .._change.model import Routes

_NO_ENGINE = "none"
_REFRESH_ANNOTATION = "kimi-serving/shares"


def set_routes(deployed: Deployed, routes: Routes) -> list[str]:
    """Returns the objects that it did not find."""
    client, args = deployed.facts.client, deployed.plan.endpoint
    engines = {args.next_name: routes.next, args.stable_name: routes.stable}
    engines |= {args.name: routes.stable} if args.is_guarded else {}
    ports = {engine: _port(deployed, engine) for engine in {*engines.values(), routes.canary}}
    missing = []
    for name, engine in {**engines, args.canary_name: routes.canary}.items():
        if service := client.get(SERVICE, name, args.namespace):
            port = {"name": "http", "port": PORT, "protocol": "TCP", "targetPort": ports[engine]}
            spec = {"selector": engine_selector(engine or _NO_ENGINE), "ports": [port]}
            client.apply({**_same(service), "spec": spec}, ROUTES_MANAGER)
        elif name != args.canary_name or args.canary:
            missing.append(f"Service {name}")
    shares = client.get(CONFIG_MAP, args.shares_name, args.namespace)
    if shares is None:
        return [*missing, f"ConfigMap {args.shares_name}"]
    files = share_files(routes.next_percent, routes.canary is not None)
    if files != shares.get("data", {}):
        stale = dict.fromkeys(shares.get("data", {}))
        client.patch(CONFIG_MAP, args.shares_name, args.namespace, {"data": stale | files})
        _refresh_proxy(deployed, digest(files))
    return missing


def _same(item: KubeObject) -> KubeObject:
    fields = {key: item["metadata"][key] for key in ("name", "namespace", "uid")}
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": fields}


def _port(deployed: Deployed, engine: str | None) -> int:
    """An old engine's is known from a Service that leads to it."""
    plan, args = deployed.plan, deployed.plan.endpoint
    for track in plan.tracks:
        if track.workload.name == engine:
            return track.workload.port
    for name in (args.stable_name, args.next_name, args.name, args.canary_name, f"{engine}-direct"):
        service = deployed.facts.get(SERVICE, name, args.namespace) if engine else None
        if engine and selected_by(service) == engine:
            return dig(service, "spec", "ports", 0, "targetPort")
    return PORT


def _refresh_proxy(deployed: Deployed, version: str) -> None:
    """The kubelet refreshes a pod's volumes when the pod changes, or else once a minute."""
    client, args = deployed.facts.client, deployed.plan.endpoint
    change = {"metadata": {"annotations": {_REFRESH_ANNOTATION: version}}}
    for pod in client.each(POD, args.namespace, proxy_selector(args)):
        with ignoring(403, 404):
            client.patch(POD, name_of(pod), args.namespace, change)
