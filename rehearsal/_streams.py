"""Counts the requests that each simulated pod is answering, and knows which pods still run."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass
class PodStreams:
    open: int = 0
    finished: int = 0
    failed: int = 0
    tokens: int = 0
    stopped: bool = False
    """Its process has ended, and every stream that it was part of is cut."""
    terminated: bool = False
    """It has had SIGTERM."""


class Cut(Exception):
    """A pod stopped in the middle of an answer."""


class StreamCounts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pods: dict[str, PodStreams] = defaultdict(PodStreams)

    def __getitem__(self, uid: str) -> PodStreams:
        with self._lock:
            return self._pods[uid]

    @contextlib.contextmanager
    def answering(self, uids: Sequence[str]) -> Iterator[list[PodStreams]]:
        pods, ok = [self[uid] for uid in dict.fromkeys(uids)], False
        with self._lock:
            for pod in pods:
                pod.open += 1
        try:
            yield pods
            ok = True
        finally:
            with self._lock:
                for pod in pods:
                    pod.open, pod.finished, pod.failed = (
                        pod.open - 1,
                        pod.finished + ok,
                        pod.failed + (not ok),
                    )
