"""The generated config and the key script, run by a real nginx in front of a recording server."""

import collections
import contextlib
import http.client
import json
import re
import socket
import ssl
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kimi_serving.components._endpoint import nginx
from kimi_serving.components._endpoint.nginx_config import Locations, ProxyConfig
from kimi_serving.components._endpoint.njs import njs_files
from kimi_serving.components._engine.guard import key_entries
from kimi_serving.components._scripts.proxy import discovery
from kimi_serving.components._scripts.proxy.api_keys import READY_FILE, is_usable, sync
from kimi_serving.rehearsal._control_plane import write_certificate
from kimi_serving.rehearsal._node.programs.nginx import local_command
from kimi_serving.rehearsal._processes import free_port, kill, spawn
from kimi_serving.rehearsal._web import Handler, Server
from tests.support import eventually

KEY = "sk-First.Key_0123456789"
BASE64_KEY = "/q+8/Zk3x0aB/w=="
LONGEST_KEY = "k" * 200
CONFIG = ProxyConfig(
    service="kimi",
    namespace="test",
    checks_keys=True,
    ends_tls=True,
    timeout_seconds=2,
    max_body_bytes=16 << 20,
)
ENGINE_KEY = key_entries("0123abcd" * 8)
CHAT = "/v1/chat/completions"


class Engine(Handler):
    """Answers 200 on every path, so that only the proxy can refuse one."""

    seen = []
    release = threading.Event()

    def do_GET(self):
        body = self.body()
        self.seen.append((self.path, dict(self.headers), len(body)))
        if body == b"stream":
            self.start_reply(200, {"Content-Type": "text/event-stream"}, None)
            self.wfile.write(b"data: first\n\n")
            self.release.wait(10)
            self.wfile.write(b"data: [DONE]\n\n")
        elif body == b"hang":
            self.release.wait(10)
        else:
            self.reply(200, {})

    do_POST = do_DELETE = do_GET


@dataclass
class Proxy:
    root: Path
    port: int
    tls_port: int
    peer_port: int = 0
    usage_port: int = 0
    processes: tuple = ()
    lookups: dict = field(default_factory=collections.Counter)
    """How often nginx has asked for each list of pods."""

    def send(self, path=CHAT, headers=None, method="POST", body=b"{}", timeout=5):
        """It gives up before the engine ends a held stream, so that buffering fails a test."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        connection.request(method, path, body, bearer(KEY) if headers is None else headers)
        return connection.getresponse()

    def status(self, *arguments, **options):
        with self.send(*arguments, **options) as response:
            return response.status

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.status(nginx.HEALTH_PATH, {}, "GET", None) == 200

    def set_keys(self, text):
        (self.root / "next").write_text(text)
        (self.root / "next").replace(self.root / "secret")

    @property
    def log(self):
        return (self.root / "log").read_text()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def key_script(root):
    env = {"KEYS_FILE": str(root / "secret"), "KEYS_FOLDER": str(root / "proxy/keys")}
    (root / "proxy/keys").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "kimi_serving.components._scripts.proxy.api_keys"]
    return spawn(command, root / "log", env)


def media_script(root, hosts=""):
    env = {"RUN_FOLDER": str(root / "proxy/run"), "ALLOWED_HOSTS": hosts}
    command = [sys.executable, "-m", "kimi_serving.components._scripts.proxy.media_filter"]
    return spawn(command, root / "log", env)


def lay_out(root):
    """The files that the proxy's pod mounts."""
    for folder in ("tmp", "proxy/tls", "proxy/run", "proxy/engine-key", "proxy/shares"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "proxy/config").mkdir(exist_ok=True)
    for name, text in njs_files().items():
        (root / "proxy/config" / name).write_text(text)
    write_certificate(root / "proxy/tls/tls.crt", root / "proxy/tls/tls.key")
    (root / "proxy/engine-key/header.conf").write_text(ENGINE_KEY["header.conf"])
    (root / "proxy/shares/canary").touch()


@contextlib.contextmanager
def discovering(proxy, pods):
    """Discovery's own DNS server, on the lists in `pods`, which may change. Yields its address."""

    def targets_of(name):
        (proxy.root / "proxy/run" / discovery.ANSWERED_FILE).touch()
        proxy.lookups[name] += 1
        return [(host, int(port)) for host, port in (a.split(":") for a in pods.get(name, []))]

    address = ("127.0.0.1", free_port())
    servers = discovery.serve(address, targets_of)
    try:
        yield "{}:{}".format(*address)
    finally:
        for server in servers:
            threading.Thread(target=lambda s=server: (s.shutdown(), s.server_close())).start()


@contextlib.contextmanager
def running(
    root, upstream, config=CONFIG, more=None, media_hosts="", sends_engine_key=True, pods=None
):
    """`pods` are the addresses behind each Service, by its name. A proxy adds itself to `peers`."""
    lay_out(root)
    if not sends_engine_key:
        (root / "proxy/engine-key/header.conf").unlink()
    proxy = Proxy(root, *(free_port() for _ in range(4)))
    proxy.set_keys(f"{KEY}, {BASE64_KEY}\r\n{LONGEST_KEY}\n")
    upstreams = {"stable": upstream, "next": upstream, **(more or {})}
    http, https, peer, usage = (
        f"127.0.0.1:{port}"
        for port in (proxy.port, proxy.tls_port, proxy.peer_port, proxy.usage_port)
    )
    if pods is None:
        pods = {name: [upstreams[track]] for track, name in reversed(config.services.items())}
    pods.setdefault(discovery.PEERS, []).append(peer)
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(discovering(proxy, pods)) if config.discovers_pods else ""
        text = nginx.nginx_conf(config, Locations(http, https, upstreams, ".", peer, usage, dns))
        proxy.processes = [spawn(local_command(root, text), root / "log", {}, root)]
        stack.callback(lambda: list(map(kill, proxy.processes)))
        if config.checks_keys:
            proxy.processes.append(key_script(root))
        if config.filters_media:
            proxy.processes.append(media_script(root, media_hosts))
        eventually(lambda: proxy.is_ready() or proxy.processes[0].poll(), 20)
        assert proxy.is_ready(), proxy.log
        yield proxy


@pytest.fixture(scope="module")
def engine():
    server = Server(("127.0.0.1", 0), Engine).start()
    yield server.url.removeprefix("http://")
    server.stop()


@pytest.fixture(scope="module")
def proxy(engine, tmp_path_factory):
    with running(tmp_path_factory.mktemp("proxy"), engine, sends_engine_key=False) as started:
        yield started


@pytest.fixture(autouse=True)
def _fresh_engine():
    Engine.seen.clear()
    Engine.release = threading.Event()
    yield
    Engine.release.set()


@pytest.mark.parametrize(
    "headers",
    [
        bearer(KEY),
        bearer(BASE64_KEY),
        bearer(LONGEST_KEY),
        {"authorization": f"bearer  {KEY}"},
        {"x-api-key": KEY},
    ],
)
def test_a_key_is_admitted_and_goes_no_further(proxy, headers):
    assert proxy.status(f"{CHAT}?token=in-the-query", headers) == 200
    [(_, forwarded, _)] = Engine.seen
    assert not {"authorization", "x-api-key"} & {name.lower() for name in forwarded}
    eventually(lambda: f'"path":"{CHAT}","status":200' in proxy.log, 5)
    assert not any(text in proxy.log for text in (KEY, BASE64_KEY, "in-the-query"))


WRONG_KEYS = [
    *("", "wrong", KEY.lower(), KEY[:-1], f"{KEY}0", f"{KEY},", f"{KEY} {KEY}", f"{KEY}/"),
    *("/q+8", "/q+8/", BASE64_KEY.replace("8/", "8//"), BASE64_KEY.replace("8/", "8/./")),
    *(f"/../key-{KEY}", f"/../{READY_FILE}", READY_FILE, "*", "$key", "k" * 201, '"; }'),
]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": KEY},
        {"Authorization": f"Basic {KEY}"},
        {"x-api-key": "wrong"},
        *map(bearer, WRONG_KEYS),
    ],
)
def test_no_key_or_a_wrong_one_gets_401(proxy, headers):
    for path in (CHAT, "/metrics", f"/healthz/..{CHAT}"):
        response = proxy.send(path, headers)
        assert (response.status, response.getheader("WWW-Authenticate")) == (401, "Bearer")
        assert json.load(response)["error"]["code"] == "invalid_api_key"
    assert Engine.seen == []


@pytest.mark.parametrize(("path", "method"), nginx.ROUTES.items())
def test_each_inference_route_passes_with_its_method_alone(proxy, path, method):
    assert proxy.status(path, method="DELETE") == 405
    assert proxy.status(path, method=method) == 200
    assert [seen[0] for seen in Engine.seen] == [path]


@pytest.mark.parametrize(
    "path",
    [
        *("/metrics", "/v1/metrics", "/v1/admin/scale", "/v1/workers", "/v1/cache/prewarm", "/"),
        *("//metrics", "/METRICS", "/%6detrics", "/v1//admin/scale", "/v1/./admin/scale"),
        *("/v1/models/../admin/scale", "/v1/models/%2e%2e/admin/scale", "/v1/models/..;/metrics"),
        *("/v1/models%2f..%2fmetrics", "/v1/models/%252e%252e/metrics", "/v1/models\\..\\metrics"),
        *("/metrics?/v1/models", "/metrics#/../v1/models", "/metrics%00/v1/models", "/v1/models/"),
        *("/v1/models%0d%0aGET%20/metrics", "/healthz/../metrics", "http://127.0.0.1/metrics"),
    ],
)
def test_admin_and_metrics_routes_are_out_of_reach(proxy, path):
    for method in ("GET", "POST"):
        assert proxy.status(path, method=method) in (400, 404)
    assert Engine.seen == []


def test_the_engine_never_sees_the_clients_spelling(proxy):
    assert proxy.status("/v1/admin/%2e%2e//chat/./completions") == 200
    assert [seen[0] for seen in Engine.seen] == [CHAT]


PIECES = ["/", "//", "/..", "/.", "/%2e%2e", "%2f", "/v1", "/models", "/admin", "/metrics", ";"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*PIECES, "%3f", "%23", "#", "/../v1/models"]), max_size=7))
def test_no_spelling_reaches_anything_but_an_inference_route(proxy, pieces):
    status = proxy.status("/v1/models" + "".join(pieces), method="GET")
    assert status in (200, 400, 404)
    assert all(re.fullmatch(r"/v1/models(/\w[\w/]*)?", seen[0]) for seen in Engine.seen)


def test_a_stream_is_passed_on_before_it_ends(proxy):
    response = proxy.send(body=b"stream")
    assert response.readline() == b"data: first\n"
    assert response.getheader("X-Accel-Buffering") == "no"
    Engine.release.set()
    assert response.read().endswith(b"[DONE]\n\n")


def test_a_million_token_prompt_passes_and_one_past_the_limit_is_refused(proxy):
    assert proxy.status(body=b"token   " * 1_000_000) == 200
    too_large = {"Content-Length": str(CONFIG.max_body_bytes + 1)}
    response = proxy.send(headers=bearer(KEY) | too_large, body=None)
    assert (response.status, json.load(response)["error"]["code"]) == (413, "request_too_large")
    assert proxy.status(headers=too_large, body=None) == 401
    assert [seen[2] for seen in Engine.seen] == [8_000_000]


def test_a_silent_engine_is_given_the_configured_time(proxy):
    response = proxy.send(body=b"hang")
    assert (response.status, json.load(response)["error"]["code"]) == (504, "timeout")


def test_a_renewed_certificate_is_served_without_a_restart(proxy):
    tls = proxy.root / "proxy/tls"
    for _ in range(2):
        write_certificate(tls / "tls.crt", tls / "tls.key")
        trust = ssl.create_default_context(cafile=tls / "tls.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.tls_port, context=trust)
        for headers, status in (({}, 401), (bearer(KEY), 200)):
            connection.request("GET", "/v1/models", headers=headers)
            with connection.getresponse() as response:
                assert (response.status, bool(response.read())) == (status, True)


def test_a_changed_secret_takes_effect_and_bad_keys_in_it_alter_nothing(engine, tmp_path):
    with running(tmp_path, engine) as proxy:
        config = (tmp_path / "nginx.conf").read_text()
        proxy.set_keys("second-key\n\"; default 1; } #\n'x'\n$uri\n../../outside")
        eventually(lambda: proxy.status(headers=bearer("second-key")) == 200, 10)
        for key in (KEY, BASE64_KEY, "anything", "'x'", "$uri"):
            assert proxy.status(headers=bearer(key)) == 401
        assert (tmp_path / "nginx.conf").read_text() == config
        assert not list(tmp_path.rglob("*outside*"))
        assert "Key 2 is left out" in proxy.log
        assert "default 1" not in proxy.log

        proxy.set_keys("")
        eventually(lambda: proxy.status(headers=bearer("second-key")) == 401, 10)
        assert proxy.is_ready()


def test_a_secret_with_no_usable_key_stops_the_start(tmp_path):
    (tmp_path / "secret").write_text('bad"key')
    assert key_script(tmp_path).wait(20) == 3
    log = (tmp_path / "log").read_text()
    assert "no usable API key" in log
    assert 'bad"key' not in log
    assert not (tmp_path / "proxy/keys" / READY_FILE).exists()


def test_behind_a_gateway_no_key_is_asked_and_an_absent_engine_is_a_503(tmp_path):
    config = CONFIG.model_copy(update={"checks_keys": False, "ends_tls": False})
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with running(tmp_path, f"127.0.0.1:{silent.getsockname()[1]}", config) as proxy:
            assert proxy.status("/metrics", {}) == 404
            response = proxy.send(headers={})
            assert (response.status, json.load(response)["error"]["code"]) == (503, "unavailable")


@settings(max_examples=60)
@given(st.lists(st.text("ab./", min_size=1, max_size=6), max_size=5))
def test_each_usable_key_has_a_file_of_its_own_inside_the_folder(tmp_path_factory, keys):
    root = tmp_path_factory.mktemp("keys")
    sync(", ".join(keys), root / "keys")
    files = {str(file.relative_to(root)) for file in root.rglob("*") if file.is_file()}
    names = {file for file in files if re.fullmatch(r"keys/names/key-\d", file)}
    assert files - names == {f"keys/key-{key}," for key in keys if is_usable(key)}


def test_only_a_config_of_ours_is_recognised():
    text = nginx.nginx_conf(CONFIG)
    assert nginx.config_of(text) == CONFIG
    assert nginx.config_of(f"{text}load_module other.so;") is None
    assert nginx.config_of(text.replace("kimi", "kimi;")) is None
    assert nginx.config_of("events {}") is None
