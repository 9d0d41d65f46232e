"""The guard's config on a real nginx, between the proxy and a recording server."""

import contextlib
import threading

import pytest

from kimi_serving.components._engine import guard
from kimi_serving.components._scripts.job_io import Fatal
from kimi_serving.components._scripts.smoke import smoke
from kimi_serving.rehearsal._node.programs.nginx import local_command
from kimi_serving.rehearsal._processes import free_port, kill, spawn
from kimi_serving.rehearsal._web import Server
from tests.components.test_endpoint_proxy import (
    CHAT,
    ENGINE_KEY,
    KEY,
    Engine,
    Proxy,
    bearer,
    running,
)
from tests.mocks.scripted_endpoint import ScriptedEndpoint
from tests.support import eventually

GUARD = guard.GuardConfig(port=8000, open_paths=["/health", "/metrics"])


def set_key(root, entries):
    (root / "guard/key").mkdir(parents=True, exist_ok=True)
    (root / "guard/key/htpasswd").write_text(entries["htpasswd"])


@contextlib.contextmanager
def guarding(root, engine_url):
    (root / "tmp").mkdir()
    set_key(root, ENGINE_KEY)
    pod = Proxy(root, free_port(), 0)
    at = guard.GuardAddresses(f"127.0.0.1:{pod.port}", engine_url.split("/")[2], ".")
    process = spawn(local_command(root, guard.guard_conf(GUARD, at)), root / "log", {}, root)

    def listens():
        with contextlib.suppress(OSError):
            return pod.status(headers={})

    try:
        eventually(listens, 20)
        yield pod
    finally:
        kill(process)


@pytest.fixture
def pod(tmp_path):
    Engine.seen.clear()
    Engine.release = threading.Event()
    server = Server(("127.0.0.1", 0), Engine).start()
    with guarding(tmp_path, server.url) as started:
        yield started
    Engine.release.set()
    server.stop()


def test_without_the_engine_key_no_route_but_health_and_metrics_answers(pod):
    # vLLM's own key would leave the second and third open.
    paths = (CHAT, "/invocations", "/tokenize", "/flush_cache", "/health/../tokenize", "/health/")
    for headers in ({}, bearer(KEY), bearer(""), bearer(guard.key_entries("other")["key"])):
        for path in (*paths, "/metrics/x", "/.key-check?api-key=in-the-query"):
            assert [pod.status(path, headers, method) for method in ("GET", "POST")] == [401, 401]
    assert pod.status("/health", {}, "POST") == 403
    assert Engine.seen == []
    for path in ("/health", "/v1/../metrics"):
        assert pod.status(path, {}, "GET", None) == 200
    assert [seen[0] for seen in Engine.seen] == ["/health", "/metrics"]
    assert "in-the-query" not in pod.log


def test_the_proxy_gets_through_and_the_engine_sees_neither_key(pod, tmp_path_factory):
    with running(tmp_path_factory.mktemp("proxy"), f"127.0.0.1:{pod.port}") as proxy:
        assert proxy.status(body=b"token   " * 1_000_000) == 200
        stream = proxy.send(body=b"stream")
        assert stream.readline() == b"data: first\n"
        assert proxy.status(headers=bearer(ENGINE_KEY["key"])) == 401
    assert [seen[2] for seen in Engine.seen] == [8_000_000, 6]
    assert "authorization" not in str(Engine.seen).lower()


def test_a_new_key_takes_effect_with_no_restart(pod):
    new = guard.key_entries("new")
    set_key(pod.root, new)
    assert [pod.status(headers=bearer(e["key"])) for e in (ENGINE_KEY, new)] == [401, 200]


def test_the_probes_fail_while_the_engine_is_down(tmp_path):
    with guarding(tmp_path, f"http://127.0.0.1:{free_port()}") as pod:
        assert pod.status("/health", {}, "GET", None) == 503


def test_the_smoke_test_fails_on_an_engine_that_answers_without_its_key(tmp_path, monkeypatch):
    env = {"CHECKS": "text", "SETTLE_SECONDS": "0", "ENGINE_KEY": ENGINE_KEY["key"]}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with ScriptedEndpoint() as engine, guarding(tmp_path, engine.url) as pod:
        monkeypatch.setenv("BASE_URL", f"http://127.0.0.1:{pod.port}/v1")
        assert "text" in smoke.main()["checks"]
        set_key(tmp_path, guard.key_entries("other"))
        with pytest.raises(Fatal, match="does not take its key"):
            smoke.main()
        monkeypatch.setenv("BASE_URL", engine.url)
        with pytest.raises(Fatal, match="answers a request that has no key"):
            smoke.main()
