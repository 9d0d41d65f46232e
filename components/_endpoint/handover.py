"""Closing an engine that is serving. The proxy must be able to call it before no one else can."""

from ...kube._client import DEPLOYMENT, SERVICE, Client
from ...kube._objects import KubeObject
from .args import EndpointArgs
from .proxy import sends_engine_key


def proxy_services(args: EndpointArgs) -> list[str]:
    return [args.name, *([args.canary_name] if args.canary else [])]


def needs_proxy_first(args: EndpointArgs, running: KubeObject | None) -> bool:
    """`running` is the proxy's Deployment, as the cluster has it now."""
    if not (args.has_proxy and args.active_policy):
        return False
    return running is None or bool(args.engine_key_secret and not sends_engine_key(running))


def services_to_close(client: Client, args: EndpointArgs) -> list[str]:
    """The uids of the engine's Services, if this update closes an engine that they lead to."""
    if not (args.has_proxy and args.active_policy):
        return []
    if not needs_proxy_first(args, client.get(DEPLOYMENT, args.proxy_name, args.namespace)):
        return []
    services = [client.get(SERVICE, name, args.namespace) for name in proxy_services(args)]
    uids = [service["metadata"]["uid"] for service in services if service]
    return uids if len(uids) == len(services) else []
