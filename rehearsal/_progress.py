"""Saying what is going on, on standard error."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_REMINDER_SECONDS = 30


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a step, and keep saying so while it takes long. Steps may run side by side."""
    started = time.monotonic()
    finished = threading.Event()

    def remind() -> None:
        while not finished.wait(_REMINDER_SECONDS):
            say(f"    {time.monotonic() - started:.0f} s: {title}")

    say(f"==> {title}")
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
