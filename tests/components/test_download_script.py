"""The download Job's script against the local hub: a correct cache, or a clear error."""

import errno
import json
import math
import os
import random
import resource
import shutil
import signal
import ssl
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kimi_serving.components._scripts.job_io import Fatal
from kimi_serving.components._scripts.weights import layout
from kimi_serving.components._scripts.weights.meter import Meter
from kimi_serving.components._scripts.weights.shares import shares_of
from kimi_serving.components._scripts.weights.volume import volume_errors
from kimi_serving.components._weights.objects import agreed_commits
from kimi_serving.rehearsal._control_plane import write_certificate
from tests.download_pods import Pod, is_midway, is_present, start_pods, viewed
from tests.mocks.hub import MockHub
from tests.support import eventually

REPO, DRAFT = "org/model", "org/draft"
MAIN = [(REPO, "main")]
SHARDS = {f"{n}.safetensors": random.Random(n).randbytes(1 << 20) for n in range(3)}
BIG = "big.safetensors"
FILES = {**SHARDS, BIG: random.Random(9).randbytes(6 << 20), "config.json": b"{}", "a/empty": b""}
TOTAL = sum(map(len, FILES.values()))


@pytest.fixture
def hub():
    with MockHub(tokens={"hf_good": True, "hf_narrow": False}) as mock:
        mock.commit = mock.publish(REPO, FILES)
        yield mock


def stored(cache, hub):
    folder = cache / layout.commit_folder(REPO, hub.commit)
    return {str(f.relative_to(folder)): f.stat().st_ino for f in folder.rglob("*") if f.is_file()}


def stuck_halfway(cache, hub, **env):
    """A pod that has every file but the big one, and half of that."""
    hub.fail("stall", BIG)
    pod = Pod(cache, hub.url, MAIN, env=env)
    eventually(lambda: len(stored(cache, hub)) == len(FILES) - 1)
    eventually(lambda: is_midway(cache))
    return pod


def test_four_pods_fetch_each_byte_once_and_write_both_layouts(hub, tmp_path):
    draft = hub.publish(DRAFT, {"config.json": b"[]"}, "refs/pr/1")
    wanted = [*MAIN, (DRAFT, "refs/pr/1")]
    results = [pod.result() for pod in start_pods(tmp_path, hub.url, wanted, 4)]
    assert all(result["commits"] == {REPO: hub.commit, DRAFT: draft} for result in results)
    assert sum(result["fetchedBytes"] for result in results) == hub.bytes_sent == TOTAL + 2
    assert viewed(tmp_path, REPO) == FILES
    model = tmp_path / layout.home(wanted) / "hub" / "models--org--draft"
    snapshot = model / "snapshots" / (model / "refs/main").read_text()
    assert (snapshot / "config.json").read_bytes() == b"[]"
    marker = json.loads((tmp_path / layout.marker_file(REPO, hub.commit)).read_text())
    assert (marker["format"], marker["listedBy"], len(marker["files"])) == (1, "hub", len(FILES))
    assert not list(tmp_path.glob("*/work/*/*"))


def test_anyone_can_read_the_files_whatever_the_umask(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN, umask=0o077).result()
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o644, 0o755}


def test_a_pod_whose_siblings_never_start_does_their_work(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN, env={"PODS": 4, "JOB_COMPLETION_INDEX": 3}).result()
    assert viewed(tmp_path, REPO) == FILES


@pytest.mark.parametrize(
    ("number", "successor"),
    [
        (signal.SIGKILL, {}),
        (signal.SIGKILL, {"JOB_UID": "other", "LEASE_SECONDS": 0.3}),
        (signal.SIGTERM, {"JOB_UID": "other"}),
    ],
    ids=["replaced", "taken-over", "handed-over"],
)
def test_a_pod_killed_mid_file_loses_nothing(hub, tmp_path, number, successor):
    pod = stuck_halfway(tmp_path, hub)
    pod.process.send_signal(number)
    pod.process.wait()
    finished = stored(tmp_path, hub)
    assert not is_present(tmp_path, REPO)
    assert not (tmp_path / layout.marker_file(REPO, hub.commit)).exists()
    assert Pod(tmp_path, hub.url, MAIN, env=successor).result(20)["fetchedBytes"] <= 4 << 20
    assert viewed(tmp_path, REPO) == FILES
    assert finished.items() <= stored(tmp_path, hub).items()


def test_a_frozen_pod_that_wakes_after_a_takeover_does_no_harm(hub, tmp_path):
    frozen = stuck_halfway(tmp_path, hub, LEASE_SECONDS=0.3)
    frozen.process.send_signal(signal.SIGSTOP)
    Pod(tmp_path, hub.url, MAIN, env={"JOB_UID": "other", "LEASE_SECONDS": 0.3}).result()
    hub.fail("flip", BIG, math.inf)
    hub.released.set()
    frozen.process.send_signal(signal.SIGCONT)
    frozen.result()
    assert viewed(tmp_path, REPO) == FILES


@pytest.mark.long
def test_a_live_pod_keeps_its_file_however_slow(hub, tmp_path):
    slow = stuck_halfway(tmp_path, hub, LEASE_SECONDS=1)
    waiting = Pod(tmp_path, hub.url, MAIN, env={"JOB_UID": "other", "LEASE_SECONDS": 1})
    eventually(lambda: "progress: " in waiting.log)
    time.sleep(1.5)
    hub.released.set()
    assert (waiting.result()["fetchedBytes"], slow.result()["fetchedBytes"]) == (0, TOTAL)


@pytest.mark.parametrize("fault", ["truncate", "flip", 429, 502])
def test_a_passing_fault_is_mended(hub, tmp_path, fault):
    hub.fail(fault, BIG, times=2)
    Pod(tmp_path, hub.url, MAIN).result()
    assert viewed(tmp_path, REPO) == FILES


@pytest.mark.parametrize(
    ("fault", "says"), [("flip", "did not match the hub's hash"), (429, "HTTP 429"), (416, "short")]
)
def test_a_lasting_fault_is_named_and_the_next_run_goes_on(hub, tmp_path, fault, says):
    hub.fail(fault, BIG, math.inf)
    message = Pod(tmp_path, hub.url, MAIN, env={"HUB_PATIENCE_SECONDS": 0.2}).fatal()
    assert says in message
    assert BIG in message
    assert BIG not in stored(tmp_path, hub)
    assert not is_present(tmp_path, REPO)
    finished = stored(tmp_path, hub)
    hub.heal()
    Pod(tmp_path, hub.url, MAIN).result()
    assert viewed(tmp_path, REPO) == FILES
    assert finished.items() <= stored(tmp_path, hub).items()


@pytest.mark.parametrize(
    ("token", "says"), [("hf_bad", "401"), ("hf_narrow", "403"), ("", "gated")]
)
def test_a_refused_token_fails_at_once_and_is_never_printed(hub, tmp_path, token, says):
    hub.publish(REPO, FILES, gated=True)
    pod = Pod(tmp_path, hub.url, MAIN, env={"HF_TOKEN": token})
    assert says in pod.fatal()
    assert "hf_" not in pod.log
    assert "trying again" not in pod.log
    Pod(tmp_path, hub.url, MAIN, env={"HF_TOKEN": "hf_good"}).result()


def test_a_name_that_would_escape_stops_everything(hub, tmp_path):
    hub.publish(REPO, {"../../../../escaped": b"x", **FILES})
    (cache := tmp_path / "cache").mkdir()
    assert "could leave its folder" in Pod(cache, hub.url, MAIN).fatal()
    assert list(tmp_path.rglob("*")) == [cache]


def test_too_little_room_is_found_before_a_byte_is_fetched(hub, tmp_path):
    hub.repos[REPO].commits[hub.commit][BIG].size = shutil.disk_usage(tmp_path).total * 2
    message = Pod(tmp_path, hub.url, MAIN).fatal()
    assert "free, and the download needs" in message
    assert "cache.size" in message
    assert hub.bytes_sent == 0


def test_a_disk_that_fills_up_keeps_what_was_written(hub, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    assert "the cache is full" in Pod(tmp_path, hub.url, MAIN, preexec_fn=limit).fatal()
    assert not is_present(tmp_path, REPO)
    assert Pod(tmp_path, hub.url, MAIN).result()["fetchedBytes"] <= TOTAL - (4 << 20)
    assert viewed(tmp_path, REPO) == FILES


@pytest.mark.parametrize(
    ("code", "says"),
    [(errno.ENOSPC, "full"), (errno.EDQUOT, "full"), (errno.EACCES, "cache.user")],
)
def test_the_volume_s_refusals_are_explained(code, says):
    with pytest.raises(Fatal, match=says), volume_errors():
        raise OSError(code, os.strerror(code))


def test_main_moving_between_pods_and_runs_changes_nothing(hub, tmp_path):
    first = stuck_halfway(tmp_path, hub)
    hub.publish(REPO, {**FILES, BIG: b"newer"})
    late = Pod(tmp_path, hub.url, MAIN, env={"PODS": 2, "JOB_COMPLETION_INDEX": 1})
    eventually(lambda: "progress: " in late.log)
    hub.released.set()
    assert first.result()["commits"] == late.result()["commits"] == {REPO: hub.commit}
    assert Pod(tmp_path, hub.url, MAIN).result()["commits"] == {REPO: hub.commit}
    assert viewed(tmp_path, REPO) == FILES


def test_pods_that_resolve_main_differently_agree_on_one_commit(hub, tmp_path):
    others = []

    def overtake():
        hub.publish(REPO, {"config.json": b"newer"})
        others.append(Pod(tmp_path, hub.url, MAIN, env={"JOB_UID": "other"}).result())

    hub.fail(overtake, "/tree/")
    assert Pod(tmp_path, hub.url, MAIN).result()["commits"] == others[0]["commits"]
    assert viewed(tmp_path, REPO) == {"config.json": b"newer"}


def test_two_stacks_at_once_share_the_work(hub, tmp_path):
    hub.bytes_per_second = 12 << 20
    pods = [
        *start_pods(tmp_path, hub.url, MAIN, 2, {"JOB_UID": "a"}),
        *start_pods(tmp_path, hub.url, [(REPO, hub.commit)], 2, {"JOB_UID": "b"}),
    ]
    assert sum(pod.result()["fetchedBytes"] for pod in pods) == TOTAL
    assert viewed(tmp_path, REPO) == viewed(tmp_path, REPO, hub.commit) == FILES


def test_a_new_revision_fetches_what_changed_and_going_back_asks_nothing(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN).result()
    newer = {**FILES, "config.json": b'{"v": 2}'}
    hub.publish(REPO, newer, "v2")
    assert Pod(tmp_path, hub.url, [(REPO, "v2")]).result()["fetchedBytes"] == 8
    assert (viewed(tmp_path, REPO), viewed(tmp_path, REPO, "v2")) == (FILES, newer)
    hub.requests.clear()
    assert Pod(tmp_path, hub.url, MAIN).result()["commits"] == {REPO: hub.commit}
    assert hub.requests == []


def test_damage_to_a_marked_revision_is_mended(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN).result()
    folder = tmp_path / layout.commit_folder(REPO, hub.commit)
    os.truncate(folder / BIG, 5)
    (folder / "config.json").unlink()
    # As the kubelet leaves it, after a pod has mounted a view that was not there.
    (tmp_path / layout.view(REPO, "main")).unlink()
    (tmp_path / layout.view(REPO, "main")).mkdir()
    assert Pod(tmp_path, hub.url, MAIN).result()["fetchedBytes"] == len(FILES[BIG]) + 2
    assert viewed(tmp_path, REPO) == FILES


def test_a_marker_of_a_later_format_is_left_alone(hub, tmp_path):
    marker = tmp_path / layout.marker_file(REPO, hub.commit)
    marker.parent.mkdir(parents=True)
    marker.write_text('{"format": 2}')
    assert "Upgrade" in Pod(tmp_path, hub.url, MAIN).fatal()
    assert marker.read_text() == '{"format": 2}'


def test_a_new_node_gets_the_commit_that_the_others_serve(hub, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir(), new.mkdir()
    Pod(old, hub.url, MAIN).result()
    moved = hub.publish(REPO, {"config.json": b"newer"})
    commits = agreed_commits([Pod(node, hub.url, MAIN, "resolve").result() for node in (new, old)])
    assert list(new.iterdir()) == []
    Pod(new, hub.url, MAIN, env={"COMMITS": json.dumps(commits)}).result()
    assert viewed(new, REPO) == FILES
    clash = Pod(old, hub.url, MAIN, env={"COMMITS": json.dumps({REPO: moved})})
    assert "weights.revision" in clash.fatal()


def test_a_private_ca_is_trusted_only_when_given(tmp_path):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    write_certificate(certificate, key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with MockHub(tls=context) as hub:
        hub.publish(REPO, SHARDS)
        assert "weights.ca" in Pod(tmp_path, hub.url, MAIN).fatal()
        Pod(tmp_path, hub.url, MAIN, env={"HUB_CA": certificate.read_text()}).result()
    assert viewed(tmp_path, REPO) == SHARDS


def test_a_proxy_carries_every_request(hub, tmp_path):
    # The mock takes absolute addresses, so a second one serves as the proxy.
    with MockHub() as proxy:
        proxy.publish(REPO, {"config.json": b"proxied"})
        Pod(tmp_path, hub.url, MAIN, env={"HTTP_PROXY": proxy.url}).result()
    assert hub.requests == []
    assert viewed(tmp_path, REPO) == {"config.json": b"proxied"}


@given(st.lists(st.integers(0, 10**11), max_size=40), st.integers(1, 9))
def test_shares_cover_every_file_and_differ_by_one_file_at_most(sizes, pods):
    shares = shares_of(sizes, pods)
    assert sorted(position for share in shares for position in share) == list(range(len(sizes)))
    loads = [sum(sizes[position] for position in share) for share in shares]
    assert max(loads) - min(loads) <= max(sizes, default=0)


def test_the_rate_leaves_out_what_was_there_before():
    meter = Meter(1560 * 10**9)
    assert meter.line(400 * 10**9, now=0) == "400 GB of 1.56 TB"
    assert meter.line(412 * 10**9, now=60) == "412 GB of 1.56 TB, 200 MB/s, 1 h 36 min left"
