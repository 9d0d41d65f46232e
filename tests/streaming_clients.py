"""Clients that stream without pause, and count what they lose."""

import collections
import http.client
import json
import threading
import time
from urllib.parse import urlsplit

from tests.support import QUESTION, eventually

LEAST_REQUESTS = 500


class StreamingClients:
    """A cut stream is still HTTP 200, so a request counts only if it ends with a finish reason."""

    def __init__(self, stack, count=56):
        self._url, self._headers = urlsplit(stack.base_url), stack.headers
        self._body = json.dumps(
            {**QUESTION, "model": stack.plan.recipe.served_model, "stream": True}
        )
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(count)]
        self.outcomes = []

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        eventually(lambda: self.outcomes)
        return self

    def __exit__(self, failure, *_):
        if not failure:
            eventually(lambda: len(self.outcomes) >= LEAST_REQUESTS, 120)
        self._ending.set()
        for thread in self._threads:
            thread.join()

    @property
    def lost(self):
        return collections.Counter(o for o in self.outcomes if o not in ("stable", "canary"))

    def _run(self):
        while not self._ending.is_set():
            self.outcomes.append(outcome := self._ask())
            if outcome not in ("stable", "canary"):
                time.sleep(0.5)

    def _ask(self):
        connection = http.client.HTTPConnection(self._url.netloc, timeout=30)
        try:
            connection.request("POST", "/v1/chat/completions", self._body, self._headers)
            reply = connection.getresponse()
            if reply.status != 200:
                return f"HTTP {reply.status}"
            finished = b'"finish_reason": "stop"' in reply.read()
            return reply.headers.get("X-Kimi-Track", "stable") if finished else "cut"
        except (OSError, http.client.HTTPException) as error:
            return type(error).__name__
        finally:
            connection.close()
