"""Finds what keeps a deployed stack's endpoint from answering, whatever its engine does."""

from ..components._endpoint.acceptance import read_acceptance
from ..components._endpoint.proxy import proxy_selector
from ..kube._client import POD, SERVICE, Client
from ..kube._drift import Drift
from ..kube._faults import Fault
from ..kube._objects import is_ready, name_of
from ..stacks._plan.kubernetes.plan import KubernetesPlan

_REFRESH = "run `pulumi up --refresh`, which puts it back."
_WAY_IN = ("Service", "Ingress", "Gateway", "HTTPRoute")
# Clients get their answers without these.
_ASIDE = ("PodMonitor", "PrometheusRule", "PodDisruptionBudget", "ScaledObject")


def endpoint_faults(plan: KubernetesPlan, client: Client, drift: list[Drift]) -> list[Fault]:
    args = plan.endpoint
    faults = [fault for item in drift if (fault := _drift_fault(item))]
    if faults:
        return faults
    if not client.get(SERVICE, args.name, args.namespace):
        return [Fault("missing", args.name, "the Service is missing", _REFRESH)]
    # The file may ask for a proxy that no update has made yet.
    if not client.get(SERVICE, args.proxy_name, args.namespace):
        return []
    if not any(map(is_ready, client.each(POD, args.namespace, proxy_selector(args)))):
        step = "run `pulumi up --refresh`, which starts it or names the cause."
        faults.append(Fault("proxy-down", args.proxy_name, "no pod of the proxy is Ready", step))
    step = "correct `expose`, or what the controller names."
    rejected = read_acceptance(client, args).rejected
    return [*faults, *(Fault("not-accepted", args.name, reason, step) for reason in rejected)]


def _drift_fault(drift: Drift) -> Fault | None:
    kind, name = drift.planned["kind"], name_of(drift.planned)
    if drift.live is None and kind not in _ASIDE:
        return Fault("missing", name, f"the {kind} is missing", _REFRESH)
    if kind in _WAY_IN and any(c.path[0] == "spec" and not c.is_new_field for c in drift.changes):
        return Fault("rerouted", name, f"the {kind} no longer leads where it did", _REFRESH)
    return None
