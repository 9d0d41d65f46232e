"""Polling a cluster from a Pulumi program without blocking it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from .client import ClusterError

Report = Callable[[str], None]


class WaitFailed(Exception):
    """What was waited for will not happen. The message names the cause and the next step."""


@dataclass(frozen=True)
class Progress:
    done: bool
    summary: str


async def wait_until(
    look: Callable[[], Progress], timeout_seconds: float, report: Report, on_timeout: str
) -> None:
    """Call `look` until it is done or raises `WaitFailed`. A cluster that blinks is ridden out."""
    started = time.monotonic()
    shown = None
    while True:
        try:
            progress = await asyncio.to_thread(look)
        except ClusterError as error:
            if not error.transient:
                raise WaitFailed(f"The cluster refused to say how it is going: {error}") from None
            progress = Progress(False, f"cannot reach the cluster, trying again: {error}")
        if progress.done:
            return
        if progress.summary != shown:
            report(shown := progress.summary)
        elapsed = time.monotonic() - started
        if elapsed > timeout_seconds:
            raise WaitFailed(f"Gave up after {elapsed:.0f} s at: {shown}\n  Next: {on_timeout}")
        # Quick at first, when a small change may finish at once; gentle over a long load.
        await asyncio.sleep(min(5, max(0.3, elapsed / 30)))
