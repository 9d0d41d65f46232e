"""Checks that the cluster answers, is the stack's own, and has the stack's name free."""

from collections.abc import Iterator

from ....components._base.check import check
from ....inputs._problems import Problem
from ....kube import _labels as labels
from ....kube._client import NAMESPACE, ClusterError, Kind
from ....kube._objects import KubeObject, dig, labels_of, name_of
from .cluster_state import ClusterState

CLUSTER_ID = "clusterId"
# Shared and taken up again, or named by their content.
_NEVER_TAKEN = ("PersistentVolumeClaim", "ConfigMap", "Job")


def cluster_id(cluster: ClusterState) -> str | None:
    """The uid of kube-system outlives every address, context name and credential."""
    return dig(cluster.facts.get(NAMESPACE, "kube-system"), "metadata", "uid")


@check("reachable", "connection")
def _reachable(error: ClusterError | None) -> Iterator[Problem]:
    """A cluster that does not answer, or does not accept the credentials."""
    if error:
        advice = "Check `cluster.context`, or set `cluster.offline: true` to preview without one."
        yield Problem("cluster", f"{error}. {advice}")


@check("same-cluster", "cluster")
def same_cluster(cluster: ClusterState) -> Iterator[Problem]:
    """Another cluster than the last update's, by the uid of `kube-system` (the output `clusterId`).
    `kimi-serving check` runs it only with `--outputs`."""
    state = cluster.context.plan.stack.state
    before = cluster.previous.get(CLUSTER_ID) or (state and state.cluster_id)
    if not before:
        yield from _same_namespace(cluster)
        return
    try:
        now = cluster_id(cluster)
    except ClusterError as error:
        if error.status == 403:
            # Fewer rights are just what another cluster may give.
            yield from _same_namespace(cluster)
        raise
    if before != now:
        yield Problem(
            "cluster.context",
            f"{cluster.facts.client.server} is another cluster ({now}) than the one that this "
            f"stack was deployed to ({before}). Point it back. To move, destroy the stack on "
            "the old cluster first, or start a new stack.",
        )


def _same_namespace(cluster: ClusterState) -> Iterator[Problem]:
    state = cluster.context.plan.stack.state
    if state and state.namespace and state.uids:
        namespace = cluster.facts.get(NAMESPACE, state.namespace)
        if dig(namespace, "metadata", "uid") not in state.uids:
            yield Problem(
                "cluster.context",
                f"{cluster.facts.client.server} does not have the namespace {state.namespace} that "
                "this stack was deployed to. Point it back. If that was deleted, run "
                "`pulumi refresh` first.",
            )


@check("name-taken", "cluster")
def name_taken(cluster: ClusterState) -> Iterator[Problem]:
    """A name that belongs to another stack, or to objects made by hand."""
    context = cluster.context
    place = (context.namespace, context.name)
    owner = next((r for r in cluster.deployed.records() if (r.namespace, r.name) == place), None)
    advice = "Set another `name` or `namespace`"
    if owner and not cluster.deployed.is_own(owner):
        twin = ", in another Pulumi state" if owner.stack == context.plan.stack.full_name else ""
        yield Problem(
            "name",
            f"{context.name} in {context.namespace} belongs to the stack {owner.stack}{twin}. "
            f"{advice}.",
        )
        return
    is_ours = owner or place == (cluster.previous.get("namespace"), cluster.previous.get("service"))
    for item in context.documents:
        if item["kind"] in _NEVER_TAKEN or dig(item, "metadata", "namespace") != context.namespace:
            continue
        # These two come after the record, so without one they are not a killed update's.
        is_late = item["kind"] in ("Service", context.plan.workload.engine["kind"])
        found = _found(cluster, item, must_know=is_late)
        made_by = labels_of(found or {}).get(labels.NAME)
        # The way in keeps its name through a rename.
        if made_by != context.name and (context.namespace, made_by) in cluster.deployed.addresses():
            continue
        expected = labels_of(item).get(labels.NAME)
        if found and (made_by != expected or (is_late and not is_ours)):
            yield Problem(
                "name",
                f"the {item['kind']} {name_of(item)} in {context.namespace} was not made by this "
                f"stack, which would take it over. {advice}, or delete it.",
            )


def _found(cluster: ClusterState, item: KubeObject, must_know: bool) -> KubeObject | None:
    try:
        return cluster.get(Kind.of(item), name_of(item))
    except ClusterError as error:
        if must_know or error.status != 403:
            raise
        return None
