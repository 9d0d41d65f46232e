"""The Jobs' hub client, against the local hub."""

import math
import random
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kimi_serving.components._scripts.job_io import Fatal
from kimi_serving.components._scripts.weights.files import is_safe_name
from kimi_serving.components._scripts.weights.hub import Hub
from kimi_serving.components._scripts.weights.web import Unavailable
from tests.mocks.hub import MockHub

REPO = "org/model"
SHARD = "a.safetensors"
FILES = {
    SHARD: random.Random(1).randbytes(3 << 20),
    "config.json": b"{}",
    "empty": b"",
    "code/with space#?.py": b"pass",
}


@pytest.fixture
def hub():
    with MockHub(tokens={"hf_good": True, "hf_narrow": False}) as mock:
        mock.publish(REPO, FILES)
        yield mock


def fetch(client, repo=REPO, revision="main"):
    commit = client.resolve(repo, revision)
    return {file: b"".join(client.read(repo, commit, file)) for file in client.files(repo, commit)}


def test_every_page_is_listed_and_every_hash_matches(hub):
    fetched = fetch(Hub(hub.url))
    assert {file.path: data for file, data in fetched.items()} == FILES
    for file, data in fetched.items():
        digest = file.hasher()
        digest.update(data)
        assert (digest.hexdigest(), len(data)) == (file.hash, file.size)


def test_the_token_follows_redirects_within_the_hub_only(hub):
    hub.publish(REPO, FILES, gated=True)
    fetch(Hub(hub.url, "hf_good\n"))
    sent = {(request.host, "Authorization" in request.headers) for request in hub.requests}
    assert sent == {("hub", True), ("cdn", False)}


@pytest.mark.parametrize(
    "faults", [["truncate"], ["stall"], ["truncate", "no-range"], [503], [403]]
)
def test_a_broken_transfer_is_resumed(hub, faults):
    for fault in faults:
        hub.fail(fault, f"/cdn/{REPO}")
    fetched = fetch(Hub(hub.url, stall_seconds=0.5 if "stall" in faults else 60))
    assert {file.path: data for file, data in fetched.items()} == FILES
    if "no-range" not in faults:
        assert hub.bytes_sent < 1.25 * len(FILES[SHARD])


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {"RateLimit": '"api";r=0;t=1'}])
def test_a_rate_limit_is_waited_out(hub, headers, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    hub.fail(429, headers=headers)
    assert Hub(hub.url).resolve(REPO, "main") == hub.repos[REPO].refs["main"]
    assert pauses == [1]


def test_a_server_error_that_carries_a_rate_limit_gets_the_usual_pause(hub, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    hub.fail(503, headers={"RateLimit": '"api";r=2990;t=280'})
    Hub(hub.url).resolve(REPO, "main")
    assert len(pauses) == 1 and pauses[0] <= 0.25


def test_a_cdn_that_refuses_every_fresh_address_is_named_in_its_own_words(hub, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    said = b"<Error><Code>InvalidKey</Code><Message>invalid key pair id /a?Signature=xyz</Message>"
    hub.fail(403, "/cdn/", math.inf, body=said)
    with pytest.raises(Unavailable, match=r"403 \(InvalidKey: invalid key pair id") as raised:
        fetch(Hub(hub.url))
    assert hub.cdn_url.removeprefix("http://") in str(raised.value)
    assert "xyz" not in str(raised.value)
    assert clock[0] <= 61


def test_a_huge_file_is_asked_for_in_windows(hub, monkeypatch):
    monkeypatch.setattr("kimi_serving.components._scripts.weights.web.WINDOW_BYTES", 2_000_000)
    assert FILES[SHARD] in fetch(Hub(hub.url)).values()
    ranges = [request.headers["Range"] for request in hub.requests if request.host == "cdn"]
    assert ranges == ["bytes=0-1999999", "bytes=2000000-3145727"]


def test_patience_ends(hub):
    hub.fail(500, times=math.inf)
    with pytest.raises(Unavailable, match="HTTP 500"):
        Hub(hub.url, patience_seconds=0.2).resolve(REPO, "main")


@pytest.mark.parametrize(
    ("token", "repo", "revision", "says"),
    [
        ("hf_wrong", REPO, "main", "401.*token is wrong"),
        (None, "org/modle", "main", "401.*misspelt"),
        ("hf_good", "org/modle", "main", "404.*misspelt"),
        (None, REPO, "mian", "404.*no such revision"),
        (None, "org/gated", "main", "401.*gated.*hfToken"),
        ("hf_narrow", "org/gated", "main", "403.*licence"),
        ("hf_a\nb", REPO, "main", "stray character"),
    ],
)
def test_a_refusal_is_fatal_at_once(hub, token, repo, revision, says):
    hub.publish("org/gated", FILES, gated=True)
    with pytest.raises(Fatal, match=says) as raised:
        fetch(Hub(hub.url, token), repo, revision)
    assert "hf_" not in str(raised.value)
    assert len(hub.requests) <= 4


@pytest.mark.parametrize("name", ["../up", "/etc/x", "a/../../b", "a//b", "a\\b", "a\0", "x" * 300])
def test_a_name_that_could_escape_is_refused(hub, name):
    commit = hub.publish(REPO, {name: b"x"})
    with pytest.raises(Fatal, match="could leave its folder"):
        Hub(hub.url).files(REPO, commit)


@given(st.text(alphabet="a./\\\0", max_size=8))
def test_a_safe_name_stays_inside(name):
    root = Path("/nowhere/cache")
    assert not is_safe_name(name) or root in (root / name).resolve().parents
