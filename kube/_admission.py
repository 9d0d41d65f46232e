"""Waiting for an operator's admission webhook, which answers a moment after its pod is Ready."""

from ._client import Client, ClusterError
from ._objects import KubeObject
from ._waiting import Progress, Report, wait_until

_UNREACHABLE = "failed calling webhook"


async def wait_for_webhooks(
    client: Client, item: KubeObject, report: Report, timeout_seconds: float = 300
) -> None:
    """Pulumi's provider tries only once. Any other refusal is left for it to report."""

    def look() -> Progress:
        try:
            client.apply(item, dryRun="All")
        except ClusterError as error:
            return Progress(_UNREACHABLE not in str(error), f"waiting for the operator: {error}")
        return Progress(True, "")

    advice = "check that the operator's pod is Ready, and that the API server can reach it."
    await wait_until(look, timeout_seconds, report, advice)
