from typing import Any

from ...kube._objects import KubeObject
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


def optional_objects(args: EndpointArgs) -> dict[str, KubeObject]:
    """The NetworkPolicies and what `monitoring` adds, by role."""
    policy, monitoring = args.active_policy, args.active_monitoring
    return {
        **(policy_objects(args, policy) if policy else {}),
        **(monitoring_objects(args, monitoring) if monitoring else {}),
    }


def endpoint_objects(args: EndpointArgs) -> list[KubeObject]:
    return [
        service_object(args),
        *([engine_service(args.canary_name, args, args.canary)] if args.canary else []),
        *optional_objects(args).values(),
        *([keys_object(args)] if args.has_api_keys else []),
        *([*proxy_support(args).values(), proxy_deployment(args)] if args.has_proxy else []),
        *exposure_objects(args).values(),
    ]
