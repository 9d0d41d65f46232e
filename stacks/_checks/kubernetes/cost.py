"""What the update costs, in a few plain lines."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ....components._engine.workload import replicas_in
from ....components._weights.args import Checkpoint
from ....inputs._problems import counted
from ....kube._client import CONFIG_MAP
from ....kube._engines import revisions_of
from ....kube._objects import gpus_of
from ..._change.deployed import LiveEngine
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
from .operators import upgraded_operators
from .outage import find_change, outage_lines, rollout_lines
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
    context = cluster.context

    def is_there(plan: KubernetesPlan, checkpoint: Checkpoint) -> Presence:
        return presence(replace(cluster, context=CheckContext(plan)), checkpoint)

    held = sum(gpus_of(pod["spec"]) for pod in cluster.engine_pods() if pod["spec"].get("nodeName"))
    return [
        *_downloads(context.plan, is_there),
        *move_lines(cluster),
        *_pod_lines(cluster),
        *outage_lines(cluster),
        f"GPUs: {held} -> {_gpus(context)}",
        *rollout_lines(cluster),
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
    plan, running = cluster.context.plan, cluster.deployed.running
    goal, change = find_change(cluster)
    restarts, starts, stops = [], [], []
    for track, wanted in zip(plan.tracks, (goal.stable, goal.canary), strict=False):
        assert wanted
        is_canary = track is not plan
        prefix, old = CANARY * is_canary, _predecessors(cluster, track)
        for group in track.workload.groups:
            role, now = prefix + group.role, [e for e in old if group.role in revisions_of(e.item)]
            if outgoing := [
                engine for engine in now if engine.item["metadata"]["uid"] != _uid(cluster, track)
            ]:
                restarts += [(role, why) for why in _why(cluster, track, group.role, outgoing[0])]
            elif group.role in wanted.restarts and now:
                restarts += [(role, why) for why in _why(cluster, track, group.role, now[0])]
            before = sum(_replicas(cluster, engine, group.role) for engine in now)
            after = wanted.counts.get(group.role, group.replicas)
            if before != after and len(now) < 2:
                line = f"{role} {before} -> {counted(after, 'replica')}"
                (starts if before < after else stops).append(line)
    for name, was, now in upgraded_operators(cluster) if running.engines else ():
        why = f"perhaps all at once, since the operator {name} goes from {was} to {now}"
        restarts += [(group.role, why) for track in plan.tracks for group in track.workload.workers]
    planned = {group.role for group in cluster.context.running_groups}
    serving = {engine.name for engine in running.serving}
    for step in change.of("remove"):
        if step.engine == running.routes.canary and step.engine not in serving:
            stops += [] if plan.canary and plan.tracks else ["the canary"]
        elif step.engine in serving:
            stops += sorted(
                revisions_of(cluster.deployed.engines[step.engine].item).keys() - planned
            )
        else:
            stops.append(f"{step.engine}, which a failed update left")
    others = {"Starts": starts, "Stops": list(dict.fromkeys(stops))}
    return [
        *_section("Restarts", by_role(restarts)),
        *(f"{title}: {', '.join(lines)}" for title, lines in others.items() if lines),
    ]


def _predecessors(cluster: ClusterState, track: KubernetesPlan) -> list[LiveEngine]:
    """The engines that answer on this track now."""
    running = cluster.deployed.running
    names = [engine.name for engine in running.serving]
    if track is not cluster.context.plan:
        names = [running.routes.canary] if running.routes.canary else []
    elif not names:
        names = [name for name in running.engines if name != running.routes.canary][:1]
    return [cluster.deployed.engines[name] for name in names]


def _uid(cluster: ClusterState, track: KubernetesPlan) -> str | None:
    engine = cluster.deployed.engines.get(track.workload.name)
    return engine and engine.item["metadata"]["uid"]


def _replicas(cluster: ClusterState, engine: LiveEngine, role: str) -> int:
    return cluster.deployed.counts_of(engine).get(role, replicas_in(engine.item["spec"], role) or 0)


def _why(cluster: ClusterState, track: KubernetesPlan, role: str, old: LiveEngine) -> list[str]:
    context = cluster.context
    changes = role_changes(
        role,
        old.item,
        track.workload.engine,
        lambda name: cluster.facts.get(CONFIG_MAP, name, old.namespace),
        lambda name: context.created(CONFIG_MAP.kind, name) or cluster.get(CONFIG_MAP, name),
    )
    is_same_kind = old.item["kind"] == track.workload.engine["kind"]
    reasons = [without_secrets(change) for change in changes] if is_same_kind else []
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more"]
    if old.item["metadata"]["uid"] != _uid(cluster, track):
        return reasons or ["the engine is replaced"]
    if role in restarted_roles(find_drift(cluster)):
        return ["with --refresh, to undo a change made on the cluster"]
    return reasons or ["its pod spec changes"]
