"""Media URLs, sent through a real nginx with the config of a stack that sets only `apiKeys`."""

import http.client
import json
import signal
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kimi_serving.components._endpoint.proxy import proxy_config
from kimi_serving.components._endpoint.settings import Limits
from kimi_serving.components._scripts.proxy.media_filter import refusal
from kimi_serving.rehearsal._processes import kill
from kimi_serving.rehearsal._web import Handler, Server
from kimi_serving.stacks._config.secrets import Secret
from tests.components.test_endpoint_proxy import BASE64_KEY, CHAT, KEY, bearer, running
from tests.support import DEV, KUBERNETES_TARGETS, config_for, plan_of, target_id

INSIDE = "http://vault.internal.invalid:8200/secret.png"
DATA = "data:image/png;base64,iVBORw0KGgo="
CONFIG = proxy_config(plan_of(DEV, apiKeys=Secret(KEY)).endpoint)


class Engine(Handler):
    """It records, and fetches nothing."""

    bodies = []
    release = threading.Event()

    def do_POST(self):
        self.bodies.append(body := self.body())
        if b"stream" in body:
            self.start_reply(200, {}, None)
            self.wfile.write(b"first\n")
            self.release.wait(10)
        else:
            self.reply(200, {"path": self.path, "port": self.server.server_address[1]})


@pytest.fixture(scope="module")
def engines():
    servers = [Server(("127.0.0.1", 0), Engine).start() for _ in range(2)]
    yield [server.url.removeprefix("http://") for server in servers]
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def proxy(engines, tmp_path_factory):
    with running(tmp_path_factory.mktemp("media"), engines[0], CONFIG) as started:
        yield started


@pytest.fixture(autouse=True)
def _fresh_engine():
    Engine.bodies.clear()
    Engine.release = threading.Event()
    yield
    Engine.release.set()


def chat(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def requests_with(url):
    """Each way in which vLLM, SGLang or Dynamo reads a media URL."""
    source = {"type": "image", "source": {"type": "url", "url": url}}
    image = {"type": "input_image", "image_url": url}
    return [
        *(
            (CHAT, chat({"type": f, f: {"url": url}}))
            for f in ("image_url", "video_url", "audio_url")
        ),
        (CHAT, chat({"image_url": url})),
        (CHAT, chat({"type": "text", "uuid": "1", "video_url": url})),
        ("/v1/completions", {"prompt": "", "image_data": [[url]]}),
        ("/v1/responses", {"input": [{"role": "user", "content": [image]}]}),
        ("/v1/responses", {"input": [{"type": "function_call_output", "output": [image]}]}),
        ("/v1/messages", chat(source)),
        ("/v1/messages/count_tokens", chat({"type": "tool_result", "content": [source]})),
    ]


def code_of(proxy, body, path=CHAT, **options):
    body = body if isinstance(body, bytes) else json.dumps(body)
    with proxy.send(path, body=body, **options) as response:
        return response.status, json.load(response).get("error", {}).get("code")


@pytest.mark.parametrize(
    "url", [INSIDE, "file:///etc/passwd", "/model/a.png", " " + INSIDE, "a.png"]
)
def test_by_default_no_url_or_path_reaches_the_engine(proxy, url):
    for path, request in requests_with(url):
        assert code_of(proxy, request, path) == (400, "media_url_not_allowed"), request
    assert Engine.bodies == []
    assert "vault" not in proxy.log


def test_a_data_url_arrives_byte_for_byte(proxy):
    large = DATA + "A" * 3_000_000
    sent = [
        json.dumps(r, indent=1).encode() for _, r in requests_with(DATA) + requests_with(large)[:1]
    ]
    sent.append('\ufeff{"messages": "héllo 🙂", "n": 1e400}'.encode())
    for body in sent:
        assert code_of(proxy, body) == (200, None)
    assert Engine.bodies == sent


def test_a_coding_agents_own_urls_pass(proxy):
    schema = {"properties": {"image_url": {"default": INSIDE, "url": INSIDE}}}
    call = {"name": "fetch", "arguments": json.dumps({"image_url": INSIDE})}
    request = chat(
        {"type": "text", "text": INSIDE, "citations": [{"url": INSIDE, "source": INSIDE}]},
        {"type": "tool_use", "input": {"url": INSIDE, "image_url": INSIDE}},
        {"type": "tool_result", "content": json.dumps({"image_url": INSIDE})},
    )
    request["messages"] += [{"tool_calls": [{"function": call}], "tools": [{"parameters": schema}]}]
    request |= {"tools": [{"input_schema": schema}], "response_format": {"json_schema": schema}}
    assert code_of(proxy, request | {"metadata": {"page_url": INSIDE}}) == (200, None)


def test_another_spelling_of_the_same_json_is_no_way_round(proxy):
    plain = json.dumps(chat({"image_url": {"url": INSIDE}}))
    for body in (
        plain.replace("image_url", "\\u0069mage_url").replace("http", "\\u0068ttp").encode(),
        plain.replace('"url"', f'"url": "{DATA}", "url"').encode(),
        plain.replace('"}}', f'", "url": "{DATA}"}}}}').encode(),
    ):
        assert code_of(proxy, body) == (400, "media_url_not_allowed")
    for body in (plain.encode("utf-16"), plain.encode("utf-16-le"), b"[" * 100_000, b"", b"[]"):
        assert code_of(proxy, body) == (400, "invalid_json")
    crowded = b'{"a": [' + b"[]," * 2_100_000 + b"0]}"
    assert code_of(proxy, crowded, timeout=60) == (400, "too_many_values")
    chunked = proxy.send(body=iter([plain[:30].encode(), plain[30:].encode()]))
    assert json.load(chunked)["error"]["code"] == "media_url_not_allowed"
    assert Engine.bodies == []


def test_an_allowed_host_is_matched_whole(engines, tmp_path):
    with running(tmp_path, engines[0], CONFIG, media_hosts="images.example.com") as proxy:

        def status(url):
            return code_of(proxy, chat({"image_url": url}))[0]

        for rest in ("", "/a.png", ":8443/a?b=c"):
            assert status(f"https://Images.example.com{rest}") == 200
        for rest in (
            ".a.invalid/",
            "@a.invalid/",
            ":1@a.invalid",
            "\\@a.invalid",
            "#@a.invalid",
            "\n",
        ):
            assert status(f"https://images.example.com{rest}") == 400
        assert status("file://images.example.com/etc/passwd") == 400


def test_streams_limits_and_the_canary_work_behind_the_filter(engines, tmp_path):
    limits = Limits.parse({"concurrent": 1, "requestsPerMinute": 3})
    config = CONFIG.model_copy(update={"limits": limits, "canary_service": "canary"})
    with running(tmp_path, engines[0], config, {"canary": engines[1]}) as proxy:
        # With another key, since nginx frees a key's slot a moment after the answer's last byte.
        asked = proxy.send("/v1//messages?a=b", bearer(BASE64_KEY) | {"X-Kimi-Track": "canary"})
        assert json.load(asked) == {"path": "/v1/messages", "port": int(engines[1].split(":")[1])}
        assert asked.getheader("X-Kimi-Track") == "canary"
        stream = proxy.send(body=b'{"stream": true}')
        assert stream.readline() == b"first\n"
        assert json.load(proxy.send())["error"]["message"] == "This key has too many requests open."


def test_the_filter_outlasts_nginx_and_without_it_no_media_passes(engines, tmp_path):
    with running(tmp_path, engines[0], CONFIG) as proxy:
        server, _, script = proxy.processes
        upload = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=10)
        upload.request("POST", CHAT, b'{"url": 1', bearer(KEY) | {"Content-Length": "10"})
        script.send_signal(signal.SIGTERM)
        assert proxy.status(body=b'{"url": 1}') == 200
        server.send_signal(signal.SIGQUIT)
        upload.send(b"}")
        assert upload.getresponse().status == 200
        upload.close()
        assert script.wait(20) == 0
    with running(tmp_path, engines[0], CONFIG) as proxy:
        Engine.bodies.clear()
        kill(proxy.processes[2])
        assert code_of(proxy, chat({"image_url": DATA})) == (503, "unavailable")
        assert Engine.bodies == []


@pytest.mark.parametrize("target", KUBERNETES_TARGETS, ids=target_id)
def test_every_target_has_the_filter_unless_every_host_is_allowed(target):
    def filters(**more):
        plan = plan_of(config_for(target), apiKeys=Secret(KEY), **more)
        return proxy_config(plan.endpoint).filters_media

    assert filters() and filters(networkPolicy=False)
    assert not filters(media={"allowedDomains": ["*"]})


def _spelt(name, escaped):
    return "".join(f"\\u{ord(c):04x}" if n in escaped else c for n, c in enumerate(name))


_KEYS = st.builds(
    _spelt,
    st.sampled_from(
        [
            *("image_url", "url", "source", "video", "audio_data", "images", "x" * 1400 + "_url"),
            *("tools", "messages", "content", "input", "include_usage", "role"),
        ]
    ),
    st.sets(st.integers(0, 4), max_size=2),
)
_TEXTS = st.sampled_from([INSIDE, INSIDE, "\\\\", '\\"', '\\\\\\"}', '\\",\\"tools\\":[', "{["])


def _object_of(values):
    pairs = st.lists(st.builds('"{}" :{}'.format, _KEYS, values), min_size=1, max_size=3)
    return pairs.map(lambda own: f"{{{','.join(own)}}}")


_VALUES = st.recursive(
    _TEXTS.map('"{}"'.format) | st.sampled_from(["null", "{}", "[]"]),
    lambda inner: _object_of(inner) | st.lists(inner, max_size=3).map(lambda v: f"[{','.join(v)}]"),
    max_leaves=6,
)


@settings(max_examples=200)
@given(_object_of(_VALUES), st.none() | st.none() | st.integers(0, 80))
def test_nginx_skips_the_filter_only_for_what_the_filter_would_pass(proxy, text, edge):
    """With repeated and escaped keys, and across the edge of the mebibyte that nginx has read."""
    filler = "" if edge is None else f'"a":"{"x" * (2**20 - 8 - edge)}",'
    body = f"{{{filler}{text[1:]}".encode()
    refused = refusal(body, [])
    assert code_of(proxy, body) == ((400, refused[0]) if refused else (200, None))
