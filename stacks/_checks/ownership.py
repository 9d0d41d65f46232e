"""Whether this is the stack's cluster, and its name."""

from collections.abc import Iterator

from ...kube import _labels as labels
from ...kube._client import NAMESPACE, ClusterError, Kind
from ...kube._objects import KubeObject, dig, labels_of, name_of
from ...recipes._problems import Problem
from .live import Live

CLUSTER_ID = "clusterId"
# Shared and taken up again, or named by their content.
_NEVER_TAKEN = ("PersistentVolumeClaim", "ConfigMap", "Job")


def cluster_id(live: Live) -> str | None:
    """The uid of kube-system outlives every address, context name and credential."""
    return dig(live.facts.get(NAMESPACE, "kube-system"), "metadata", "uid")


def same_cluster(live: Live) -> Iterator[Problem]:
    before = live.previous.get(CLUSTER_ID)
    if before and before != (now := cluster_id(live)):
        yield Problem(
            "cluster.context",
            f"{live.facts.client.server} is another cluster ({now}) than the one that this stack "
            f"was deployed to ({before}). Point it back. To move, destroy the stack on the old "
            "cluster first, or start a new stack.",
        )


def name_taken(live: Live) -> Iterator[Problem]:
    subject = live.subject
    place = (subject.namespace, subject.name)
    owner = next((r.stack for r in live.records() if (r.namespace, r.name) == place), None)
    advice = "Set another `name` or `namespace`"
    if owner and owner != subject.plan.stack.identity:
        yield Problem(
            "name", f"{subject.name} in {subject.namespace} belongs to the stack {owner}. {advice}."
        )
        return
    is_ours = owner or place == (live.previous.get("namespace"), live.previous.get("service"))
    for item in subject.documents:
        if item["kind"] in _NEVER_TAKEN or dig(item, "metadata", "namespace") != subject.namespace:
            continue
        # These two come after the record, so without one they are not a killed update's.
        is_late = item["kind"] in ("Service", subject.plan.workload.engine["kind"])
        found = _found(live, item, must_know=is_late)
        expected = labels_of(item).get(labels.NAME)
        if found and (labels_of(found).get(labels.NAME) != expected or (is_late and not is_ours)):
            yield Problem(
                "name",
                f"the {item['kind']} {name_of(item)} in {subject.namespace} was not made by this "
                f"stack, which would take it over. {advice}, or delete it.",
            )


def _found(live: Live, item: KubeObject, must_know: bool) -> KubeObject | None:
    try:
        return live.get(Kind.of(item), name_of(item))
    except ClusterError as error:
        if must_know or error.status != 403:
            raise
        return None
