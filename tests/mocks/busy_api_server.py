"""A proxy in front of a real API server, which answers some reads as a busy one does."""

import time

import yaml

from kimi_serving.rehearsal._web import Handler, Server


class BusyApiServer:
    """Requests whose path holds `path` get `status`, `times` times, with any `page` as the body."""

    def __init__(self, client, path, status, times=float("inf"), retry_after=None, page=None):
        self.asked = asked = []

        class Routes(Handler):
            def do_GET(self):
                self.body()
                if path in self.path:
                    asked.append(time.monotonic())
                    if len(asked) <= times:
                        wait = {"Retry-After": str(retry_after)} if retry_after else {}
                        return self.reply(status, page or {"message": f"busy ({status})"}, wait)
                credentials = client.configuration.auth_settings().values()
                headers = {entry["key"]: entry["value"] for entry in credentials}
                answer = client._pool.request("GET", client.server + self.path, headers=headers)
                self.reply(answer.status, answer.data)

            do_DELETE = do_GET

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
