from typing import Any

from ...kube._objects import KubeObject
from .._engine.guard import KEY_ENTRIES
from .._names import HIDDEN, metadata, secret
from .args import PORT, CanaryRoute, EndpointArgs
from .exposure import exposure_objects
from .monitoring.objects import monitoring_objects
from .policy import policy_objects
from .proxy import proxy_deployment, proxy_support


def service_object(args: EndpointArgs) -> KubeObject:
    return engine_service(args.name, args, args)


def engine_service(name: str, args: EndpointArgs, to: EndpointArgs | CanaryRoute) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata(name, args.namespace, args.name),
        "spec": {
            "selector": to.selector,
            "ports": [{"name": "http", "port": PORT, "targetPort": to.target_port}],
        },
    }


def keys_object(args: EndpointArgs, keys: Any = HIDDEN) -> KubeObject:
    assert args.key_secret
    name, entry = args.key_secret
    return secret(name, args.namespace, args.name, {entry: keys})


def engine_key_object(args: EndpointArgs, entries: dict[str, str] | None = None) -> KubeObject:
    assert args.engine_key_secret
    data = entries or dict.fromkeys(KEY_ENTRIES, HIDDEN)
    return secret(args.engine_key_secret, args.namespace, args.name, data)


def monitors(args: EndpointArgs) -> dict[str, KubeObject]:
    """What `monitoring` adds, by role."""
    return monitoring_objects(args, args.active_monitoring) if args.active_monitoring else {}


def endpoint_objects(args: EndpointArgs) -> list[KubeObject]:
    return [
        service_object(args),
        *([engine_service(args.canary_name, args, args.canary)] if args.canary else []),
        *policy_objects(args).values(),
        *monitors(args).values(),
        *([engine_key_object(args)] if args.engine_key_secret else []),
        *([keys_object(args)] if args.has_api_keys else []),
        *([*proxy_support(args).values(), proxy_deployment(args)] if args.has_proxy else []),
        *exposure_objects(args).values(),
    ]
