"""Reads whether a controller has accepted the Ingress, the route or the load balancer."""

from dataclasses import dataclass

from ...kube._client import Client, Kind
from ...kube._events import Events
from ...kube._objects import KubeObject, dig, name_of
from ...kube._waiting import Progress, Report, WaitFailed, wait_until
from .args import EndpointArgs
from .exposure import exposure_objects

_REQUIRED = {"Gateway": ("Accepted",), "HTTPRoute": ("Accepted", "ResolvedRefs")}


@dataclass(frozen=True)
class Acceptance:
    rejected: list[str]
    """Each with its controller's own words."""
    unanswered: list[str]


def read_acceptance(client: Client, args: EndpointArgs) -> Acceptance:
    found, events = Acceptance([], []), Events(client, args.namespace)
    for item in exposure_objects(args).values():
        live = client.get(Kind.of(item), name_of(item), args.namespace)
        if live is None or item["kind"].endswith("Policy"):
            continue
        what = f"the {item['kind']} {name_of(item)}"
        is_accepted, reasons = (
            _conditions(live) if item["kind"] in _REQUIRED else _address(live, events)
        )
        if reasons:
            found.rejected.append(f"{what} is not accepted: {'; '.join(reasons)}")
        elif not is_accepted:
            found.unanswered.append(what)
    return found


def _conditions(live: KubeObject) -> tuple[bool, list[str]]:
    status, required = live.get("status", {}), _REQUIRED[live["kind"]]
    current = [
        entry
        for holder in status.get("parents", [status])
        for entry in holder.get("conditions", [])
        if entry["type"] in required
        and entry.get("observedGeneration") == live["metadata"]["generation"]
    ]
    reasons = [
        f"{entry['type']} is False ({entry.get('reason')}): {entry.get('message', '')}"
        for entry in current
        if entry["status"] == "False"
    ]
    return {entry["type"] for entry in current if entry["status"] == "True"} == {*required}, reasons


def _address(live: KubeObject, events: Events) -> tuple[bool, list[str]]:
    """An Ingress and a Service have no conditions. An address is the word that they get."""
    if dig(live, "status", "loadBalancer", "ingress"):
        return True, []
    own = (e for e in events.all if e["involvedObject"].get("uid") == live["metadata"]["uid"])
    warnings = [f"{e.get('reason')}: {e.get('message')}" for e in own if e.get("type") == "Warning"]
    return False, warnings[-1:]


async def wait_for_acceptance(client: Client, args: EndpointArgs, report: Report) -> list[str]:
    """Returns what no controller has answered for. Raises `WaitFailed` if one says no.

    A rejection is waited out too, since a controller may see a route before its Service.
    """
    assert args.expose
    latest: Acceptance | None = None

    def look() -> Progress:
        nonlocal latest
        latest = read_acceptance(client, args)
        waiting = [*latest.rejected, *(f"waiting for {what}" for what in latest.unanswered)]
        return Progress(not waiting, "; ".join(waiting))

    try:
        await wait_until(look, args.expose.accept_timeout, report, "check the cluster.")
    except WaitFailed:
        if latest is None:
            raise
        if latest.rejected:
            step = "correct `expose`, or what the controller names. On GKE set `expose.gke: true`."
            raise WaitFailed("\n".join([*latest.rejected, f"  Next: {step}"])) from None
    return latest.unanswered if latest else []
