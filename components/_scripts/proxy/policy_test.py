"""Find out whether the cluster enforces NetworkPolicy.

One pod answers on two ports, of which a policy admits one. Another pod calls both.
"""

import contextlib
import http.client
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from ..job_io import Fatal, run

_TRIES_IN_A_ROW = 3
_CALL_SECONDS = 1


class _Handler(BaseHTTPRequestHandler):
    timeout = _CALL_SECONDS

    def do_GET(self) -> None:
        self.send_response(204)
        self.end_headers()


def listen(host: str, port: int) -> HTTPServer:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = type("Server", (HTTPServer,), {"address_family": family})((host, port), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _answers(host: str, port: int) -> bool:
    """By HTTP, since a mesh's sidecar accepts every connection itself."""
    with contextlib.closing(http.client.HTTPConnection(host, port, _CALL_SECONDS)) as connection:
        try:
            connection.request("GET", "/")
            return connection.getresponse().status == 204
        except (OSError, http.client.HTTPException):
            return False


def is_enforced(host: str, open_port: int, closed_port: int, seconds: float) -> bool:
    """A network plugin may take `seconds` to apply a policy to a new pod."""
    deadline, blocked, was_reached = time.monotonic() + seconds, 0, False
    while blocked or time.monotonic() < deadline:
        # Silence on the closed port counts only just after an answer on the open one.
        is_up = _answers(host, open_port)
        was_reached |= is_up
        blocked = blocked + 1 if is_up and not _answers(host, closed_port) else 0
        if blocked == _TRIES_IN_A_ROW:
            return True
        time.sleep(0.2)
    if not was_reached:
        raise Fatal(
            f"one pod could not reach another at {host}, on a port that its NetworkPolicy admits."
            "\n  Next: check the pod network, and the namespace's policies on outgoing traffic."
        )
    return False


def main() -> dict[str, Any]:
    env = os.environ
    open_port, closed_port = int(env["OPEN_PORT"]), int(env["CLOSED_PORT"])
    if target := env.get("TARGET"):
        return {"enforced": is_enforced(target, open_port, closed_port, float(env["SECONDS"]))}
    # The closed port first, so that it is never silent for want of a server.
    for port in (closed_port, open_port):
        listen(env["POD_IP"], port)
    time.sleep(float(env["SECONDS"]))
    return {}


if __name__ == "__main__":
    run(main)
