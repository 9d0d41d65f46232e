"""Running `pulumi up`, and reading its engine's events as they come."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ._workspace import Workspace

Event = dict[str, Any]

_POLL_SECONDS = 0.1
# `timeout` signals its child and then its group, and Pulumi takes two as an order to quit at once.
_SAME_SIGNAL_SECONDS = 0.5


def follow_up(
    workspace: Workspace,
    log: Path,
    on_event: Callable[[Event], None],
    on_interrupt: Callable[[], None],
    echo: bool = False,
) -> bool:
    """Returns whether the update succeeded. Pulumi's output is added to `log`.

    After an interrupt it waits until Pulumi has saved its state, then raises `KeyboardInterrupt`.
    """
    with (
        tempfile.NamedTemporaryFile(dir=workspace.path, suffix=".events") as events,
        log.open("ab") as output,
        log.open("rb") as printed,
    ):
        printed.seek(0, os.SEEK_END)
        options = ["--yes", "--skip-preview", "--color", "never", "--event-log", events.name]
        pulumi = subprocess.Popen(
            workspace.command("up", *options),
            cwd=workspace.path,
            # The Automation API unlocks `--event-log` in the same way.
            env=workspace.env | {"PULUMI_DEBUG_COMMANDS": "true"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        with Path(events.name).open("rb") as written, _forwarding_signals(pulumi) as interrupts:
            has_ended = is_told = False
            while not has_ended:
                time.sleep(_POLL_SECONDS)
                has_ended = pulumi.poll() is not None
                if interrupts and not is_told:
                    is_told = True
                    on_interrupt()
                for line in _new_lines(printed) if echo else ():
                    print(line, end="", file=sys.stdout, flush=True)
                for line in _new_lines(written):
                    on_event(json.loads(line))
    if interrupts:
        raise KeyboardInterrupt
    return pulumi.returncode == 0


def _new_lines(file: BinaryIO) -> Iterator[str]:
    """A line that is still being written is left for the next call."""
    while (line := file.readline()).endswith(b"\n"):
        yield line.decode(errors="replace")
    file.seek(-len(line), os.SEEK_CUR)


@contextlib.contextmanager
def _forwarding_signals(pulumi: subprocess.Popen[bytes]) -> Iterator[list[float]]:
    """Pulumi has a session of its own, so it hears of each once, whether by key or by `kill`."""
    times: list[float] = []

    def interrupt(*_: object) -> None:
        if not times or time.monotonic() - times[-1] > _SAME_SIGNAL_SECONDS:
            times.append(time.monotonic())
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pulumi.pid, signal.SIGINT)

    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [number for number in signals if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield times
    finally:
        if pulumi.poll() is None and not times:
            interrupt()
        pulumi.wait()
        for number, handler in before.items():
            signal.signal(number, handler)
