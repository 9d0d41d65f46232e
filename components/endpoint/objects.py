from ...kube.objects import KubeObject
from ..names import metadata
from .args import PORT, EndpointArgs


def service_object(args: EndpointArgs) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata(args.name, args.namespace, args.name),
        "spec": {
            "selector": args.selector,
            "ports": [{"name": "http", "port": PORT, "targetPort": args.target_port}],
        },
    }


def endpoint_objects(args: EndpointArgs) -> list[KubeObject]:
    return [service_object(args)]
