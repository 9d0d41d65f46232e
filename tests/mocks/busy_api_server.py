"""A proxy in front of a real API server, which answers some reads as a busy one does."""

import time
from urllib.parse import parse_qsl

import yaml

from kimi_serving.kube._client import ClusterError
from kimi_serving.rehearsal._web import Handler, Server


class BusyApiServer:
    """Reads whose path holds `path` get `status`, `times` times."""

    def __init__(self, client, path, status, times=float("inf"), retry_after=None):
        self.asked = asked = []

        class Routes(Handler):
            def do_GET(self):
                if path in self.path:
                    asked.append(time.monotonic())
                    if len(asked) <= times:
                        wait = {"Retry-After": str(retry_after)} if retry_after else {}
                        return self.reply(status, {"message": f"busy ({status})"}, wait)
                bare, _, query = self.path.partition("?")
                try:
                    self.reply(200, client.send("GET", bare, query=dict(parse_qsl(query))).data)
                except ClusterError as error:
                    self.reply(error.status, {"message": str(error)})

        self._server = Server(("127.0.0.1", 0), Routes).start()
        self.kubeconfig = yaml.safe_dump(
            {
                "current-context": "busy",
                "clusters": [{"name": "busy", "cluster": {"server": self._server.url}}],
                "contexts": [{"name": "busy", "context": {"cluster": "busy", "user": "busy"}}],
                "users": [{"name": "busy", "user": {}}],
            }
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop()
