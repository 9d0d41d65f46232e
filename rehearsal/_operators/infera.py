"""AMD's operator, with three of its quirks.

`ready` counts old pods, so it goes stale on update. A child that the API server rejects leaves
the status as it was. A service that is dropped from the spec keeps running.
"""

from ...kube._client import DEPLOYMENT, Kind
from ...kube._objects import KubeObject, dig, name_of
from .base import StandIn, deployment, service

_NO_SURGE = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


class InferaOperator(StandIn):
    name = "infera"
    kind = Kind("infera.amd.com/v1alpha1", "InferaDeployment")

    def reconcile_one(self, item: KubeObject) -> None:
        ready = {
            name_of(child): dig(child, "status", "readyReplicas", default=0)
            for child in self.children(item, DEPLOYMENT)
        }
        services = {}
        for key, entry in item["spec"]["services"].items():
            name, replicas = f"{name_of(item)}-{key}", entry.get("replicas", 1)
            selector = {
                "app.kubernetes.io/managed-by": "infera-operator",
                "infera.amd.com/deployment": name_of(item),
                "infera.amd.com/service": key,
            }
            is_server = entry["componentType"] == "server"
            template = {
                "metadata": {"labels": entry.get("podLabels", {})},
                "spec": entry["extraPodSpec"],
            }
            strategy = {} if is_server else _NO_SURGE
            self.apply(item, deployment(name, selector, replicas, template, strategy))
            if is_server:
                self.apply(item, service(name, selector, 8000))
            services[key] = {
                "kind": "Deployment",
                "replicas": replicas,
                "readyReplicas": ready.get(name, 0),
            }
        all_ready = all(entry["readyReplicas"] >= entry["replicas"] for entry in services.values())
        status = {
            "state": "ready" if all_ready else "pending",
            "observedGeneration": item["metadata"]["generation"],
            "services": services,
        }
        self.set_status(item, status)
