"""Waiting for a deployment, and then for a real answer from it."""

import time
from collections.abc import Callable
from typing import Any

from ....kube._objects import dig
from ....kube._waiting import Report
from ..._scripts.job_io import Fatal
from ..._scripts.smoke.smoke import REQUEST_SECONDS, ask
from .access import CoreWeaveError, api_token, trusted_gateway
from .api import Api
from .args import Body, DeploymentArgs
from .lifecycle import polls
from .specs import (
    DELETING,
    DEPLOYMENT,
    FAILED,
    GATEWAY,
    READY,
    ResourceKind,
    describe,
    status_of,
    takes_our_requests,
)

GATEWAY_SECONDS = 600
DNS_AND_TLS_SECONDS = 900


def endpoint_of(gateway: Body | None) -> str | None:
    """Its OpenAI base URL."""
    endpoints = dig(gateway, "status", "endpoints")
    return f"{trusted_gateway(endpoints[0])}/v1" if endpoints else None


def wait_for_gateway(id_: str, report: Report) -> str:
    gateway = _wait(GATEWAY, id_, GATEWAY_SECONDS, report, lambda item: bool(endpoint_of(item)))
    if not takes_our_requests(gateway):
        raise CoreWeaveError(
            f"The gateway {id_} must have `coreWeaveAuth` and `bodyBasedRouting`. "
            "Use another in `coreweave.gatewayId`, or remove that key."
        )
    return endpoint_of(gateway) or ""


def wait_for_answer(
    args: DeploymentArgs, id_: str, endpoint: str, changed_at: float, report: Report
) -> dict[str, Any]:
    """What the smoke test saw. `changed_at` is when a running deployment was last updated."""
    try:
        return _wait_and_ask(args, id_, endpoint, changed_at, report)
    except (CoreWeaveError, Fatal) as error:
        raise CoreWeaveError(
            f"{error}\n  Deployment: {id_}. It bills for as long as it exists; `pulumi destroy` "
            "removes it.\n  Engine logs, in the Cloud Console's Grafana with the Observability "
            "Viewer role:\n"
            f'    {{cluster="cwinference", container="vllm-server", deployment="{id_}"}}'
        ) from None


def _wait_and_ask(
    args: DeploymentArgs, id_: str, endpoint: str, changed_at: float, report: Report
) -> dict[str, Any]:
    # No field tells which spec a READY is about. So after an update it counts once another status
    # has been seen, or once it has lasted for the settle time: some changes restart nothing.
    doubt_ends = time.monotonic() + args.settle_seconds - max(0, time.time() - changed_at)
    deadline = time.monotonic() + args.load_timeout_seconds + args.settle_seconds

    def is_current(item: Body) -> bool:
        nonlocal doubt_ends
        if status_of(item) != READY:
            doubt_ends = 0
        return time.monotonic() >= doubt_ends

    seconds = args.load_timeout_seconds + max(0, doubt_ends - time.monotonic())
    while True:
        _wait(DEPLOYMENT, id_, seconds, report, is_current)
        failure, result = None, {}
        try:
            result = ask(
                endpoint,
                args.served_model,
                ["text"] if args.smoke.checks is None else args.smoke.checks,
                api_token(),
                report,
                settle_seconds=args.smoke.settle_timeout or DNS_AND_TLS_SECONDS,
                request_seconds=args.smoke.request_timeout or REQUEST_SECONDS,
            )
        except Fatal as error:
            failure = error
        # If a rollout has begun meanwhile, that answer or failure was the old replica's.
        if status_of(Api().get(DEPLOYMENT, id_) or {}) == READY:
            if failure:
                raise failure
            return result
        if (seconds := deadline - time.monotonic()) <= 0:
            raise failure or CoreWeaveError("The deployment does not stay ready.")


def _wait(
    kind: ResourceKind, id_: str, seconds: float, report: Report, is_usable: Callable[[Body], bool]
) -> Body:
    """STATUS_ERROR is not final: it also means a failed probe, or capacity that is on its way."""
    api, seen = Api(attempts=2), ""
    for elapsed in polls(seconds):
        try:
            item = api.get(kind, id_)
        except CoreWeaveError as error:
            if not error.transient:
                raise
            seen = "CoreWeave's API does not answer"
        else:
            if item is None or status_of(item) == DELETING:
                raise CoreWeaveError(
                    f"The {kind.name} {id_} was deleted.\n  Next: `pulumi up` creates a new one."
                )
            seen = describe(item)
            if status_of(item) == FAILED:
                raise CoreWeaveError(
                    f"The {kind.name} has failed: {seen}\n  Next: mend the cause. "
                    "The next `pulumi up` deletes it and creates a new one."
                )
            if is_usable(item) and status_of(item) == READY:
                return item
            if status_of(item) == READY:
                seen += ", which may not be current yet"
        report(f"{kind.name}: {seen}, {elapsed // 60:.0f} of {seconds / 60:.0f} min")
    raise CoreWeaveError(
        f"The {kind.name} is not ready after {seconds:.0f} s: {seen}\n  Next: `pulumi up` again "
        "goes on waiting." + (" `loadTimeout` sets for how long." if kind is DEPLOYMENT else "")
    )
