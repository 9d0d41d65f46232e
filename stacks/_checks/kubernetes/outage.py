"""Says what a change does to requests under the stack's rollout strategy, and what would help."""

from dataclasses import dataclass, field

from ....components._engine.workload import PodGroup
from ....components._rollout.settings import DEFAULT_DRAIN_SECONDS
from ....inputs._plain_data import leaves
from ....inputs._problems import counted
from ....kube import _labels as labels
from ....kube._engines import engine_of
from ....kube._objects import KubeObject, dig, gpus_of, is_ready, labels_of
from .cluster_state import ClusterState
from .context import CANARY
from .drift import find_drift, restarted_roles
from .role_changes import role_entry


@dataclass(frozen=True)
class Change:
    outage: str
    rollout: list[str] = field(default_factory=list)
    """The rollout's line, and the remarks that are indented under it."""
    advice: list[str] = field(default_factory=list)
    """Indented under the outage, where there is no rollout to remark on."""


def serving_pods(cluster: ClusterState, group: PodGroup) -> list[KubeObject]:
    """The role's pods that the update starts from: not a failed engine's, nor an old canary's."""
    pods = cluster.engine_pods(group.role)
    if len({engine_of(pod) for pod in pods}) < 2:
        return [pod for pod in pods if engine_of(pod) not in cluster.abandoned_engines()]
    selected = [pod for pod in pods if engine_of(pod) == cluster.selected()[0]]
    return selected or pods


def ends_canary(cluster: ClusterState) -> bool:
    old = cluster.selected()[1] if cluster.lingering_pods() else None
    return any(engine_of(pod) == old for pod in cluster.lingering_pods())


def restarting_roles(cluster: ClusterState) -> list[str]:
    context, undone = cluster.context, restarted_roles(find_drift(cluster))
    roles = [
        group.role
        for group in context.groups
        if (pods := serving_pods(cluster, group))
        if group.role in undone or not all(cluster.is_current(pod, group) for pod in pods)
    ]
    if context.plan.platform.restarts_workers_together and set(roles) - {"frontend"}:
        return [g.role for g in context.groups if g.role != "frontend" or g.role in roles]
    return roles


def describe_change(cluster: ClusterState) -> Change:
    context = cluster.context
    abandoned = cluster.abandoned_engines()
    serving = [p for p in cluster.engine_pods() if is_ready(p) and engine_of(p) not in abandoned]
    if not serving:
        return Change("none, since nothing is serving")
    if context.settings.paused:
        return Change("yes, for as long as the stack is paused")
    if cluster.lingering_pods():
        return _side_by_side(cluster)
    if any(map(cluster.is_replaced, serving)):
        outage = "yes: the old engine stops first, and the new one then loads the weights"
        return Change(outage, advice=[_advice(cluster, can_roll=False)])
    return _in_place(cluster)


def _side_by_side(cluster: ClusterState) -> Change:
    context, old = cluster.context, cluster.lingering_pods()
    starting = [
        (
            group,
            group.pods - sum(cluster.is_current(p, group) for p in cluster.engine_pods(group.role)),
        )
        for group in context.running_groups
    ]
    spare = sum(gpus_of(group.spec) * max(0, count) for group, count in starting)
    peak = sum(group.gpus for group in context.running_groups) + sum(
        gpus_of(p["spec"]) for p in old
    )
    loads = int(any(count > 0 for group, count in starting if not group.role.endswith("frontend")))
    drain = context.settings.rollout.drain or DEFAULT_DRAIN_SECONDS
    lines = [
        _rollout_line(
            context.settings.rollout.strategy, 100, f"{spare}, for a peak of {peak}", loads
        )
    ]
    places = {(pod["metadata"]["namespace"], labels_of(pod)[labels.NAME]) for pod in old}
    if places != {(context.namespace, context.name)}:
        return Change("yes, at the old address, which goes with the old name", lines)
    if context.settings.rollout.given():
        lines.append(f"  The old engine then stays {drain} s, for its streams to end.")
    if not context.plan.endpoint.has_proxy:
        lines.append(
            "  A client that keeps its connection open stays on the old engine until that goes. "
            "The proxy, which `apiKeys` adds, moves every request."
        )
    return Change("none: the old engine serves until the new one is ready", lines)


def _in_place(cluster: ClusterState) -> Change:
    context, restarting = cluster.context, restarting_roles(cluster)
    down, reduced, lowest, loads, could_roll = [], [], 100, 0, True
    for group in (group for group in context.groups if group.role in restarting):
        if not (pods := [pod for pod in serving_pods(cluster, group) if is_ready(pod)]):
            continue
        count, all_at_once = len(pods) // group.node_count, _stops_all_at_once(cluster, group)
        owner = dig(pods[0], "metadata", "ownerReferences", 0, "kind")
        if group.role == "frontend" and owner == "ReplicaSet" and not all_at_once:
            continue  # It needs no GPU, so its Deployment starts the new pod first.
        is_single = min(group.replicas, count) <= 1
        (down if all_at_once or is_single else reduced).append(group.role)
        could_roll = could_roll and not is_single
        lowest = 0 if down else min(lowest, 100 * (min(group.replicas, count) - 1) // count)
        loads = max(loads, (group.role != "frontend") * (1 if all_at_once else group.replicas))
    if not restarting:
        return Change("none")
    losses = list(context.plan.platform.rolling_losses(context.plan.engine, restarting))
    lines = [_rollout_line(context.settings.rollout.strategy, lowest, "0", loads)]
    if down:
        outage = f"yes, until {' and '.join(down)} {'is' if len(down) == 1 else 'are'} ready again"
        return Change(outage, [*lines, _advice(cluster, could_roll and not losses)])
    if not (losses or context.settings.rollout.drain):
        lines.append("  Requests are lost: a stopping pod's streams are cut. Set `rollout.drain`.")
    lines += [f"  Requests are lost: {reason}." for reason in losses]
    lines += [_advice(cluster, can_roll=False)] if losses else []
    capacity = f", but less capacity while {' and '.join(reduced)} replicas restart in turn"
    return Change(f"none{capacity if reduced else ''}", lines)


def _rollout_line(strategy: str, lowest: int, spare: str, loads: int) -> str:
    return (
        f"Rollout ({strategy}): lowest capacity {lowest}%; spare GPUs {spare}; "
        f"{counted(loads, 'load')} of the weights{' in turn' if loads > 1 else ''}"
    )


def _advice(cluster: ClusterState, can_roll: bool) -> str:
    if cluster.context.plan.is_side_by_side:
        return "  Only a change of the stack file starts a second engine. This one does not."
    gpus = sum(group.gpus for group in cluster.context.running_groups if CANARY not in group.role)
    rolling = "`rollout: {strategy: rolling, drain: 10m}`, or " if can_roll else ""
    return f"  To avoid it, set {rolling}`rollout.strategy: blueGreen` with {gpus} spare GPUs."


def _stops_all_at_once(cluster: ClusterState, group: PodGroup) -> bool:
    engine = cluster.context.plan.workload.engine
    entry = role_entry(engine["spec"], group.role)
    strategies = [value for path, value in leaves(entry) if "strategy" in path]
    return "Recreate" in [dig(engine, "spec", "strategy", "type"), *strategies]
