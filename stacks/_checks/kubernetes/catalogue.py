"""Declares every check of a Kubernetes stack. The tables in docs/checks.md are made from it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ....components._base.check import Check
from ....components._endpoint.enforcement import POLICY_CHECK, require_enforcement
from ....components._engine.platform import Platform
from ....components._platforms.registry import PLATFORMS
from ....inputs._problems import Problem
from ....kube._client import ClusterError
from ..config_values import CONFIG_CHECKS
from . import (
    access,
    capacity,
    clique,
    engine,
    hosts,
    named_models,
    named_objects,
    namespace,
    operators,
    ownership,
    storage,
    weights,
)
from .context import CheckContext
from .metrics import METRICS_CHECK
from .node_setup import NODE_SETUP_CHECKS
from .one_node_cache import ONE_NODE_CACHE_CHECK
from .scaling import autoscaling
from .server_flags import SERVER_FLAGS_CHECK


def _only_on(platform: Platform[Any], check: Check) -> Check:
    def run(context: CheckContext) -> Iterable[Problem] | None:
        plan = context.plan
        return check.run(plan.engine, plan.workload) if plan.platform is platform else []

    return replace(check, run=run)


def _reachable(error: ClusterError | None) -> Iterator[Problem]:
    if error:
        advice = "Check `cluster.context`, or set `cluster.offline: true` to preview without one."
        yield Problem("cluster", f"{error}. {advice}")


CHECKS = (
    *CONFIG_CHECKS,
    Check(
        "fields",
        "pods",
        engine.fields,
        "A field that a pod spec does not have, with the nearest one that it does; a request "
        "above its limit. A wrong type, quantity or label value is refused too, and cannot be "
        "skipped.",
    ),
    Check("cache-sdk", "pods", storage.cache_sdk, "An AWS cache, and no pulumi-aws installed."),
    Check(
        "named-models",
        "pods",
        named_models.named_models,
        "A tokenizer or adapter that a flag names and the workers cannot find.",
    ),
    Check("cache-size", "pods", storage.cache_size, "A cache smaller than the checkpoints."),
    Check(
        "parallelism",
        "pods",
        engine.parallelism,
        "Tensor x pipeline x data parallelism that differs from a replica's GPUs.",
    ),
    Check(
        "pinned-nodes",
        "pods",
        engine.pinned_nodes,
        "Prefill and decode pinned to one node, or a worker pinned to fewer nodes than it spans.",
    ),
    Check("synthetic", "pods", engine.synthetic, "Faked draft acceptance without `benchmarkOnly`."),
    Check(
        "references",
        "pods",
        engine.dangling_references,
        "`$(NAME)` with no such variable; a mount with no such volume.",
    ),
    Check(
        "roles-agree",
        "pods",
        engine.roles_agree,
        "Prefill and decode that differ in what their engine needs alike, such as the block size.",
    ),
    Check(
        "memory",
        "pods",
        engine.memory,
        "Host caches plus `/dev/shm`, or a sidecar's memory, above the container's limit.",
    ),
    Check(
        "second-engine",
        "pods",
        engine.second_engine,
        "`blueGreen` or a canary, on a target that cannot run two engines.",
    ),
    SERVER_FLAGS_CHECK,
    METRICS_CHECK,
    *(_only_on(platform, check) for platform in PLATFORMS.values() for check in platform.checks),
    Check(
        "endpoint",
        "pods",
        access.exposure,
        "Warns of a port that cannot be closed, and of a key that can be guessed.",
    ),
    Check(
        "reachable",
        "connection",
        _reachable,
        "A cluster that does not answer, or does not accept the credentials.",
    ),
    Check(
        "same-cluster",
        "cluster",
        ownership.same_cluster,
        "Another cluster than the last update's, by the uid of `kube-system` (the output "
        "`clusterId`). `kimi-serving check` runs it only with `--outputs`.",
    ),
    Check(
        "name-taken",
        "cluster",
        ownership.name_taken,
        "A name that belongs to another stack, or to objects made by hand.",
    ),
    Check(
        "host-taken",
        "cluster",
        hosts.host_taken,
        "An `expose.host` that another stack, Ingress or route serves already.",
    ),
    Check(
        "existing-keys",
        "cluster",
        access.existing_keys,
        "Warns of a key in `expose.apiKeySecret` that the proxy cannot use.",
    ),
    Check(
        POLICY_CHECK,
        "update",
        require_enforcement,
        "A cluster that ignores NetworkPolicy, where nothing else closes the engine. It starts "
        "two small pods, so it runs in `pulumi up`, before the download.",
    ),
    Check(
        "storage",
        "cluster",
        storage.storage,
        "A missing class; a class or claim that one node mounts, for workers on several; a change"
        " that a live claim cannot take. An unknown provisioner is a warning.",
    ),
    ONE_NODE_CACHE_CHECK,
    Check("own-claim", "cluster", storage.own_claim, "The stack's claim, deleted by hand."),
    Check(
        "token",
        "cluster",
        weights.token,
        "A gated repository with no token, no mirror and an empty cache. A warning where the "
        "cache may hold it.",
    ),
    Check(
        "capacity",
        "cluster",
        capacity.capacity,
        "Too few nodes with free GPUs, CPUs, memory or other resources.",
    ),
    Check(
        "hardware",
        "cluster",
        capacity.hardware,
        "Room only on nodes of another GPU model or architecture.",
    ),
    Check(
        "spare-gpus",
        "cluster",
        capacity.spare_gpus,
        "Under `blueGreen`, a new engine with no room beside the old one.",
    ),
    *NODE_SETUP_CHECKS,
    Check("clique", "cluster", clique.clique, "Enough nodes, but in different NVLink cliques."),
    Check(
        "autoscaling",
        "cluster",
        autoscaling,
        "`autoscaling.requests` with no Prometheus. Warns where `max` does not fit.",
    ),
    Check(
        "quota",
        "cluster",
        namespace.quota,
        "A ResourceQuota that the pods or claims would exceed. Scoped quotas are not read.",
    ),
    Check(
        "pod-security",
        "cluster",
        namespace.pod_security,
        "A namespace whose Pod Security level forbids the pods.",
    ),
    Check(
        "operators",
        "cluster",
        operators.operators,
        "An operator that is neither there nor being installed; an operator that is someone "
        "else's, or a minor version older than the recipe's; an upgrade that skips a minor "
        "version; one that was left installed, with another version or more parts; an update that "
        "would move one, or uninstall one or a part that another stack uses. Warns of two stacks "
        "that install one, and of `retain: false` on a shared one.",
    ),
    Check(
        "apis",
        "cluster",
        operators.apis,
        "A kind that the cluster does not serve, such as Gateway or PodMonitor.",
    ),
    Check(
        "helm-release",
        "cluster",
        operators.helm_releases,
        "A release that a killed update left pending or half removed. It gives the command that "
        "clears it.",
    ),
    Check(
        "named-objects",
        "cluster",
        named_objects.named_objects,
        "A ConfigMap, claim, service account, class or queue that is named and does not exist.",
    ),
    Check(
        "secrets",
        "cluster",
        named_objects.secrets,
        "A Secret, or a key of one, that is named and does not exist.",
    ),
    Check(
        "nodes", "cluster", named_objects.named_nodes, "A node that is named and does not exist."
    ),
)
