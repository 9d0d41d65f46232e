"""What the proxy adds to the time to the first token, while 200 streams are open.

Run `python -m benchmarks.proxy` on an otherwise idle machine.

A real nginx runs the generated config over plain HTTP, with named keys, a rate and a concurrency
limit on each, the media filter and the access log. A second one is the guard in the engine's pod.
Behind it a stand-in engine sends its first token at once, so that the whole difference is theirs.
Another process holds 200 streams of 50 tokens a second on the path that is being measured. Requests
of 4 KB go one at a time, at random moments, on a kept connection and on a new one. The two paths
take turns, five times each.
"""

import asyncio
import contextlib
import json
import multiprocessing
import random
import socket
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any

from kimi_serving.components._endpoint.settings import Limits
from kimi_serving.rehearsal._processes import free_port
from tests.components.test_endpoint_proxy import CHAT, CONFIG, bearer, running
from tests.components.test_guard import guarding
from tests.support import eventually

STREAMS, TOKENS_A_SECOND = 200, 50
ROUNDS, REQUESTS = 5, 200
TARGET_MS = 2
KEYS = {"load": "key-of-the-load", "probe": "key-of-the-probe"}
LIMITS = {"requestsPerMinute": 60_000, "concurrent": 250, "keys": {"probe": {"concurrent": 10}}}
_EVENT = b'data: {"choices":[{"index":0,"delta":{"content":"token"},"finish_reason":null}]}\n\n'
_TOKEN = b"%x\r\n%s\r\n" % (len(_EVENT), _EVENT)
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_END = b"0\r\n\r\n"


def _request(key: str, endless: bool) -> bytes:
    message = {"role": "user", "content": "word " * 800}
    body = json.dumps({"model": "endless" if endless else "kimi", "messages": [message]})
    head = f"POST {CHAT} HTTP/1.1\r\nHost: kimi\r\nAuthorization: Bearer {KEYS[key]}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


async def _engine(port: int) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                endless = b'"endless"' in await reader.readexactly(length)
                writer.write(_HEAD + _TOKEN)
                due = time.monotonic() + random.random() / TOKENS_A_SECOND
                while endless:
                    await asyncio.sleep(due - time.monotonic())
                    writer.write(_TOKEN)
                    await writer.drain()
                    due += 1 / TOKENS_A_SECOND
                writer.write(_END)

    server = await asyncio.start_server(serve, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


async def _load(port: int, opened: Any, tokens: Any) -> None:
    async def hold() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(_request("load", endless=True))
        assert (await reader.readline()).startswith(b"HTTP/1.1 200")
        opened.value += 1
        try:
            while data := await reader.read(65536):
                tokens.value += data.count(b"data:")
        finally:
            opened.value -= 1

    await asyncio.gather(*(hold() for _ in range(STREAMS)))


@contextlib.contextmanager
def _process(main: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> Iterator[None]:
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: asyncio.run(main(*arguments)))
    child.start()
    try:
        yield
    finally:
        child.kill()
        child.join()


def _connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=10)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _first_token_ms(port: int, kept: socket.socket | None) -> float:
    request, received = _request("probe", endless=False), b""
    time.sleep(random.uniform(0, 0.01))
    started = time.perf_counter()
    with contextlib.nullcontext(kept) if kept else _connect(port) as connection:

        def read_until(mark: bytes) -> None:
            nonlocal received
            while mark not in received:
                data = connection.recv(65536)
                received += data
                assert data and received.startswith(b"HTTP/1.1 200"), received

        connection.sendall(request)
        read_until(_EVENT)
        elapsed = time.perf_counter() - started
        read_until(b"\r\n" + _END)
    return elapsed * 1000


def _measure(port: int, times: dict[str, list[float]]) -> float:
    """Adds to `times`. Returns how many tokens a second the open streams carried."""
    opened, tokens = multiprocessing.RawValue("i"), multiprocessing.RawValue("q")
    with _process(_load, port, opened, tokens):
        eventually(lambda: opened.value == STREAMS)
        started, before = time.monotonic(), tokens.value
        with _connect(port) as kept:
            for _ in range(REQUESTS):
                times["kept"].append(_first_token_ms(port, kept))
                times["new"].append(_first_token_ms(port, None))
        assert opened.value == STREAMS, "a stream was cut"
        return (tokens.value - before) / (time.monotonic() - started)


def main() -> None:
    changes = {"limits": Limits.parse(LIMITS), "ends_tls": False, "timeout_seconds": 60}
    config = CONFIG.model_copy(update=changes | {"filters_media": True})
    engine = free_port()
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    carried = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as pod,
        _process(_engine, engine),
        guarding(Path(pod), f"http://127.0.0.1:{engine}") as guard,
        running(Path(folder), f"127.0.0.1:{guard.port}", config) as proxy,
    ):
        proxy.set_keys("".join(f"{name}: {key}\n" for name, key in KEYS.items()))
        eventually(lambda: proxy.status("/v1/none", bearer(KEYS["probe"])) == 404)
        for _ in range(ROUNDS):
            for path, port in (("direct", engine), ("proxy", proxy.port)):
                carried[path].append(_measure(port, times[path]))
    for path, rates in carried.items():
        print(f"{path}: {STREAMS} open streams carried {statistics.mean(rates):,.0f} tokens/s")
    for connection in ("kept", "new"):
        for name, percentile in (("median", 50), ("99th percentile", 99)):
            direct, proxied = (
                statistics.quantiles(times[path][connection], n=100)[percentile - 1]
                for path in ("direct", "proxy")
            )
            added = proxied - direct
            verdict = f"; target under {TARGET_MS}: {'met' if added < TARGET_MS else 'MISSED'}"
            print(
                f"{connection} connection, {name}: direct {direct:.2f} ms, proxy {proxied:.2f} ms, "
                f"added {added:.2f} ms{verdict if percentile == 50 else ''}"
            )


if __name__ == "__main__":
    main()
