"""A ReadWriteOnce cache that pods on several nodes would mount."""

from collections.abc import Iterator

from ....components._base.check import check
from ....components._engine.workload import PodGroup
from ....inputs._problems import Problem, warning
from ....kube._client import CLAIM, STORAGE_CLASS
from ....kube._objects import dig, values_under
from ....kube._scheduling import HOSTNAME, Demand, pinned_hosts
from .cluster_state import ClusterState
from .context import CheckContext
from .storage import DEFAULT_CLASS, cache_claim, workers_span_nodes

_NAME = "one-node-cache"
# Their volumes are tied to a node, so the scheduler sends every pod that mounts one there.
_NODE_LOCAL = ("no-provisioner", "local-path", "openebs.io/local", "topolvm.io")
_SPLIT = (
    "lets one node mount the claim, and the frontend mounts it as well as the workers, so one of "
    "them would wait on Multi-Attach. Use ReadWriteMany, or give `frontend.nodes` and "
    "`workers.nodes` the same one node, with the workers' `tolerations` for both."
)


def one_node_offline(context: CheckContext) -> Iterator[Problem]:
    """With no cluster to read, a class is taken for node-local only by its name."""
    claim = context.created(CLAIM.kind, cache_claim(context) or "")
    if not claim or claim["spec"]["accessModes"] != ["ReadWriteOnce"]:
        return
    key = "cache.accessMode"
    if any(group.node_count > 1 for group in context.workers):
        advice = "lets a single node mount the claim, and the workers are on several."
        yield Problem(key, f"ReadWriteOnce {advice} Use ReadWriteMany.", check=_NAME)
    elif _may_split(context):
        is_local = "local" in claim["spec"].get("storageClassName", "")
        severity = "warning" if is_local else "error"
        yield Problem(key, f"ReadWriteOnce {_SPLIT}", severity, _NAME)


@check(_NAME, "cluster")
def one_node_cache(cluster: ClusterState) -> Iterator[Problem]:
    """A ReadWriteOnce cache that the frontend mounts too, unless it is bound to share the workers'
    node. It also runs offline, where a class is known only by its name."""
    # The check `storage` refuses workers that span nodes.
    context, name = cluster.context, cache_claim(cluster.context)
    if not name or workers_span_nodes(context) or not _may_split(context):
        return
    claim = cluster.get(CLAIM, name) or context.created(CLAIM.kind, name)
    modes = dig(claim, "status", "accessModes") or dig(claim, "spec", "accessModes")
    if modes != ["ReadWriteOnce"] or _is_node_local(
        cluster, dig(claim, "spec", "storageClassName")
    ):
        return
    demands = [Demand(group.role, group.spec, {}, 1) for group in _mounting(context)]
    nodes = [n for n in cluster.facts.nodes() if not all(d.barred_from(n) for d in demands)]
    if len(nodes) < 2:
        return
    is_ours = context.created(CLAIM.kind, name)
    key = "cache.accessMode" if is_ours else context.typed.key_of(name, "cache")
    running_on = [pod["spec"].get("nodeName") for pod in cluster.engine_pods()]
    if len(running_on) > 1 and len(set(running_on)) == 1 and all(running_on):
        yield warning(key, f"ReadWriteOnce {_SPLIT} They share a node now by chance.")
    else:
        yield Problem(key, f"ReadWriteOnce {_SPLIT}")


def _mounting(context: CheckContext) -> list[PodGroup]:
    name = cache_claim(context)
    return [
        group for group in context.running_groups if name in values_under(group.spec, "claimName")
    ]


def _may_split(context: CheckContext) -> bool:
    groups = _mounting(context)
    if not any(group.role == "frontend" for group in groups):
        return False
    pins = [pinned_hosts(group.spec) for group in groups]
    is_pinned = all(pins) and len({host for hosts in pins for host in hosts or ()}) == 1
    demands = [Demand(group.role, group.spec, {}, 1) for group in groups]
    follows = any(any(d.terms("podAffinity", HOSTNAME)) for d in demands)
    return not (is_pinned or follows)


def _is_node_local(cluster: ClusterState, class_name: str | None) -> bool:
    return any(
        item["provisioner"].endswith(_NODE_LOCAL)
        for item in cluster.facts.all(STORAGE_CLASS)
        if item["metadata"]["name"] == class_name
        or (not class_name and dig(item, "metadata", "annotations", DEFAULT_CLASS) == "true")
    )
