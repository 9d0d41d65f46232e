"""Waits for something on this machine to come up."""

from collections.abc import Callable
from typing import TypeVar

import tenacity

Found = TypeVar("Found")


def poll(look: Callable[[], Found], seconds: float) -> Found:
    """The first true result of `look`, or else its last."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda found: not found),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_delay(seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(look)
