"""Composing the components of a Kubernetes stack.

operators ───────────┐
cache ──> download ──┴─> engine ──> watch ──> endpoint ──> smoke
"""

from collections.abc import Sequence
from typing import Any

import pulumi
from pydantic.alias_generators import to_camel

from ...components._cluster import Cluster
from ...components._engine.platform import Wiring
from ...components._operator.resource import Operator
from ...components._resources import Component, Ready, all_ready
from .._plan import Outputs
from .._recipe import NOT_FIT_TO_SERVE
from .._secrets import Secret
from .plan import KubernetesPlan
from .record import record_object


class _Record(Component):
    def __init__(
        self,
        name: str,
        plan: KubernetesPlan,
        cluster: Cluster,
        after: Sequence[Ready],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("Record", name, cluster, after, opts)
        self.ready = all_ready(self._add("map", record_object(plan)))
        self.register_outputs({})


def deploy_kubernetes(
    plan: KubernetesPlan,
    name: str,
    parent: pulumi.Resource,
    previous: Outputs,
    cluster: Cluster | None,
) -> Outputs:
    settings = plan.stack.settings
    cluster = cluster or Cluster(plan.kubeconfig, settings.cluster.context, f"{name}-cluster")
    opts = pulumi.ResourceOptions(parent=parent)
    cache, download = plan.weights.deploy(name, plan.workload, cluster, opts)
    record = _Record(f"{name}-record", plan, cluster, [cache.namespace_ready], opts)
    operators = [
        Operator(f"{name}-{key}", args, cluster, [record.ready], opts)
        for key, args in plan.installs.items()
    ]
    served_model: Any = plan.recipe.served_model
    if settings.paused:
        endpoint = plan.endpoint.deploy(name, cluster, [record.ready], opts)
        served_model = served_model or previous.get("servedModel", "")
    else:
        after = [record.ready, download.ready, *(operator.ready for operator in operators)]
        secrets = {
            to_camel(key): value.value
            for key, value in settings
            if isinstance(value, Secret) and to_camel(key) in plan.platform.config_keys
        }
        wiring = Wiring(cluster, opts, after, cache.namespace_ready, secrets)
        engine = plan.platform.deploy(f"{name}-engine", plan.engine, wiring)
        # After the watch, so that traffic moves to a new engine only once it is ready.
        endpoint = plan.endpoint.deploy(name, cluster, [record.ready], opts, [engine.ready])
        smoke = plan.smoke.deploy(name, cluster, engine, [endpoint.ready], opts)
        served_model = served_model or smoke.model
    return {
        "endpoint": endpoint.url,
        "servedModel": served_model,
        "auth": plan.endpoint.args.auth,
        "target": plan.recipe.target.keys,
        "gpus": 0 if settings.paused else plan.gpus,
        "weights": download.commits,
        "internalEndpoint": plan.endpoint.args.internal_url,
        "namespace": plan.basis.namespace,
        "service": plan.endpoint.args.name,
        "cacheClaim": plan.weights.cache.claim,
        **({"warning": NOT_FIT_TO_SERVE} if plan.recipe.speculation == "synthetic" else {}),
    }
