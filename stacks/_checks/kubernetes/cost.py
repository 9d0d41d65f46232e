"""What the update costs, in a few plain lines."""

from ....components._engine.workload import PodGroup
from ....inputs._plain_data import leaves
from ....inputs._problems import counted, listed
from ....kube import _labels as labels
from ....kube._client import CONFIG_MAP
from ....kube._objects import KubeObject, dig, gpus_of, is_ready, labels_of
from ..._plan.explain import departures
from ..config_values import without_secrets
from .cluster_state import ClusterState
from .context import CheckContext
from .role_changes import role_changes, role_entry
from .weights import Presence, presence

_MOST_DEPARTURES = 20


def offline_cost(context: CheckContext) -> list[str]:
    """What holds whatever the cluster has."""
    unknown: list[Presence] = ["unknown"] * len(context.plan.recipe.checkpoints)
    return [
        _download(context, unknown),
        "Restarts and outage: not known without the cluster",
        f"GPUs: {_gpus(context)} afterwards",
    ]


def cost(cluster: ClusterState) -> list[str]:
    context = cluster.context
    held = sum(gpus_of(pod["spec"]) for pod in cluster.engine_pods() if pod["spec"].get("nodeName"))
    return [
        _download(context, [presence(cluster, item) for item in context.plan.recipe.checkpoints]),
        *_pod_lines(cluster),
        f"Outage: {_outage(cluster)}",
        f"GPUs: {held} -> {_gpus(context)}",
    ]


def departure_lines(context: CheckContext) -> list[str]:
    found = [without_secrets(line)[:300] for line in departures(context.plan.recipe)]
    if len(found) > _MOST_DEPARTURES:
        more = len(found) - _MOST_DEPARTURES
        found[_MOST_DEPARTURES:] = [f"and {more} more: see `kimi-serving render --explain`"]
    return _section("Departs from the published recipe", found)


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else [f"{title}: none"]


def _gpus(context: CheckContext) -> int:
    return sum(group.gpus for group in context.running_groups)


def _download(context: CheckContext, states: list[Presence]) -> str:
    recipe = context.plan.recipe
    copies = len(context.plan.engine.weights.volume.nodes)
    parts = []
    for checkpoint, state in zip(recipe.checkpoints, states, strict=True):
        if state != "present":
            gigabytes = recipe.gigabytes(checkpoint.repo)
            size = f"{gigabytes:,g} GB" if gigabytes else "of unknown size"
            bound = "up to " if state == "unknown" and gigabytes else ""
            parts.append(f"{checkpoint.repo}@{checkpoint.revision}, {bound}{size}")
    if not parts:
        return "Download: none"
    each = f", to each of {copies} nodes" if copies > 1 else ""
    kept = " (less what the cache holds)" if "unknown" in states else ""
    return f"Download: {'; '.join(parts)}{each}{kept}"


def _pod_lines(cluster: ClusterState) -> list[str]:
    restarts, starts, stops = [], [], []
    for group in cluster.context.running_groups:
        pods = cluster.engine_pods(group.role)
        if outgoing := [pod for pod in pods if not cluster.is_current(pod, group)]:
            restarts.append(f"{group.role}: {_why(cluster, group, outgoing[0])}")
        before = -(-len(pods) // group.node_count)
        if outgoing and len(outgoing) < len(pods):
            continue  # Mid-rollout, so the count of pods is not the count of replicas.
        if before != group.replicas:
            line = f"{group.role} {before} -> {counted(group.replicas, 'replica')}"
            (starts if before < group.replicas else stops).append(line)
    planned = {group.role for group in cluster.context.running_groups}
    stops += sorted({labels_of(pod)[labels.ROLE] for pod in cluster.engine_pods()} - planned)
    others = {"Starts": starts, "Stops": stops}
    return [
        *_section("Restarts", restarts),
        *(f"{title}: {', '.join(lines)}" for title, lines in others.items() if lines),
    ]


def _why(cluster: ClusterState, group: PodGroup, pod: KubeObject) -> str:
    context, before = cluster.context, cluster.engine_of(pod)
    changes = before and role_changes(
        group.role,
        before,
        context.plan.workload.engine,
        lambda name: cluster.facts.get(CONFIG_MAP, name, pod["metadata"]["namespace"]),
        lambda name: context.created(CONFIG_MAP.kind, name) or cluster.get(CONFIG_MAP, name),
    )
    reasons = [without_secrets(change) for change in changes or []]
    if cluster.is_replaced(pod):
        reasons.insert(0, "the engine is replaced")
    elif before and (labels.REVISION, group.labels[labels.REVISION]) in _label_pairs(before):
        reasons.append("an earlier update has not finished")
    return listed(reasons or ["its pod spec changes"], 6)


def _label_pairs(engine: KubeObject) -> set[tuple[str, object]]:
    return {(path.rpartition(".")[2], value) for path, value in leaves(engine["spec"])}


def _outage(cluster: ClusterState) -> str:
    context = cluster.context
    serving = [pod for pod in cluster.engine_pods() if is_ready(pod)]
    if not serving:
        return "none, since nothing is serving"
    if context.settings.paused:
        return "yes, for as long as the stack is paused"
    if cluster.lingering_pods():
        return "none: the old engine serves until the new one is ready"
    if any(map(cluster.is_replaced, serving)):
        return "yes: the old engine stops first, and the new one then loads the weights"
    down, reduced = [], []
    for group in context.groups:
        pods = [pod for pod in cluster.engine_pods(group.role) if is_ready(pod)]
        if not pods or all(cluster.is_current(pod, group) for pod in pods):
            continue
        owner = dig(pods[0], "metadata", "ownerReferences", 0, "kind")
        if _stops_all_at_once(context, group):
            down.append(group.role)
        elif group.role == "frontend" and owner == "ReplicaSet":
            continue  # It needs no GPU, so its Deployment starts the new pod first.
        else:
            is_single = min(group.replicas, len(pods) // group.node_count) <= 1
            (down if is_single else reduced).append(group.role)
    if down:
        return f"yes, until {' and '.join(down)} {'is' if len(down) == 1 else 'are'} ready again"
    if reduced:
        return f"none, but less capacity while {' and '.join(reduced)} replicas restart in turn"
    return "none"


def _stops_all_at_once(context: CheckContext, group: PodGroup) -> bool:
    engine = context.plan.workload.engine
    entry = role_entry(engine["spec"], group.role)
    strategies = [value for path, value in leaves(entry) if "strategy" in path]
    return "Recreate" in [dig(engine, "spec", "strategy", "type"), *strategies]
