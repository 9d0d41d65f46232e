"""What the update costs, in a few plain lines."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ....components._engine.workload import PodGroup
from ....components._weights.args import Checkpoint
from ....inputs._plain_data import leaves
from ....inputs._problems import counted
from ....kube import _labels as labels
from ....kube._client import CONFIG_MAP
from ....kube._objects import KubeObject, gpus_of, labels_of
from ..._plan.base import Outputs
from ..._plan.explain import departures
from ..._plan.kubernetes.plan import KubernetesPlan
from ..by_role import by_role
from ..money import money_lines
from ..redaction import without_secrets
from .cache_move import move_lines, offline_move_lines
from .clients import client_changes, term_changes
from .cluster_state import ClusterState
from .context import CANARY, CheckContext
from .drift import drift_lines, find_drift, restarted_roles
from .outage import describe_change, ends_canary, restarting_roles, serving_pods
from .role_changes import role_changes
from .weights import Presence, presence

_MOST_DEPARTURES = 20
_MOST_REASONS = 6
_DRIFT = "Changed on the cluster, and undone by `pulumi up --refresh`"


def offline_cost(context: CheckContext, previous: Outputs) -> list[str]:
    """What holds whatever the cluster has."""
    return [
        *_downloads(context.plan, lambda *_: "unknown"),
        *offline_move_lines(context.plan, previous),
        "Restarts and outage: not known without the cluster",
        f"GPUs: {sum(track.gpus for track in context.plan.tracks)} afterwards",
        *_money(context, None),
        *_section("Clients", list(term_changes(context.plan, previous)), always=False),
    ]


def cost(cluster: ClusterState) -> list[str]:
    context, change = cluster.context, describe_change(cluster)

    def is_there(plan: KubernetesPlan, checkpoint: Checkpoint) -> Presence:
        return presence(replace(cluster, context=CheckContext(plan)), checkpoint)

    held = sum(gpus_of(pod["spec"]) for pod in cluster.engine_pods() if pod["spec"].get("nodeName"))
    return [
        *_downloads(context.plan, is_there),
        *move_lines(cluster),
        *_pod_lines(cluster),
        f"Outage: {change.outage}",
        *change.advice,
        f"GPUs: {held} -> {_gpus(context)}",
        *change.rollout,
        *_money(context, held),
        *_section("Clients", client_changes(cluster), always=False),
        *_section(_DRIFT, list(drift_lines(find_drift(cluster))), always=False),
    ]


def departure_lines(context: CheckContext, stated: list[str]) -> list[str]:
    """Less those that `stated`, the cost, already gives as the reason for a restart."""
    lines = [without_secrets(line)[:300] for line in departures(context.plan.recipe)]
    parts = (line.partition(": ") for line in lines)
    every = by_role((role, change) for role, _, change in parts)
    found = [line for line in every if f"  {line}" not in stated]
    if every and not found:
        return ["Departs from the published recipe: only as under Restarts"]
    if len(found) > _MOST_DEPARTURES:
        more = len(found) - _MOST_DEPARTURES
        found[_MOST_DEPARTURES:] = [f"and {more} more: see `kimi-serving render --explain`"]
    return _section("Departs from the published recipe", found)


def _section(title: str, lines: list[str], always: bool = True) -> list[str]:
    if not lines:
        return [f"{title}: none"] if always else []
    return [f"{title}:", *(f"  {line}" for line in lines)]


def _gpus(context: CheckContext) -> int:
    return sum(group.gpus for group in context.running_groups)


def _money(context: CheckContext, held: int | None) -> list[str]:
    plan = context.plan
    least = sum(track.gpus for track in plan.tracks)
    room = {s.role: s.settings.max - s.settings.min for s in plan.scalers if plan.tracks}
    more = sum(room.get(g.role, 0) * g.gpus // g.replicas for g in plan.workload.groups)
    return money_lines(context.settings.gpu_hour_price, held, least, least + more)


def _downloads(
    plan: KubernetesPlan, is_there: Callable[[KubernetesPlan, Checkpoint], Presence]
) -> Iterator[str]:
    yield f"Download: {_download(plan, [is_there(plan, c) for c in plan.recipe.checkpoints])}"
    if (canary := plan.canary) and canary.recipe.checkpoints != plan.recipe.checkpoints:
        shared = plan.recipe.checkpoints if canary.weights.cache == plan.weights.cache else []
        states: list[Presence] = [
            "present" if item in shared else is_there(canary, item)
            for item in canary.recipe.checkpoints
        ]
        yield f"Download for the canary: {_download(canary, states)}"


def _download(plan: KubernetesPlan, states: list[Presence]) -> str:
    recipe = plan.recipe
    copies = len(plan.engine.weights.volume.nodes)
    parts = []
    for checkpoint, state in zip(recipe.checkpoints, states, strict=True):
        if state != "present":
            size = recipe.size_text(checkpoint)
            bound = "up to " if state == "unknown" and size else ""
            parts.append(f"{checkpoint}, {bound}{size or 'of unknown size'}")
    if not parts:
        return "none"
    each = f", to each of {copies} nodes" if copies > 1 else ""
    kept = " (less what the cache holds)" if "unknown" in states else ""
    return f"{'; '.join(parts)}{each}{kept}"


def _pod_lines(cluster: ClusterState) -> list[str]:
    restarts, starts, stops = [], [], []
    for group in cluster.context.running_groups:
        pods = serving_pods(cluster, group)
        if outgoing := [pod for pod in pods if not cluster.is_current(pod, group)]:
            restarts += [(group.role, why) for why in _why(cluster, group, outgoing[0])]
        elif pods and group.role in restarted_roles(find_drift(cluster)):
            restarts.append((group.role, "with --refresh, to undo a change made on the cluster"))
        elif pods and group.role in restarting_roles(cluster):
            restarts.append((group.role, "the platform restarts its GPU roles together"))
        before = -(-len(pods) // group.node_count)
        if outgoing and len(outgoing) < len(pods):
            continue  # Mid-rollout, so the count of pods is not the count of replicas.
        if before != group.replicas:
            line = f"{group.role} {before} -> {counted(group.replicas, 'replica')}"
            (starts if before < group.replicas else stops).append(line)
    planned = {group.role for group in cluster.context.running_groups}
    stops += [f"{name}, which a failed update left" for name in sorted(cluster.abandoned_engines())]
    stops += ["the canary"] if ends_canary(cluster) else []
    stops += sorted({labels_of(pod)[labels.ROLE] for pod in cluster.engine_pods()} - planned)
    others = {"Starts": starts, "Stops": stops}
    return [
        *_section("Restarts", by_role(restarts)),
        *(f"{title}: {', '.join(lines)}" for title, lines in others.items() if lines),
    ]


def _why(cluster: ClusterState, group: PodGroup, pod: KubeObject) -> list[str]:
    context, before = cluster.context, cluster.engine_object(pod)
    changes = before and role_changes(
        group.role.removeprefix(CANARY),
        before,
        (context.plan.on_track(group.role.startswith(CANARY))).workload.engine,
        lambda name: cluster.facts.get(CONFIG_MAP, name, pod["metadata"]["namespace"]),
        lambda name: context.created(CONFIG_MAP.kind, name) or cluster.get(CONFIG_MAP, name),
    )
    reasons = [without_secrets(change) for change in changes or []]
    if cluster.is_replaced(pod) and not (reasons and context.plan.is_side_by_side):
        reasons.insert(0, "the engine is replaced")
    elif before and (labels.REVISION, group.labels[labels.REVISION]) in _label_pairs(before):
        reasons.append("an earlier update has not finished")
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more"]
    return reasons or ["its pod spec changes"]


def _label_pairs(engine: KubeObject) -> set[tuple[str, object]]:
    return {(path.rpartition(".")[2], value) for path, value in leaves(engine["spec"])}
