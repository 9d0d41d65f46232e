"""What a change costs, in words: bytes through this machine, GPUs and outage."""

from typing import TYPE_CHECKING

from ....components._platforms.coreweave.args import Body
from ....components._platforms.coreweave.bucket_diff import size_text
from ....components._platforms.coreweave.lifecycle import is_lost
from ....components._platforms.coreweave.specs import DEPLOYMENT, GATEWAY, READY, id_of, status_of
from ....kube._objects import dig
from ..._plan.base import Outputs
from ..._plan.coreweave.plan import UNKNOWN_GATEWAY, CoreWeavePlan
from ..money import money_lines
from .api import Organization

if TYPE_CHECKING:
    from ....components._platforms.coreweave.bucket_diff import BucketDiff

# CoreWeave says that these interrupt service, however many replicas there are.
_INTERRUPTING = ("runtime.engine", "model.name", "model.path")


def weights_line(plan: CoreWeavePlan, found: "BucketDiff | None") -> str:
    """`found` is None where the bucket or the hub was not asked."""
    staging = plan.staging
    verified = ""
    if found and found.unverified:
        verified = (
            f" {len(found.unverified)} files ({size_text(found.unverified_bytes)}) came another "
            "way, and are read once to check their hashes."
        )
    if not staging.upload or (found and not found.missing):
        return f"Weights: {staging.uri} is used as it is. Nothing is uploaded.{verified}"
    if found:
        amount = f"{size_text(found.missing_bytes)} in {len(found.missing)} files"
    else:
        sizes = [plan.recipe.gigabytes(snapshot.repo) for snapshot in staging.snapshots.values()]
        known = f", up to about {size_text(sum(filter(None, sizes)) * 1e9)}," if all(sizes) else ""
        amount = f"whatever the bucket lacks{known}"
    origin = " and ".join(dict.fromkeys(s.source or "the hub" for s in staging.snapshots.values()))
    return (
        f"Weights: {amount} will cross this machine, from {origin} to {staging.uri}. "
        f"To send them from another host, run `kimi-serving stage FILE` there first.{verified}"
    )


def gpus_line(plan: CoreWeavePlan, previous: Outputs, org: Organization | None) -> str:
    args = plan.deployment
    before = _gpus_before(previous, org)
    after = 0 if args.paused else plan.gpus
    line = f"GPUs: {after}" if before is None else f"GPUs: {before} -> {after}"
    if args.paused:
        return f"{line}. The deployment is disabled, and keeps its address."
    most = args.gpu_count * args.max_replicas
    classes = " or ".join(args.capacity_classes) or "any capacity"
    return f"{line} ({args.instance_type}, {classes})" + (
        f", and up to {most} under load" if most > after else ""
    )


def canary_lines(plan: CoreWeavePlan) -> list[str]:
    if plan.canary is None or plan.deployment.paused:
        return []
    weight = plan.canary.deployment.traffic_weight
    share = weight / (weight + plan.deployment.traffic_weight or 1)
    return [f"Canary: {plan.canary.gpus} more GPUs, and {share:.1%} of the requests"]


def _gpus_before(previous: Outputs, org: Organization | None) -> int | None:
    if org:
        return _gpus_of(org.ours(DEPLOYMENT))
    return int(previous["gpus"]) if "gpus" in previous else None


def price_lines(plan: CoreWeavePlan, previous: Outputs, org: Organization | None) -> list[str]:
    args = plan.deployment
    more = plan.canary.gpus if plan.canary else 0
    after = (0, 0) if args.paused else (plan.gpus + more, args.gpu_count * args.max_replicas + more)
    return money_lines(plan.stack.settings.gpu_hour_price, _gpus_before(previous, org), *after)


def change_lines(org: Organization) -> list[str]:
    plan, before = org.plan, org.ours(DEPLOYMENT)
    if before is None:
        was = org.previous.get("deploymentId")
        gone = f"The deployment {was} no longer exists. " if was else ""
        return [f"{gone}Outage: none, since nothing is serving."]
    old_gateway, gateway, live = org.ours(GATEWAY), org.stays(GATEWAY), before["spec"]
    loading = f"until the engine has loaded, up to {plan.deployment.load_timeout_seconds // 60} min"
    moves = [] if gateway else ["The gateway is new, so the endpoint's address may change."]
    # A gateway that has failed must go before its successor, and takes its deployment along.
    if org.stays(DEPLOYMENT) is None or (old_gateway and is_lost(old_gateway)):
        return [
            f"The deployment {live['name']} is deleted, then created.",
            *moves,
            f"Outage: {loading}.",
        ]
    wanted = plan.deployment.body(id_of(gateway) if gateway else UNKNOWN_GATEWAY)
    changed = DEPLOYMENT.differences(live, {**wanted, "name": live["name"]})
    if not changed:
        return ["Outage: none. The deployment does not change."]
    if live.get("disabled") or status_of(before) != READY:
        outage = "none, since nothing is serving"
    elif plan.deployment.paused:
        outage = "until `paused` is removed"
    elif set(changed) & set(_INTERRUPTING):
        outage = loading
    elif min(live["autoscaling"]["min"], plan.deployment.min_replicas) < 2:
        outage = f"possible with one replica, {loading}"
    else:
        outage = "none expected with two or more replicas"
    return [f"The deployment changes in: {', '.join(changed)}.", *moves, f"Outage: {outage}."]


def _gpus_of(item: Body | None) -> int:
    if item is None or item["spec"].get("disabled"):
        return 0
    spec = item["spec"]
    return dig(spec, "resources", "gpuCount", default=0) * dig(
        spec, "autoscaling", "min", default=1
    )
