"""Polling a cluster from a Pulumi program without blocking it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from ._client import Client, ClusterError
from ._objects import KubeObject

Report = Callable[[str], None]

# An API server that has just restarted answers 401 and 403 until its caches are full.
_REFUSAL_SECONDS = 15


class WaitFailed(Exception):
    """What was waited for will not happen. The message names the cause and the next step."""


@dataclass(frozen=True)
class Progress:
    done: bool
    summary: str
    steps: int = 0
    """How far it has come. Each new high starts the timeout again."""


async def wait_until(
    look: Callable[[], Progress],
    timeout_seconds: float,
    report: Report,
    on_timeout: str | Callable[[], str],
) -> None:
    """Call `look` until it is done or raises `WaitFailed`. A cluster that blinks is ridden out.

    `on_timeout` is the next step, or a function that gives a whole explanation.
    """
    started = advanced = unrefused = time.monotonic()
    shown, furthest = None, 0
    while True:
        try:
            progress = await asyncio.to_thread(look)
            unrefused = time.monotonic()
        except ClusterError as error:
            if error.transient:
                unrefused = time.monotonic()
            elif time.monotonic() - unrefused > _REFUSAL_SECONDS:
                raise WaitFailed(f"The cluster refused to say how it is going: {error}") from None
            progress = Progress(False, f"cannot reach the cluster, trying again: {error}")
        if progress.done:
            return
        if progress.summary != shown:
            report(shown := progress.summary)
        now = time.monotonic()
        if progress.steps > furthest:
            furthest, advanced = progress.steps, now
        if now - advanced > timeout_seconds:
            is_step = isinstance(on_timeout, str)
            advice = f"  Next: {on_timeout}" if is_step else await asyncio.to_thread(on_timeout)
            raise WaitFailed(f"Gave up after {now - started:.0f} s at: {shown}\n{advice}")
        # Quick at first, when a small change may finish at once; gentle over a long load.
        await asyncio.sleep(min(3, max(0.3, (now - started) / 30)))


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
