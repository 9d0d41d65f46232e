"""Composing the components of a Kubernetes stack.

operators ───────────┐
cache ──> download ──┴─> engine ──> watch ──> endpoint ──> smoke
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pulumi
from pydantic.alias_generators import to_camel

from ...components._cache.resource import ModelCache
from ...components._cluster import Cluster
from ...components._endpoint.resource import Endpoint
from ...components._engine.platform import DeployContext
from ...components._operator.resource import Operator
from ...components._pre_pull.resource import ImagePrePull
from ...components._resources import Component, Ready, all_ready
from ...components._smoke.resource import SmokeTest
from ...components._weights.resource import WeightDownload
from ...kube._heartbeat import beat
from ...kube._objects import KubeObject
from .._checks.kubernetes.ownership import CLUSTER_ID
from .._checks.runner import Review
from .._config.secrets import Secret
from .._plan.base import Outputs
from .._plan.kubernetes.applied import applied_object
from .._plan.kubernetes.plan import KubernetesPlan
from .._plan.kubernetes.record import record_object
from .._plan.recipe import NOT_FIT_TO_SERVE
from .drift import after_undoing, all_present


class _Record(Component):
    def __init__(
        self,
        name: str,
        item: KubeObject,
        cluster: Cluster,
        after: Sequence[Ready],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("Record", name, cluster, after, opts)
        self.ready = all_ready(self._add("map", item))
        self.register_outputs({})


def deploy_kubernetes(
    plan: KubernetesPlan,
    name: str,
    parent: pulumi.Resource,
    previous: Outputs,
    cluster: Cluster,
    found: Review,
) -> Outputs:
    settings = plan.stack.settings
    if not pulumi.runtime.is_dry_run():
        beat(cluster.client, plan.namespace, plan.name)
    opts = pulumi.ResourceOptions(parent=parent)
    cache, download = _weights(plan, name, cluster, opts)
    # A new name replaces all that serves, so then nothing is touched until the weights are there.
    first = download.ready if _is_renamed(plan, previous) else cache.namespace_ready
    own = replace(plan.record, cluster_id=found.outputs.get(CLUSTER_ID) or _cluster_id(plan))
    record = _Record(f"{name}-record", record_object(own), cluster, [first], opts)
    operators = [
        Operator(f"{name}-{key}", args, cluster, [record.ready], opts)
        for key, args in plan.installs.items()
    ]
    keys = settings.api_keys.value if settings.api_keys else None
    make_endpoint = functools.partial(
        Endpoint, f"{name}-endpoint", plan.endpoint, cluster, [record.ready], opts, api_keys=keys
    )
    served_model: Any = plan.recipe.served_model
    if settings.paused:
        endpoint = make_endpoint()
        done = all_present(plan, cluster, found.drift, endpoint, endpoint.ready)
        served_model = served_model or previous.get("servedModel", "")
    else:
        after = [record.ready, download.ready, *(operator.ready for operator in operators)]
        secrets = {
            to_camel(key): value.value
            for key, value in settings
            if isinstance(value, Secret) and to_camel(key) in plan.platform.config_keys
        }
        context = DeployContext(cluster, opts, after, first, secrets)
        engine = plan.platform.deploy(f"{name}-engine", plan.engine, context)
        # After the watch, so that traffic moves to a new engine only once it is ready.
        endpoint = make_endpoint(engine_ready=[after_undoing(plan, cluster, engine, found.drift)])
        present = all_present(plan, cluster, found.drift, endpoint, endpoint.ready)
        smoke = SmokeTest(f"{name}-smoke", plan.smoke, cluster, engine, after=[present], opts=opts)
        served_model = served_model or smoke.model
        done = smoke.ready
    _Record(f"{name}-applied", applied_object(plan), cluster, [done], opts)
    return {
        "endpoint": endpoint.url,
        "servedModel": served_model,
        "auth": plan.endpoint.auth,
        "target": plan.recipe.target.keys,
        "gpus": 0 if settings.paused else plan.gpus,
        "weights": download.commits,
        "internalEndpoint": plan.endpoint.internal_url,
        "namespace": plan.namespace,
        "service": plan.endpoint.name,
        "cacheClaim": plan.weights.cache.claim,
        **({"warning": NOT_FIT_TO_SERVE} if plan.recipe.speculation == "synthetic" else {}),
    }


def _weights(
    plan: KubernetesPlan, name: str, cluster: Cluster, opts: pulumi.ResourceOptions
) -> tuple[ModelCache, WeightDownload]:
    settings, weights = plan.stack.settings, plan.weights
    token = settings.hf_token and settings.hf_token.value
    offline = settings.cluster.offline
    cache = ModelCache(f"{name}-cache", weights.cache, cluster, opts=opts, offline=offline)
    # Only the cluster knows whether the user's own claim takes more than one node.
    args = weights.download_on(cache.volume)
    download = WeightDownload(f"{name}-weights", args, cluster, cache, token, opts=opts)
    if pulls := weights.pre_pulls(plan.workload):
        ImagePrePull(f"{name}-pre-pull", pulls, cluster, [cache.namespace_ready], opts)
    return cache, download


def _is_renamed(plan: KubernetesPlan, previous: Outputs) -> bool:
    state = plan.stack.state
    before = (state.name, state.namespace) if state and state.name else None
    before = before or (
        previous.get("service", plan.name),
        previous.get("namespace", plan.namespace),
    )
    return before != (plan.name, plan.namespace)


def _cluster_id(plan: KubernetesPlan) -> str | None:
    return plan.stack.state.cluster_id if plan.stack.state else None
