"""A named cause, and the decision that it has lasted long enough to be certain."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ._objects import KubeObject, gpus_of, is_finished

# How long a sign has to last. A healthy start shows each of them for a moment.
AT_ONCE = 0
BRIEF = 10
CONTROLLER_ROUND = 20
"""Two passes of an autoscaler or an operator."""
AUTOSCALER_ROUND = 150
"""The cluster autoscaler says nothing of a GPU pod for 30 s, or longer if it is told to."""
SLOW = 180
LONG = 600
NEVER = math.inf
"""Worth showing, and no reason to stop."""

_LEAST_PATIENCE = 5
_LINE_LIMIT = 400
_NOISE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TOKEN = re.compile(r"\b(hf_[A-Za-z0-9]{20,}|nvapi-[-\w]{20,})")


@dataclass(frozen=True)
class Fault:
    kind: str
    """A stable name, such as `image-pull`."""
    pod: str
    """The pod, or the engine object where no pod is at fault."""
    reason: str
    next_step: str
    log: str = ""
    patience: float = AT_ONCE
    is_firm: bool = False
    """Whether `patience` holds under a short timeout too."""
    recurs: bool = False
    """Whether another start would end the same way."""
    note: str = ""
    """The cluster's own words, shown while the wait goes on."""

    def __str__(self) -> str:
        log = "".join(f"\n    | {line}" for line in self.log.splitlines())
        return f"{self.pod}: {self.reason} [{self.kind}]{log}\n  Next: {self.next_step}"


def tidy(log: str, line_limit: int = _LINE_LIMIT) -> str:
    """A log fit to show: a progress bar's last state, no terminal codes and no vendor's token."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
    cleaned = (_TOKEN.sub("[secret]", _NOISE.sub("", line)).rstrip() for line in lines)
    return "\n".join(line[:line_limit] for line in cleaned if line)


def gpus_held(pods: Iterable[KubeObject]) -> int:
    bound = [pod for pod in pods if pod["spec"].get("nodeName") and not is_finished(pod)]
    return sum(gpus_of(pod["spec"]) for pod in bound)


class Patience:
    """Remembers how long each fault has been seen without a break."""

    def __init__(self, timeout_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        # Under a short timeout the cause is still named before the time is up.
        self._most = max(_LEAST_PATIENCE, timeout_seconds / 10)
        self._clock = clock
        self._since: dict[tuple[str, str], float] = {}

    def certain(self, faults: list[Fault]) -> list[Fault]:
        now = self._clock()
        timed = {(fault.kind, fault.pod): fault for fault in faults if fault.patience != NEVER}
        self._since = {key: self._since.get(key, now) for key in timed}
        return [
            fault
            for key, fault in timed.items()
            if now - self._since[key]
            >= (fault.patience if fault.is_firm else min(fault.patience, self._most))
        ]


def notes(faults: Iterable[Fault]) -> list[str]:
    """One for each kind, since the words differ from pod to pod."""
    by_kind = {fault.kind: fault.note for fault in faults if fault.note}
    return [tidy(note).replace("\n", " ") for note in by_kind.values()]


def explain(faults: list[Fault]) -> str:
    """Each kind once, since the pods of a role tend to fail alike."""
    by_kind: dict[str, list[Fault]] = {}
    for fault in faults:
        by_kind.setdefault(fault.kind, []).append(fault)
    lines = []
    for first, *rest in by_kind.values():
        lines.append(str(first))
        if others := sorted({fault.pod for fault in rest} - {first.pod}):
            lines.append(f"  Likewise: {', '.join(others[:8])}{', ...' * (len(others) > 8)}")
    return "\n".join(lines)
