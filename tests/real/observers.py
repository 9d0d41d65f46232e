"""What clients get, and when pods come and go, while a test changes a stack."""

import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from kimi_serving.kube._objects import dig, is_deleting, name_of
from tests.support import QUESTION, eventually


class _Repeating:
    """Calls `step` again and again in `count` threads, for as long as it is entered."""

    count = 1

    def __enter__(self):
        self._ending, self._pool = threading.Event(), ThreadPoolExecutor(self.count)
        self._threads = [self._pool.submit(self._repeat) for _ in range(self.count)]
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def _repeat(self):
        while not self._ending.is_set():
            self.step()


class Clients(_Repeating):
    """Each streams from the scripted engine without pause."""

    def __init__(self, outputs, count, keep_connections=False):
        self.count, self.outcomes = count, []
        self._request = {**QUESTION, "model": outputs["servedModel"], "stream": True, "seconds": 1}
        limits = httpx.Limits(max_keepalive_connections=count if keep_connections else 0)
        self._http = httpx.Client(base_url=outputs["endpoint"], limits=limits, timeout=20)

    def __enter__(self):
        super().__enter__()
        eventually(lambda: self.outcomes)
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._http.close()

    @property
    def lost(self):
        assert "whole" in self.outcomes, self.outcomes
        return collections.Counter(outcome for outcome in self.outcomes if outcome != "whole")

    def step(self):
        try:
            reply = self._http.post("chat/completions", json=self._request)
            is_whole = '"finish_reason": "stop"' in reply.text
            self.outcomes.append("whole" if is_whole else f"HTTP {reply.status_code}")
        except httpx.TransportError as error:
            self.outcomes.append(type(error).__name__)
        if self.outcomes[-1] != "whole":
            time.sleep(0.5)


@dataclass
class PodLife:
    """Times are `time.monotonic()`, and None until it has happened."""

    name: str
    created: float
    started: float | None = None
    deleted: float | None = None
    gone: float | None = None


class PodLives(_Repeating):
    def __init__(self, stack):
        self._stack, self._lives = stack, {}
        self.step()
        self.old = sorted(self._lives.values(), key=lambda life: life.name)

    @property
    def new(self):
        return list(self._lives.values())[len(self.old) :]

    def await_old_gone(self):
        eventually(lambda: all(life.gone for life in self.old), 240)

    def step(self):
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
        time.sleep(0.5)
