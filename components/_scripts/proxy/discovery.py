"""Tell nginx which pods stand behind each Service, as SRV records on loopback.

The cluster's DNS may be 30 s out of date, and a stopping pod takes requests for only 5 s. So this
watches the API, as kube-proxy does. Whatever it does not know is NXDOMAIN, on which nginx sends
requests to the Service instead.
"""

import contextlib
import http.client
import ipaddress
import json
import os
import signal
import socketserver
import struct
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..kube_api import open_api

DNS_PORT = 18053
PEERS = "peers"
"""The name of the proxy pods that have this pod's revision."""
ANSWERED_FILE = "discovered"
_WATCH_SECONDS = 30
_RETRY_SECONDS = 2
_KEPT_FAILURES = 5
"""A list outlasts this many, so that a blink of the API moves no conversation."""
_A, _AAAA, _SRV = 1, 28, 33
_ANSWER, _TRUNCATED, _NXDOMAIN = 0x8580, 0x0200, 3
_LARGEST_DATAGRAM = 4096  # What nginx reads.
_WEIGHT = 8  # Times 160 points on nginx's ring. More spread conversations more evenly.

Item = dict[str, Any]
Target = tuple[str, int]


class Watch:
    """The stack's objects of one kind. There are none while the API stays unreadable."""

    def __init__(self, plural: str) -> None:
        self.items: dict[str, Item] = {}
        self.has_tried = threading.Event()
        self._plural = plural

    def follow(self) -> None:
        failures = 0
        while True:
            try:
                with self._get() as reply:
                    listed = json.load(reply)
            except (OSError, ValueError, http.client.HTTPException) as error:
                failures += 1
                if failures == _KEPT_FAILURES:
                    self.items = {}
                    effect = "Requests go to any replica, and each pod counts its own limits."
                    print(f"The {self._plural} cannot be listed: {error}. {effect}", flush=True)
                self.has_tried.set()
                time.sleep(_RETRY_SECONDS)
                continue
            if failures >= _KEPT_FAILURES:
                print(f"The {self._plural} are listed again.", flush=True)
            self.items, failures = {i["metadata"]["name"]: i for i in listed["items"]}, 0
            self.has_tried.set()
            with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
                self._watch(listed["metadata"]["resourceVersion"])
            time.sleep(0.5)

    def _watch(self, version: str) -> None:
        asked = {"watch": "1", "resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
        with self._get(**asked) as reply:
            for event in map(json.loads, reply):
                if event["type"] == "ERROR":
                    return
                # A new map, since another thread reads the old one.
                items, name = dict(self.items), event["object"]["metadata"]["name"]
                items[name] = event["object"]
                if event["type"] == "DELETED":
                    del items[name]
                self.items = items

    def _get(self, **query: str) -> http.client.HTTPResponse:
        path = f"/api/v1/namespaces/{os.environ['NAMESPACE']}/{self._plural}"
        asked = urlencode({"labelSelector": os.environ["SELECTOR"], **query})
        return open_api(f"{path}?{asked}", _WATCH_SECONDS + 5 if query else 5)


def ready_targets(pods: list[Item], selector: dict[str, str], port: int) -> list[Target]:
    return [
        (pod["status"]["podIP"], port)
        for pod in pods
        if selector.items() <= pod["metadata"].get("labels", {}).items()
        and "deletionTimestamp" not in pod["metadata"]
        and "podIP" in pod.get("status", {})
        and any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for condition in pod["status"].get("conditions", [])
        )
    ]


def service_targets(service: Item | None, pods: list[Item]) -> list[Target]:
    spec = service["spec"] if service else {}
    port = spec.get("ports", [{}])[0].get("targetPort")
    is_routed = spec.get("selector") and isinstance(port, int)
    return ready_targets(pods, spec["selector"], port) if is_routed else []


def answer(query: bytes, targets_of: Callable[[str], list[Target]], limit: int) -> bytes:
    """A target's name holds its address, so every proxy pod builds the same ring."""
    end, labels = 12, []
    while size := query[end]:
        labels.append(query[end + 1 : end + 1 + size].decode())
        end += 1 + size
    (kind,) = struct.unpack_from("!H", query, end + 1)
    records = []
    if kind == _SRV:
        for host, port in targets_of(labels[2]):
            name = f"{ipaddress.ip_address(host).packed.hex()}-{port}".encode()
            records.append(struct.pack("!HHHB", 0, _WEIGHT, port, len(name)) + name + b"\0")
    else:
        address = bytes.fromhex(labels[0].partition("-")[0])
        records = [address] if kind == (_A if len(address) == 4 else _AAAA) else []
    # Each names the question, by a pointer to it.
    body = b"".join(struct.pack("!HHHIH", 0xC00C, kind, 1, 1, len(r)) + r for r in records)
    flags = _ANSWER | (_NXDOMAIN if kind == _SRV and not records else 0)
    if end + 5 + len(body) > limit:
        flags, records, body = flags | _TRUNCATED, [], b""
    return query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12 : end + 5] + body


def serve(
    address: Target, targets_of: Callable[[str], list[Target]]
) -> list[socketserver.BaseServer]:
    """On UDP, and on TCP for a long list."""

    class Datagram(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            self.wfile.write(answer(self.rfile.read(), targets_of, _LARGEST_DATAGRAM))

    class Stream(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while size := int.from_bytes(self.rfile.read(2), "big"):
                reply = answer(self.rfile.read(size), targets_of, 65535)
                self.wfile.write(len(reply).to_bytes(2, "big") + reply)

    class StreamServer(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    servers = [socketserver.UDPServer(address, Datagram), StreamServer(address, Stream)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return servers


def main() -> None:
    env, pods, services = os.environ, Watch("pods"), Watch("services")
    for watch in (pods, services):
        threading.Thread(target=watch.follow, daemon=True).start()
    for watch in (pods, services):
        watch.has_tried.wait()
    is_asked = threading.Event()

    def targets_of(name: str) -> list[Target]:
        is_asked.set()
        if name == PEERS:
            own = {env["REVISION_LABEL"]: env["REVISION"]}
            return ready_targets(list(pods.items.values()), own, int(env["PEER_PORT"]))
        return service_targets(services.items.get(name), list(pods.items.values()))

    serve((env["DNS_HOST"], int(env["DNS_PORT"])), targets_of)
    # The pod is Ready only once nginx has the first lists.
    is_asked.wait()
    Path(env["RUN_FOLDER"], ANSWERED_FILE).touch()
    threading.Event().wait()


if __name__ == "__main__":
    # As a container's first process it would ignore the signal, and hold up the pod's end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    main()
