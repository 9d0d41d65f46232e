"""A preStop hook. Any edit of this file restarts users' workers."""

import contextlib
import os
import re
import socket
import sys
import time

RANKS = {"DYNAMO_RANK": "DYNAMO_LEADER_ADDRESS", "LWS_WORKER_INDEX": "LWS_LEADER_ADDRESS"}


def wait(port: str, first_seconds: str, busy: str) -> None:
    """Until the first rank's metrics no longer match `busy`, or it has gone."""
    leaders = [os.environ[name] for rank, name in RANKS.items() if os.getenv(rank, "0") != "0"]
    # Looked up once, since the leader's successor takes its name.
    host = str(socket.getaddrinfo(leaders[0], None)[0][4][0]) if leaders else "127.0.0.1"
    time.sleep(int(first_seconds))
    while True:
        with socket.create_connection((host, int(port)), 10) as server:
            server.settimeout(None)
            server.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            if not re.search(busy.encode(), server.makefile("rb").read()):
                return
        time.sleep(1.5)


if __name__ == "__main__":
    with contextlib.suppress(OSError):
        wait(*sys.argv[1:])
