"""When pods come and go while a test changes a stack."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kimi_serving.kube._objects import dig, is_deleting, name_of
from tests.support import eventually

IDLE_SECONDS = 15
"""Within which a replica that has no request must be gone."""


@dataclass
class PodLife:
    """Times are `time.monotonic()`, and None until it has happened."""

    name: str
    created: float
    started: float | None = None
    deleted: float | None = None
    gone: float | None = None


class PodLives:
    def __init__(self, stack):
        self._stack, self._lives = stack, {}
        self._look()
        self.old = sorted(self._lives.values(), key=lambda life: life.name)

    def __enter__(self):
        self._ending, self._pool = threading.Event(), ThreadPoolExecutor(1)
        self._watching = self._pool.submit(self._watch)
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._pool.shutdown()
        self._watching.result()

    @property
    def new(self):
        return list(self._lives.values())[len(self.old) :]

    def await_old_gone(self):
        eventually(lambda: all(life.gone for life in self.old), 240)

    def _watch(self):
        while not self._ending.wait(0.5):
            self._look()

    def _look(self):
        pods, now = self._stack.workers(), time.monotonic()
        for uid, pod in pods.items():
            life = self._lives.setdefault(uid, PodLife(name_of(pod), now))
            if dig(pod, "status", "containerStatuses", 0, "state", "running"):
                life.started = life.started or now
            if is_deleting(pod):
                life.deleted = life.deleted or now
        for uid in self._lives.keys() - pods.keys():
            life = self._lives[uid]
            life.deleted, life.gone = life.deleted or now, life.gone or now
