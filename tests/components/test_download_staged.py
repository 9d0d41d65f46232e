"""Volumes that the real `hf download` filled, as the vendors' Jobs do."""

import json
import math
import random
import shutil

import pytest

from kimi_serving.components._scripts.weights import layout
from tests.download_pods import Pod, hf, is_present, viewed
from tests.mocks.hub import MockHub

REPO = "org/Model"
MAIN = [(REPO, "main")]
SHARDS = {f"model-{n}.safetensors": random.Random(n).randbytes(300_000) for n in range(2)}
FILES = {
    **SHARDS,
    "model.safetensors.index.json": json.dumps({"weight_map": {n: n for n in SHARDS}}).encode(),
    "config.json": b"{}",
    "tokenizer.json": b"[1]",
    "tokenizer_config.json": b"[2]",
}
NO_PATIENCE = {"HUB_PATIENCE_SECONDS": 0}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    root = tmp_path_factory.mktemp("filled")
    with MockHub() as hub:
        hub.publish(REPO, FILES)
        hf(hub.url, root / "hub-cache", "download", REPO)
        hf(hub.url, root / "home", "download", REPO, "--local-dir", root / "plain" / "Model")
    shutil.copytree(root / "plain" / "Model", root / "at-the-root")
    return root


@pytest.fixture(params=["hub-cache", "plain", "at-the-root"])
def cache(request, filled, tmp_path):
    return shutil.copytree(filled / request.param, tmp_path / "cache", symlinks=True)


@pytest.fixture
def hub():
    with MockHub() as mock:
        mock.commit = mock.publish(REPO, FILES)
        yield mock


def theirs(cache):
    files = (f for f in cache.rglob("*") if f.is_file() and cache / layout.ROOT not in f.parents)
    return {file: (file.read_bytes(), file.stat().st_mode) for file in files}


def staged_shard(cache):
    return next(cache.rglob("model-1.safetensors"))


def without_saved_lists(cache):
    """As clients before version 2 leave it."""
    for folder in list(cache.rglob("trees")):
        shutil.rmtree(folder)


def test_it_is_verified_and_linked_although_main_has_moved(cache, hub):
    hub.publish(REPO, {**FILES, "config.json": b"newer"})
    before, shard = theirs(cache), staged_shard(cache)
    assert Pod(cache, hub.url, MAIN).result()["commits"] == {REPO: hub.commit}
    assert hub.bytes_sent == 0
    assert viewed(cache, REPO) == FILES
    assert (cache / layout.view(REPO, "main") / shard.name).samefile(shard)
    assert theirs(cache) == before


def test_only_a_corrupt_file_is_fetched(cache, hub):
    staged_shard(cache).write_bytes(bytes(300_000))
    assert Pod(cache, hub.url, MAIN).result()["fetchedBytes"] == 300_000
    assert viewed(cache, REPO) == FILES


def test_a_private_file_is_copied_so_that_others_can_read_it(cache, hub):
    shard = staged_shard(cache)
    shard.chmod(0o600)
    assert Pod(cache, hub.url, MAIN).result()["fetchedBytes"] == 0
    ours = cache / layout.view(REPO, "main") / shard.name
    assert (ours.stat().st_mode & 0o777, shard.stat().st_mode & 0o777) == (0o644, 0o600)


@pytest.mark.parametrize("client", ["new", "old"])
def test_it_needs_no_hub_and_no_token(cache, hub, client):
    if client == "old":
        without_saved_lists(cache)
        hub.fail(401, times=math.inf)
    else:
        hub.stop()
    assert Pod(cache, hub.url, MAIN, env=NO_PATIENCE).result()["commits"] == {REPO: hub.commit}
    assert viewed(cache, REPO) == FILES
    assert (
        json.loads((cache / layout.marker_file(REPO, hub.commit)).read_text())["listedBy"]
        == "staged"
    )


@pytest.mark.parametrize("damage", ["cut-off", "corrupt"])
def test_with_no_hub_a_damaged_copy_is_not_taken_for_whole(cache, hub, damage):
    without_saved_lists(cache)
    if damage == "corrupt":
        staged_shard(cache).write_bytes(bytes(300_000))
    for file in list(cache.rglob("model-1.safetensors*")) if damage == "cut-off" else []:
        file.unlink()
    hub.stop()
    message = Pod(cache, hub.url, MAIN, env=NO_PATIENCE).fatal()
    assert ("not complete" if damage == "cut-off" else "model-1.safetensors") in message
    assert not is_present(cache, REPO)


def test_another_repository_s_folder_of_the_same_name_does_not_decide_the_commit(cache, hub):
    commit = hub.publish("fork/Model", {**FILES, "config.json": b"forked"})
    assert Pod(cache, hub.url, [("fork/Model", "main")]).result()["commits"] == {
        "fork/Model": commit
    }
