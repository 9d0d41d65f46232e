"""What a real nginx does while engines and its own pods come and go."""

import collections
import http.client
import json
import signal
import time

import pytest

from kimi_serving.components._endpoint import nginx
from kimi_serving.components._endpoint.shares import share_files
from kimi_serving.rehearsal._processes import free_port
from kimi_serving.rehearsal._web import Handler, Server
from tests.components.test_endpoint_proxy import CHAT, CONFIG, KEY, bearer, running

CANARY = CONFIG.model_copy(update={"canary_service": "kimi-canary", "canary_weight": 100})
OPEN = CONFIG.model_copy(update={"is_open": True, "checks_keys": False})


@pytest.fixture
def engine():
    servers = []

    def start(name, status=200):
        class Engine(Handler):
            def do_GET(self):
                seen = {"path": self.path, "headers": dict(self.headers), "size": len(self.body())}
                self.reply(status, {"engine": name, **seen})

            do_POST = do_DELETE = do_GET

        servers.append(Server(("127.0.0.1", 0), Engine).start())
        return servers[-1].url.removeprefix("http://")

    yield start
    for server in servers:
        server.stop()


def nobody():
    return f"127.0.0.1:{free_port()}"


def set_shares(proxy, percent=0, has_canary=False):
    folder = proxy.root / "proxy/shares"
    for file in folder.iterdir():
        file.unlink()
    for name in share_files(percent, has_canary):
        (folder / name).touch()


def answers(proxy, count):
    return collections.Counter(json.load(proxy.send())["engine"] for _ in range(count))


def test_a_share_moves_with_no_reload(engine, tmp_path):
    with running(tmp_path, engine("old"), more={"next": engine("new")}) as proxy:
        assert answers(proxy, 100) == {"old": 100}
        set_shares(proxy, 33)
        assert 140 <= answers(proxy, 600)["new"] <= 260
        set_shares(proxy, 100)
        assert answers(proxy, 100) == {"new": 100}


@pytest.mark.parametrize("percent", [0, 100])
def test_an_engine_that_takes_no_connection_leaves_its_share_to_the_other(
    engine, tmp_path, percent
):
    stable, following = (engine("up"), nobody())[:: 1 if percent else -1]
    with running(tmp_path, stable, more={"next": following}) as proxy:
        set_shares(proxy, percent)
        assert json.load(proxy.send(body=b"x" * 3_000_000))["size"] == 3_000_000


def test_a_canary_gets_nothing_until_it_is_admitted(engine, tmp_path):
    with running(tmp_path, engine("stable"), CANARY, {"canary": engine("canary")}) as proxy:
        set_shares(proxy)
        assert answers(proxy, 20) == {"stable": 20}
        set_shares(proxy, has_canary=True)
        assert answers(proxy, 20) == {"canary": 20}


@pytest.mark.parametrize("filters_media", [False, True])
@pytest.mark.parametrize("status", [None, 404, 503])
def test_the_stable_engine_takes_a_dead_canarys_share(engine, tmp_path, status, filters_media):
    canary = engine("canary", status) if status else nobody()
    config = CANARY.model_copy(update={"filters_media": filters_media})
    body = json.dumps({"prompt": "x" * 3_000_000})
    with running(tmp_path, engine("stable"), config, {"canary": canary}) as proxy:
        reply = proxy.send(body=body)
        assert (reply.status, reply.headers[nginx.TRACK_HEADER]) == (200, "stable")
        assert json.load(reply)["size"] == len(body)
        assert proxy.status(headers=bearer(KEY) | {nginx.TRACK_HEADER: "canary"}) == (status or 503)


def test_with_no_keys_every_request_is_passed_on_as_it_is(engine, tmp_path):
    with running(tmp_path, engine("stable"), OPEN, sends_engine_key=False) as proxy:
        headers = {"Authorization": "Bearer the-engines-own", "X-Api-Key": "a", "my_header": "b"}
        reply = proxy.send(
            "/tokenize?a=b%20c", headers, "DELETE", b"x" * (CONFIG.max_body_bytes + 1)
        )
        seen = json.load(reply)
    assert (seen["path"], seen["size"]) == ("/tokenize?a=b%20c", CONFIG.max_body_bytes + 1)
    assert headers.items() <= seen["headers"].items()


@pytest.mark.parametrize("config", [CONFIG, OPEN], ids=["keys", "open"])
def test_the_host_header_names_the_engine(engine, tmp_path, config):
    address = engine("stable")
    with running(tmp_path, address, config) as proxy:
        seen = json.load(proxy.send(headers={"Host": "kimi.test.svc:8000", **bearer(KEY)}))
    assert seen["headers"]["Host"] == address


def test_a_stopping_proxy_answers_a_kept_connection_and_then_closes_it(engine, tmp_path):
    with running(tmp_path, engine("stable")) as proxy:
        kept = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=5)

        def ask():
            kept.request("POST", CHAT, b"{}", bearer(KEY))
            reply = kept.getresponse()
            reply.read()
            return reply.status, reply.headers["Connection"]

        assert ask() == (200, "keep-alive")
        proxy.processes[0].send_signal(signal.SIGQUIT)
        time.sleep(1)
        assert ask() == (200, "close")
        assert proxy.processes[0].wait(10) == 0
