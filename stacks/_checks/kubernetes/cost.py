"""What the update costs, as data. `summary` words it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ....components._engine.workload import replicas_in
from ....components._scaling.schedule import mean_replicas
from ....components._weights.args import Checkpoint
from ....kube._client import CONFIG_MAP
from ....kube._drift import Drift
from ....kube._engines import revisions_of
from ....kube._faults import gpus_held
from ..._change.deployed import LiveEngine
from ..._change.model import Change, Goal
from ..._plan.base import Outputs
from ..._plan.difference import Reason
from ..._plan.kubernetes.plan import KubernetesPlan
from .cache_move import CacheMove, cache_move, offline_cache_move
from .clients import ClientChanges, client_changes, term_changes
from .cluster_state import ClusterState
from .context import CANARY, CheckContext
from .drift import find_drift, restarted_roles
from .operators import upgraded_operators
from .outage import Outage, find_change, outage
from .role_changes import role_changes
from .weights import Presence, presence


class Download(NamedTuple):
    checkpoint: str
    size: str | None
    is_certain: bool
    """False where the cache may hold some of it."""
    copies: int


class Resize(NamedTuple):
    role: str
    before: int
    after: int


@dataclass(frozen=True)
class PodChanges:
    restarts: list[tuple[str, list[Reason]]] = field(default_factory=list)
    """Roles, each with why it restarts."""
    resizes: list[Resize] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """What goes altogether: a role, the canary, or an engine that was left over."""


@dataclass(frozen=True)
class Cost:
    downloads: list[Download]
    canary_downloads: list[Download] | None
    """None unless there is a canary with weights of its own."""
    cache: CacheMove
    clients: ClientChanges
    gpus_after: int
    gpu_range: tuple[float, float]
    """The fewest and the most that it holds on average, under autoscaling."""
    has_schedule: bool
    # The rest is known only from the cluster.
    gpus_before: int | None = None
    pods: PodChanges | None = None
    outage: Outage | None = None
    rollout: tuple[Goal, Change] | None = None
    """None for a first update, whose steps are always the same."""
    drift: list[Drift] = field(default_factory=list)


def offline_cost(plan: KubernetesPlan, previous: Outputs) -> Cost:
    """What holds whatever the cluster has."""
    return Cost(
        *_downloads(plan, lambda *_: "unknown"),
        cache=offline_cache_move(plan, previous),
        clients=term_changes(plan, previous),
        gpus_after=sum(track.gpus for track in plan.tracks),
        gpu_range=_gpu_range(plan),
        has_schedule=any(scaler.settings.schedule for scaler in plan.scalers),
    )


def cost(cluster: ClusterState) -> Cost:
    context, (goal, change) = cluster.context, find_change(cluster)

    def is_there(plan: KubernetesPlan, checkpoint: Checkpoint) -> Presence:
        return presence(replace(cluster, context=CheckContext(plan)), checkpoint)

    return Cost(
        *_downloads(context.plan, is_there),
        cache=cache_move(cluster),
        clients=client_changes(cluster),
        gpus_after=sum(group.gpus for group in context.running_groups),
        gpu_range=_gpu_range(context.plan),
        has_schedule=any(scaler.settings.schedule for scaler in context.plan.scalers),
        gpus_before=gpus_held(cluster.engine_pods()),
        pods=_pod_changes(cluster),
        outage=outage(cluster),
        rollout=(goal, change) if change.steps and cluster.deployed.running.engines else None,
        drift=find_drift(cluster),
    )


def _gpu_range(plan: KubernetesPlan) -> tuple[float, float]:
    least = most = sum(track.gpus for track in plan.tracks)
    each = {group.role: group.gpus // group.replicas for group in plan.workload.workers}
    for scaler in plan.scalers if plan.tracks else ():
        scaling = scaler.settings
        scheduled = mean_replicas(scaling)
        # Only demand takes it past the schedule.
        highest = scaling.max if scaling.requests else scheduled
        least += (scheduled - scaling.min) * each[scaler.role]
        most += (highest - scaling.min) * each[scaler.role]
    return least, most


def _downloads(
    plan: KubernetesPlan, is_there: Callable[[KubernetesPlan, Checkpoint], Presence]
) -> tuple[list[Download], list[Download] | None]:
    def of(track: KubernetesPlan, shared: list[Checkpoint]) -> list[Download]:
        copies = len(track.engine.weights.volume.nodes) or 1
        return [
            Download(str(item), track.recipe.size_text(item), state == "absent", copies)
            for item in track.recipe.checkpoints
            if item not in shared and (state := is_there(track, item)) != "present"
        ]

    canary = plan.canary
    if not canary or canary.recipe.checkpoints == plan.recipe.checkpoints:
        return of(plan, []), None
    shared = plan.recipe.checkpoints if canary.weights.cache == plan.weights.cache else []
    return of(plan, []), of(canary, shared)


def _pod_changes(cluster: ClusterState) -> PodChanges:
    plan, running = cluster.context.plan, cluster.deployed.running
    goal, change = find_change(cluster)
    found = PodChanges()
    for track, wanted in zip(plan.tracks, (goal.stable, goal.canary), strict=False):
        assert wanted
        old = _predecessors(cluster, track)
        for group in track.workload.groups:
            role = CANARY * (track is not plan) + group.role
            now = [engine for engine in old if group.role in revisions_of(engine.item)]
            outgoing = [engine for engine in now if _is_replaced(cluster, track, engine)]
            if restarted := outgoing or (now if group.role in wanted.restarts else []):
                found.restarts.append((role, _why(cluster, track, group.role, restarted[0])))
            before = sum(_replicas(cluster, engine, group.role) for engine in now)
            after = wanted.counts.get(group.role, group.replicas)
            if before != after and len(now) < 2:
                found.resizes.append(Resize(role, before, after))
    for name, was, now in upgraded_operators(cluster) if running.engines else ():
        why = f"perhaps all at once, since the operator {name} goes from {was} to {now}"
        found.restarts.extend(
            (g.role, [why]) for track in plan.tracks for g in track.workload.workers
        )
    planned = {group.role for group in cluster.context.running_groups}
    serving = {engine.name for engine in running.serving}
    for step in change.of("remove"):
        if step.engine in serving:
            roles = revisions_of(cluster.deployed.engines[step.engine].item)
            found.stops.extend(sorted(roles.keys() - planned))
        elif step.engine != running.routes.canary:
            found.stops.append(f"{step.engine}, which a failed update left")
        elif not (plan.canary and plan.tracks):
            found.stops.append("the canary")
    return found


def _predecessors(cluster: ClusterState, track: KubernetesPlan) -> list[LiveEngine]:
    """The engines that answer on this track now."""
    running = cluster.deployed.running
    names = [engine.name for engine in running.serving]
    if track is not cluster.context.plan:
        names = [running.routes.canary] if running.routes.canary else []
    elif not names:
        names = [name for name in running.engines if name != running.routes.canary][:1]
    return [cluster.deployed.engines[name] for name in names]


def _replicas(cluster: ClusterState, engine: LiveEngine, role: str) -> int:
    return cluster.deployed.counts_of(engine).get(role, replicas_in(engine.item["spec"], role) or 0)


def _is_replaced(cluster: ClusterState, track: KubernetesPlan, engine: LiveEngine) -> bool:
    return engine is not cluster.deployed.engines.get(track.workload.name)


def _why(cluster: ClusterState, track: KubernetesPlan, role: str, old: LiveEngine) -> list[Reason]:
    context = cluster.context
    changes = role_changes(
        role,
        old.item,
        track.workload.engine,
        lambda name: cluster.facts.get(CONFIG_MAP, name, old.namespace),
        lambda name: context.created(CONFIG_MAP.kind, name) or cluster.get(CONFIG_MAP, name),
    )
    reasons = changes if old.item["kind"] == track.workload.engine["kind"] else []
    if _is_replaced(cluster, track, old):
        return reasons or ["the engine is replaced"]
    if role in restarted_roles(find_drift(cluster)):
        return ["with --refresh, to undo a change made on the cluster"]
    return reasons or ["its pod spec changes"]
