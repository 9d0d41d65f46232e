"""A cache that a release wrote opens now, and a release opens one that is written now."""

import base64
import json
import os
import random
import time
import zlib

import pytest

from kimi_serving.components._scripts.weights import cache_admin, layout
from kimi_serving.components._weights.args import Checkpoint
from tests.download_pods import Pod, start_check, viewed, wrong_files
from tests.mocks.hub import MockHub
from tests.upgrade.releases import RELEASES, git

REPO = "org/model"
MAIN = [(REPO, "main")]
FILES = {"a.safetensors": random.Random(0).randbytes(1 << 20), "config.json": b"{}", "b/c": b""}


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory):
    """The release's own Job scripts."""
    folder = tmp_path_factory.mktemp("scripts")
    for path in git("ls-tree", "-r", "--name-only", request.param, "components/_scripts").split():
        (folder / path.rpartition("/")[2]).write_text(git("show", f"{request.param}:{path}"))
    return folder


@pytest.fixture
def hub():
    with MockHub() as mock:
        mock.commit = mock.publish(REPO, FILES)
        yield mock


def as_it_is(cache):
    """Everything that a release wrote, or reads."""
    parts = [cache / layout.ROOT / part for part in ("store", "views", "homes", "pins")]
    paths = [path for part in parts for path in part.rglob("*") if not path.is_dir()]
    return {path: (path.lstat().st_ino, path.lstat().st_mtime_ns) for path in paths}


def listed_by(scripts, cache):
    module = next(n for n in ("cache_admin", "tend") if (scripts / f"{n}.py").exists())
    part = Pod(cache, "", [], module, scripts=scripts).result()["part"]
    return json.loads(zlib.decompress(base64.b64decode(part)))["commits"]


def test_a_release_s_cache_opens_with_no_download_and_no_rewrite(released, hub, tmp_path):
    started = time.time()
    Pod(tmp_path, hub.url, MAIN, scripts=released).result()
    before = as_it_is(tmp_path)
    hub.requests.clear()
    assert Pod(tmp_path, hub.url, MAIN).result()["commits"] == {REPO: hub.commit}
    (entry,) = cache_admin.inventory(tmp_path)["commits"]
    marked = (tmp_path / layout.marker_file(REPO, hub.commit)).stat().st_mtime
    # With no receipts, the marker's time stands for that of each hash.
    assert entry["state"] == "verified" and started - 0.1 < entry["verified_at"] < marked + 0.1
    assert wrong_files(tmp_path, MAIN) == {}
    assert (as_it_is(tmp_path), hub.requests) == (before, [])


def test_a_pod_starts_on_a_release_s_cache_without_reading_a_weight(released, hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN, scripts=released).result()
    assert start_check(tmp_path, MAIN) == ("", 0)


@pytest.mark.parametrize("hides_its_time", [False, True])
def test_an_edit_since_the_release_wrote_it_is_noticed(released, hub, tmp_path, hides_its_time):
    Pod(tmp_path, hub.url, MAIN, scripts=released).result()
    file = tmp_path / layout.commit_folder(REPO, hub.commit) / "config.json"
    file.write_bytes(b"[]")
    if hides_its_time:
        os.utime(file, (0, 0))
    assert Pod(tmp_path, hub.url, MAIN).result()["fetchedBytes"] == 2
    assert viewed(tmp_path, REPO) == FILES


@pytest.mark.skipif(os.geteuid() != 0, reason="it gives files to another user")
def test_a_stack_that_writes_as_root_does_not_shut_the_cache_s_owner_out(released, hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN, scripts=released).result()
    theirs = set(tmp_path.rglob("*"))
    for path in theirs:
        os.lchown(path, 1000, 1000)
    (tmp_path / layout.commit_folder(REPO, hub.commit) / "config.json").write_bytes(b"[]")
    Pod(tmp_path, hub.url, MAIN, env={"CLAIM_UID": "a", "DEPLOYMENT": "b"}).result()
    added = [path for path in set(tmp_path.rglob("*")) - theirs if path.is_dir()]
    assert {"users", "replaced"} <= {path.name for path in added}
    assert (tmp_path / layout.receipts_folder(REPO, hub.commit)) in {*added, *theirs}
    assert {path.stat().st_mode & 0o777 for path in added} == {0o777}


def test_a_release_reads_a_cache_that_is_written_now(released, hub, tmp_path):
    (tmp_path / "tuned").mkdir()
    for name in ("a.safetensors", "config.json"):
        (tmp_path / "tuned" / name).write_bytes(FILES[name])
    own = Checkpoint(repo=REPO, source="/tuned")
    env = {"CLAIM_UID": "claim", "DEPLOYMENT": "ns/name", "KEEPS_KERNELS": "true"}
    for wanted in (MAIN, [own]):
        Pod(tmp_path, hub.url, wanted, env=env).result()
    before = as_it_is(tmp_path)
    hub.requests.clear()
    assert Pod(tmp_path, hub.url, MAIN, scripts=released).result()["fetchedBytes"] == 0
    assert (as_it_is(tmp_path), hub.requests) == (before, [])
    found = {
        item["commit"]: item.get("complete") or item.get("state") == "verified"
        for item in listed_by(released, tmp_path)
    }
    assert found == {hub.commit: True, own.revision: True}
