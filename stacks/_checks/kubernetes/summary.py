"""The cost of an update in words, for the preview and for `kimi-serving check`."""

from collections.abc import Iterable, Iterator

from ....inputs._problems import by_role, counted, listed
from ..._change.model import Change, Goal, OutageCause
from ..._change.words import step_lines, time_text
from ..._plan.difference import Departure, Difference, Reason
from ..money import money_lines
from ..redaction import LONGEST_VALUE, departure_text, without_secrets
from .clients import ClientChanges
from .cost import Cost, Download, PodChanges
from .drift import drift_lines
from .outage import LostRequests, Outage, OutageKind

DRIFT_TITLE = "Changed on the cluster, and undone by `pulumi up --refresh`"
_MOST_DEPARTURES = 20
_MOST_REASONS = 6
_MOST_STEPS = 14
_INNER_ADDRESS = "yes, at the old address inside the cluster. The public one"
_OUTAGES: dict[OutageKind, str] = {
    "nothing-serving": "none, since nothing is serving",
    "none": "none",
    "less-capacity": "none, but less capacity while replicas are replaced in turn",
    "load": "yes, since the old engine stops first and the new one then loads the weights",
    "restart": "yes, until the pods that restart are ready again",
    "paused": "yes, for as long as the stack is paused",
    "old-address": "yes, at the old address, which goes with the old name",
    "old-inner-address": f"{_INNER_ADDRESS} stays up",
    "both-addresses": f"{_INNER_ADDRESS} is made again in the new namespace",
}
_REMEDIES: dict[OutageCause, str] = {
    "in-place": "To avoid it, remove `rollout.strategy: inPlace`.",
    "no-spare": "To avoid it, free {gpus} GPUs for the new engine to start on.",
    "other-shape": "New replicas do not fit where the old ran. To avoid it, free {gpus} GPUs.",
    "one-engine": "This target cannot run two engines at once.",
    "restart": "To avoid it, give the role a second replica.",
}
_LOSSES: dict[LostRequests, str] = {
    "no-drain": "the pods that stop were started with no drain, so their streams are cut",
    "router": "Infera before v0.2.10 sends a worker requests until it has stopped, so a busy one "
    "waits for the whole drain and its streams are then cut. `rollout.strategy: blueGreen` avoids "
    "that in a change of the pods",
    "no-proxy": "a client that is connected straight to an old pod is cut off when it stops",
    "two-model-ids": "while both engines serve, each answers 404 for the other's model id",
}


def cost_lines(cost: Cost, gpu_hour_price: float | None) -> Iterator[str]:
    yield f"Download: {_downloads(cost.downloads)}"
    if cost.canary_downloads is not None:
        yield f"Download for the canary: {_downloads(cost.canary_downloads)}"
    if kept := [f"{name} stays at {commit}" for name, commit in cost.cache.kept_commits.items()]:
        yield f"In the new cache: {'; '.join(kept)}"
    for storage in cost.cache.left_behind:
        yield f"Left behind: {storage}, with its weights. It keeps its storage until you delete it"
    if cost.pods and cost.outage:
        yield from _pod_lines(cost.pods)
        yield from _outage_lines(cost.outage)
        yield f"GPUs: {cost.gpus_before} -> {cost.gpus_after}"
    else:
        yield "Restarts and outage: not known without the cluster"
        yield f"GPUs: {cost.gpus_after} afterwards"
    if cost.rollout:
        yield from _rollout_lines(*cost.rollout)
    # Under a schedule, what is held at this hour says nothing of a month.
    before = None if cost.has_schedule else cost.gpus_before
    yield from money_lines(gpu_hour_price, before, *cost.gpu_range)
    yield from _section("Clients", _client_lines(cost.clients))
    yield from _section(DRIFT_TITLE, drift_lines(cost.drift))


def departure_lines(departures: list[Departure], cost: Cost) -> list[str]:
    """Of a stack that is serving they are only counted, since the cost has any that is new."""
    title = "Departs from the published recipe"
    found = by_role((item.section, departure_text(item)[:300]) for item in departures)
    if found and cost.outage and cost.outage.kind != "nothing-serving":
        return [f"{title}: {counted(len(found), 'value')}; see `kimi-serving render --explain`"]
    if len(found) > _MOST_DEPARTURES:
        more = len(found) - _MOST_DEPARTURES
        found[_MOST_DEPARTURES:] = [f"and {more} more: see `kimi-serving render --explain`"]
    return _section(title, found) or [f"{title}: none"]


def _section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return [f"{title}:", *indented] if indented else []


def _downloads(downloads: list[Download]) -> str:
    if not downloads:
        return "none"
    parts = [
        f"{item.checkpoint}, {'up to ' * (not item.is_certain)}{item.size}"
        if item.size
        else f"{item.checkpoint}, of unknown size"
        for item in downloads
    ]
    each = f", to each of {downloads[0].copies} nodes" if downloads[0].copies > 1 else ""
    kept = "" if all(item.is_certain for item in downloads) else " (less what the cache holds)"
    return f"{'; '.join(parts)}{each}{kept}"


def _pod_lines(pods: PodChanges) -> Iterator[str]:
    yield from _section("Restarts", _restart_lines(pods)) or ["Restarts: none"]
    starts, stops = [], []
    for role, before, after in pods.resizes:
        line = f"{role} {before} -> {counted(after, 'replica')}"
        (starts if before < after else stops).append(line)
    for title, lines in (("Starts", starts), ("Stops", [*stops, *dict.fromkeys(pods.stops)])):
        if lines:
            yield f"{title}: {', '.join(lines)}"


def _restart_lines(pods: PodChanges) -> list[str]:
    pairs = []
    for role, reasons in pods.restarts:
        pairs += [(role, _reason(reason)) for reason in reasons[:_MOST_REASONS]]
        if len(reasons) > _MOST_REASONS:
            pairs.append((role, f"and {len(reasons) - _MOST_REASONS} more"))
    return by_role(pairs)


def _reason(reason: Reason) -> str:
    if isinstance(reason, Difference) and reason.name != "image":
        longest = max(len(reason.before or ""), len(reason.after or ""))
        reason = f"{reason.name} changes" if longest > LONGEST_VALUE else reason
    return without_secrets(reason)


def _outage_lines(outage: Outage) -> Iterator[str]:
    yield f"Outage: {_OUTAGES[outage.kind]}"
    if outage.cause:
        yield f"  {_REMEDIES[outage.cause].format(gpus=outage.gpus_to_free)}"
    if outage.gate_seconds:
        yield (
            f"  The gate adds up to {time_text(outage.gate_seconds)} to it, and if the gate fails "
            "it lasts until you go back. `eval.gate: false` serves the new engine unscored."
        )
    for name, version in outage.operator_upgrades.items():
        yield (
            f"  That leaves aside the upgrade of {name}, in which it may restart every worker. To "
            f'keep it as it is, set `operators.{name}.version: "{version}"`.'
        )
    yield from (f"  Requests are lost: {_LOSSES[loss]}." for loss in outage.losses)


def _rollout_lines(goal: Goal, change: Change) -> list[str]:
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


def _client_lines(clients: ClientChanges) -> Iterator[str]:
    fate = "stays open inside the cluster" if clients.old_address_stays else "stops answering"
    auth = (
        "requests without a key get 401"
        if clients.has_own_keys
        else "requests need your gateway's credentials"
    )
    for term, (old, new) in clients.terms.items():
        if line := {
            "endpoint": f"the address becomes {new}; {old} {fate}",
            "servedModel": f"the model id becomes {new}; requests for {old} get 404",
            "auth": "no key is checked any more" if new == "none" else auth,
            "aliases": f"the model's aliases become {new}, from {old}",
            "limits": f"`expose.limits` count for {new}, where they counted for {old}",
            "canary": f"the canary's share of the requests becomes {new}, from {old}",
            "namespaces": f"the namespaces that may connect become {new}, from {old}",
            "media": f"a request's media URLs may name {new}, where they could name {old}",
        }.get(term):
            yield line
    if gone := clients.revoked_keys:
        yield f"requests with the removed key{'s' * (len(gone) > 1)} {listed(gone)} get 401"
