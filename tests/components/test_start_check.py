"""The check that a pod makes as it starts, on a cache that is linked to a user's folder."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kimi_serving.components._base.jobs import script_files
from kimi_serving.components._scripts.weights import cache_admin, layout
from kimi_serving.components._weights.args import Checkpoint
from kimi_serving.kube._crashes import weights_refusal
from tests.download_pods import Pod, start_check, viewed, wrong_files
from tests.support import INFERA, main_of, plan_of

REPO = "org/model"
SHARD = "a.bin"
FILES = {SHARD: random.Random(0).randbytes(50_000), "b.bin": b"b" * 100, "config.json": b"{}"}
OTHER = random.Random(1).randbytes(50_000)
V1, V2 = (Checkpoint(repo=REPO, source="/runs/final", revision=name) for name in ("v1", "v2"))
ENV = {"HAS_ORIGINALS": "true", "CHECKS_AT_START": "true"}


def download(cache, checkpoint=V1):
    return Pod(cache, "", [checkpoint], env=ENV)


@pytest.fixture
def cache(tmp_path):
    (folder := tmp_path / "cache/runs/final").mkdir(parents=True)
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    download(tmp_path / "cache").result()
    time.sleep(0.02)  # File times move in ticks.
    return tmp_path / "cache"


def original(cache, name=SHARD):
    return cache / "runs/final" / name


def stored(cache, name=SHARD):
    return cache / layout.commit_folder(REPO, V1.revision) / name


def overwrite_keeping_the_time(file, data=OTHER):
    before = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(file, data=OTHER):
    file.unlink()
    file.write_bytes(data)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda cache: original(cache).write_bytes(OTHER), id="same size"),
        pytest.param(lambda cache: original(cache).write_bytes(b"short"), id="other size"),
        pytest.param(lambda cache: overwrite_keeping_the_time(original(cache)), id="kept time"),
        pytest.param(lambda cache: replace(stored(cache)), id="replaced in the cache"),
        pytest.param(lambda cache: stored(cache).unlink(), id="removed from the cache"),
    ],
)
def test_a_changed_file_holds_the_pod_until_it_is_restored(cache, change):
    change(cache)
    refusal = start_check(cache, [V1]).refusal
    assert SHARD in refusal and "b.bin" not in refusal and "/runs/final" in refusal
    replace(original(cache), FILES[SHARD])
    download(cache).result()
    assert (start_check(cache, [V1]), viewed(cache, REPO, V1.revision)) == (("", 0), FILES)


def test_an_update_does_not_vouch_for_an_overwrite_that_kept_the_time(cache):
    overwrite_keeping_the_time(original(cache))
    assert "no longer holds it" in download(cache).fatal()
    assert SHARD in start_check(cache, [V1]).refusal


def test_a_file_that_is_added_to_the_cache_holds_the_pod_and_the_update(cache):
    stored(cache, ".nfs0001").write_bytes(b"NFS's name for a deleted file that is open")
    assert not start_check(cache, [V1]).refusal
    stored(cache, "c.bin").write_bytes(OTHER)
    assert "c.bin" in start_check(cache, [V1]).refusal
    assert "c.bin" in download(cache).fatal()
    assert stored(cache, "c.bin").read_bytes() == OTHER


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda cache: None, id="nothing"),
        pytest.param(lambda cache: original(cache, "c.bin").write_bytes(OTHER), id="one added"),
        pytest.param(lambda cache: download(cache, V2).result(), id="another revision"),
    ],
)
def test_it_reads_no_weight_byte_while_the_cache_s_files_are_unchanged(cache, change):
    change(cache)
    assert start_check(cache, [V1]) == ("", 0)
    assert viewed(cache, REPO, V1.revision) == FILES


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_kept_time_is_noticed_after_another_revision_has_linked_the_file(cache, is_removed):
    download(cache, V2).result()
    if is_removed:
        cache_admin.remove(cache, REPO, V2.revision)
    assert start_check(cache, [V1]) == ("", 0)
    overwrite_keeping_the_time(original(cache))
    assert SHARD in start_check(cache, [V1]).refusal


def test_a_touched_file_is_hashed_once_in_a_pod_and_no_more_after_an_update(cache, tmp_path):
    (memory := tmp_path / "hashed").mkdir()
    original(cache).touch()
    assert start_check(cache, [V1], HASHED_DIR=memory) == ("", len(OTHER))
    assert start_check(cache, [V1], HASHED_DIR=memory) == ("", 0)
    download(cache).result()
    assert start_check(cache, [V1]) == ("", 0)
    overwrite_keeping_the_time(original(cache))
    assert SHARD in start_check(cache, [V1], HASHED_DIR=memory).refusal


@pytest.mark.parametrize("change", [replace, os.unlink])
def test_an_original_that_is_replaced_or_deleted_leaves_the_cache_s_file(cache, change):
    change(original(cache))
    assert start_check(cache, [V1]) == ("", len(OTHER))
    assert wrong_files(cache, [V1]) == {}
    assert (start_check(cache, [V1]), viewed(cache, REPO, V1.revision)) == (("", 0), FILES)


def test_deleting_the_original_does_not_hide_an_overwrite(cache):
    overwrite_keeping_the_time(original(cache))
    shutil.rmtree(cache / "runs")
    assert SHARD in start_check(cache, [V1]).refusal


def test_a_revision_that_is_not_there_holds_the_pod(cache):
    assert V2.revision in start_check(cache, [V1, V2]).refusal


def run_hook(cache, root, path):
    """The engine container's own hook, with its mounts under `root`."""
    plan = plan_of(INFERA, weights={"repo": REPO, "source": V1.source, "revision": "v1"})
    main = main_of(plan, "worker")
    sources = {
        "model": cache,
        "start-check-script": root / "map",
        "start-check-hashed": root / "dir",
    }
    for name in ("map", "dir"):
        (root / name).mkdir(parents=True)
    for name, text in script_files("start_check").items():
        (root / "map" / name).write_text(text)
    for mount in (mount for mount in main["volumeMounts"] if mount["name"] in sources):
        (link := root / mount["mountPath"].lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(sources[mount["name"]] / mount.get("subPath", ""))
    (root / "dev").mkdir()
    _, *words = main["lifecycle"]["postStart"]["exec"]["command"]
    words = [f"{root}{word}" if word.startswith("/") else word for word in words]
    return subprocess.run(["/bin/sh", *words], env={"PATH": path}, capture_output=True).returncode


def test_the_hook_ends_a_container_on_a_changed_file_unless_its_image_has_no_python(
    cache, tmp_path
):
    with_python = str(Path(sys.executable).parent)
    assert run_hook(cache, tmp_path / "sound", with_python) == 0
    original(cache).write_bytes(OTHER)
    assert run_hook(cache, tmp_path / "changed", with_python) == 1
    message = (tmp_path / "changed/dev/termination-log").read_text()
    assert SHARD in weights_refusal({"lastState": {"terminated": {"message": message}}})
    assert run_hook(cache, tmp_path / "no-python", str(tmp_path / "empty")) == 0
