"""Says what a change does to requests, and what would help."""

from ....inputs._problems import counted
from ....kube._client import DEPLOYMENT
from ..._change.goal import read_change
from ..._change.model import Change, Goal, Loss, Outage
from ..._change.words import step_lines
from .cluster_state import ClusterState
from .drift import find_drift, last_applied, restarted_roles
from .operators import upgraded_operators

_MOST_STEPS = 14
_STOPS_FIRST = "yes, since the old engine stops first and the new one then loads the weights"
_REMEDIES: dict[Outage, str] = {
    "in-place": "To avoid it, remove `rollout.strategy: inPlace`.",
    "no-spare": "To avoid it, free {first} GPUs for the new engine to start on.",
    "other-shape": "New replicas do not fit where the old ran. To avoid it, free {whole} GPUs.",
    "one-engine": "This target cannot run two engines at once.",
    "restart": "To avoid it, give the role a second replica.",
}
_LOSSES: dict[Loss, str] = {
    "no-drain": "the pods that stop were started with no drain, so their streams are cut",
    "router": "Infera before v0.2.10 sends a worker requests until it has stopped, so a busy one "
    "waits for the whole drain and its streams are then cut. `rollout.strategy: blueGreen` avoids "
    "that in a change of the pods",
}


def find_change(cluster: ClusterState) -> tuple[Goal, Change]:
    def read() -> tuple[Goal, Change]:
        return read_change(cluster.deployed, restarted_roles(find_drift(cluster)))

    return cluster.facts.once("change", read)


def outage_lines(cluster: ClusterState) -> list[str]:
    goal, change = find_change(cluster)
    lines = [f"Outage: {_outage(cluster, change)}"]
    if change.has_outage and goal.stable and change.cause:
        stable = goal.stable
        is_renamed = any(engine.serves_elsewhere for engine in cluster.deployed.running.serving)
        first, whole = (
            sum(count * stable.gpus[role] for role, count in counts.items())
            for counts in (stable.rounds[0], stable.counts)
        )
        remedy = _REMEDIES[change.cause].format(first=whole if is_renamed else first, whole=whole)
        lines.append(f"  {remedy}")
    if not change.has_outage and change.capacity_before:
        lines += [
            f"  That leaves aside the upgrade of {name}, in which it may restart every worker. To "
            f'keep it as it is, set `operators.{name}.version: "{was}"`.'
            for name, was, _ in upgraded_operators(cluster)
        ]
        lines += [f"  Requests are lost: {reason}." for reason in _losses(cluster, change)]
    return lines


def _outage(cluster: ClusterState, change: Change) -> str:
    if not change.capacity_before:
        return "none, since nothing is serving"
    if change.has_outage:
        restart = "yes, until the pods that restart are ready again"
        others = {"paused": "yes, for as long as the stack is paused", "restart": restart}
        return others.get(change.cause or "", _STOPS_FIRST)
    if any(engine.serves_elsewhere for engine in cluster.deployed.running.serving):
        plan = cluster.context.plan
        is_moved = any(namespace != plan.namespace for namespace, _ in cluster.deployed.addresses())
        if not plan.endpoint.expose:
            return "yes, at the old address, which goes with the old name"
        public = "is made again in the new namespace" if is_moved else "stays up"
        return f"yes, at the old address inside the cluster. The public one {public}"
    if change.percent(change.lowest_capacity) < 100:
        return "none, but less capacity while replicas are replaced in turn"
    return "none"


def _losses(cluster: ClusterState, change: Change) -> list[str]:
    plan = cluster.context.plan
    losses = [_LOSSES[loss] for loss in sorted(change.losses)]
    is_proxied = cluster.get(DEPLOYMENT, plan.endpoint.proxy_name)
    if change.of("stop", "remove") and not is_proxied:
        losses.append("a client that is connected straight to an old pod is cut off when it stops")
    applied = last_applied(cluster)
    model = applied and applied.clients.get("servedModel")
    is_mixed = any(step.routes.stable != step.routes.next for step in change.of("route"))
    if is_mixed and model and model != plan.recipe.served_model:
        losses.append("while both engines serve, each answers 404 for the other's model id")
    return losses


def rollout_lines(cluster: ClusterState) -> list[str]:
    """Nothing for a first update, whose steps are always the same."""
    goal, change = find_change(cluster)
    if not (change.steps and cluster.deployed.running.engines):
        return []
    spare, loads = change.spare_gpus, len(change.of("start"))
    peak = f", for a peak of {change.peak_gpus}" if spare else ""
    steps = step_lines(change)
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS - 4 : -3] = [f"and {len(steps) - _MOST_STEPS + 1} more like these"]
    if goal.stable and goal.stable.restarts:
        steps.append("Pods that restart inside a serving engine get requests before the test.")
    return [
        f"Rollout ({goal.strategy}): lowest capacity {change.percent(change.lowest_capacity)}%; "
        f"spare GPUs {spare}{peak}; {counted(loads, 'load')} of the weights"
        f"{' in turn' if loads > 1 else ''}",
        *(f"  {line}" for line in steps),
    ]
