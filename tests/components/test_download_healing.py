"""A cache that is damaged between updates: what is wrong is found, and only that is fetched."""

import json
import os
import random
import resource
import time

import pytest

from kimi_serving.components._scripts.weights import cache_admin, layout
from tests.download_pods import (
    Pod,
    hf,
    shipped_scripts,
    start_check,
    start_pods,
    viewed,
    wrong_files,
)
from tests.mocks.hub import MockHub
from tests.support import eventually

REPO = "org/Model"
MAIN = [(REPO, "main")]
SHARDS = {f"{n}.safetensors": random.Random(n).randbytes(40_000 + n) for n in range(5)}
FILES = {**SHARDS, "config.json": b'{"a": 1}', "code/model.py": b"pass"}
STAGED = ("0.safetensors", "1.safetensors")


@pytest.fixture
def hub():
    with MockHub(page_size=1000) as mock:
        mock.commit = mock.publish(REPO, FILES)
        yield mock


def folder_of(cache, revision="main"):
    return (cache / layout.view(REPO, revision)).resolve()


def flip(file, keep_time=False):
    """With `keep_time`, as a failing disk does it."""
    before = file.stat()
    with file.open("r+b") as content:
        content.seek(before.st_size // 2)
        byte = content.read(1)[0]
        content.seek(-1, os.SEEK_CUR)
        content.write(bytes([byte ^ 1]))
    later = before.st_mtime_ns + (0 if keep_time else 10**9)
    os.utime(file, ns=(before.st_atime_ns, later))


def fetched_names(hub):
    """Since the last call."""
    paths = [request.path for request in hub.requests if "/resolve/" in request.path]
    hub.requests.clear()
    return {path.split("/", 5)[5] for path in paths}


def states(cache):
    return {item["commit"]: item["state"] for item in cache_admin.inventory(cache)["commits"]}


def may_start(cache):
    return not start_check(cache, MAIN).refusal


def damage(kind, name, cache, hub):
    """Returns whether the file's content is wrong now."""
    file = folder_of(cache) / name
    if kind in ("delete", "kill a writer"):
        file.unlink()
    elif kind == "truncate":
        os.truncate(file, len(FILES[name]) // 2)
    elif kind == "edit the original":
        original = cache / "Model" / name
        is_linked = original.samefile(file)
        flip(original)
        return is_linked
    elif kind == "touch":
        os.utime(file, ns=(0, file.stat().st_mtime_ns + 10**9))
    else:
        flip(file, keep_time=kind == "rot")
    if kind == "kill a writer":
        hub.fail("stall", name)
        pod = Pod(cache, hub.url, MAIN)
        eventually(lambda: any("/cdn/" in r.path and name in r.path for r in hub.requests))
        eventually(hub.has_struck)
        pod.kill()
    return kind != "touch"


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 30))]
)
def test_any_damage_between_updates_is_found_and_only_that_is_fetched(hub, tmp_path, seed):
    chance, cache = random.Random(seed), tmp_path
    (cache / "Model").mkdir()
    for name in STAGED:
        (cache / "Model" / name).write_bytes(FILES[name])
    Pod(cache, hub.url, MAIN).result()
    assert fetched_names(hub) == FILES.keys() - set(STAGED)
    for _ in range(4):
        plan = {}
        for name in chance.sample(sorted(FILES), chance.randint(1, 4)):
            kinds = ["delete", "truncate", "flip", "rot", "touch"]
            plan[name] = chance.choice(kinds + ["edit the original"] * 3 * (name in STAGED))
        if chance.random() < 0.4:
            plan = {"4.safetensors": "kill a writer"} | {
                name: kind for name, kind in plan.items() if name != "4.safetensors"
            }
        wrong = {name for name, kind in plan.items() if damage(kind, name, cache, hub)}
        hub.requests.clear()
        noticed = {name for name in wrong if plan[name] != "rot"}
        assert may_start(cache) == (not noticed), plan
        assert not noticed or states(cache)[hub.commit] != "verified", plan

        if chance.random() < 0.5:
            assert wrong_files(cache, MAIN).keys() == wrong, plan
            assert may_start(cache) == (not wrong), plan
            noticed = wrong
        # A staged original that is still right is linked again, and not fetched.
        relinked = {n for n in STAGED if (cache / "Model" / n).read_bytes() == FILES[n]}
        for pod in start_pods(cache, hub.url, MAIN, chance.randint(1, 3)):
            pod.result()
        assert fetched_names(hub) == noticed - relinked, plan
        still_wrong = {name for name, data in viewed(cache, REPO).items() if data != FILES[name]}
        assert still_wrong == wrong - noticed, plan

        if still_wrong:  # Only a hash can find what kept its size and time.
            assert wrong_files(cache, MAIN).keys() == still_wrong, plan
            Pod(cache, hub.url, MAIN).result()
            assert fetched_names(hub) == still_wrong - relinked, plan
        assert viewed(cache, REPO) == FILES
        assert may_start(cache) and states(cache) == {hub.commit: "verified"}


def test_a_lost_shard_is_never_called_verified(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN).result()
    (folder_of(tmp_path) / "2.safetensors").unlink()
    (entry,) = cache_admin.inventory(tmp_path)["commits"]
    assert (entry["state"], entry["suspect_files"], entry.get("verified_at")) == (
        "damaged",
        1,
        None,
    )


def test_verify_moves_the_time_of_the_last_hash_and_a_check_does_not(hub, tmp_path):
    def verified_at():
        return cache_admin.inventory(tmp_path)["commits"][0]["verified_at"]

    Pod(tmp_path, hub.url, MAIN).result()
    first, between = verified_at(), time.time()
    Pod(tmp_path, hub.url, MAIN).result()
    assert verified_at() == first < between
    assert wrong_files(tmp_path, MAIN) == {}
    assert verified_at() > between


def test_a_rotten_file_is_hashed_before_a_new_revision_links_it(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN).result()
    flip(folder_of(tmp_path) / "3.safetensors", keep_time=True)
    newer = {**FILES, "config.json": b"{}"}
    second = hub.publish(REPO, newer, "v2")
    hub.requests.clear()
    Pod(tmp_path, hub.url, [(REPO, "v2")]).result()
    assert viewed(tmp_path, REPO, "v2") == newer
    assert fetched_names(hub) == {"3.safetensors", "config.json"}
    assert states(tmp_path) == {hub.commit: "damaged", second: "verified"}
    assert Pod(tmp_path, hub.url, MAIN).result()["fetchedBytes"] == 0
    assert viewed(tmp_path, REPO) == FILES


def test_verify_tells_every_revision_that_shares_a_damaged_file(hub, tmp_path):
    hub.publish(REPO, {**FILES, "config.json": b"{}"}, "v2")
    for revision in ("main", "v2"):
        Pod(tmp_path, hub.url, [(REPO, revision)]).result()
    flip(folder_of(tmp_path) / "3.safetensors", keep_time=True)
    assert wrong_files(tmp_path, MAIN) == {"3.safetensors": "wrong content"}
    assert set(states(tmp_path).values()) == {"damaged"}


def test_an_edit_of_what_hf_download_staged_does_not_reach_an_engine(hub, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    hf(hub.url, tmp_path, "download", REPO, "--local-dir", cache / "Model")
    assert Pod(cache, hub.url, MAIN).result()["fetchedBytes"] == 0
    (cache / "Model" / "config.json").write_bytes(b'{"a": 2}')
    Pod(cache, hub.url, MAIN).result()
    assert viewed(cache, REPO) == FILES
    assert (cache / "Model" / "config.json").read_bytes() == b'{"a": 2}'


def test_a_repair_leaves_a_running_worker_what_it_has_open(hub, tmp_path):
    Pod(tmp_path, hub.url, MAIN).result()
    folder, marker = folder_of(tmp_path), tmp_path / layout.marker_file(REPO, hub.commit)
    flip(folder / "2.safetensors")
    untouched = [folder, marker, *(folder / name for name in FILES if name != "2.safetensors")]
    inodes, before = [p.stat().st_ino for p in untouched], (folder / "2.safetensors").read_bytes()
    with (folder / "2.safetensors").open("rb") as held:
        hub.fail("stall", "2.safetensors")
        pod = Pod(tmp_path, hub.url, MAIN)
        eventually(hub.has_struck)
        assert viewed(tmp_path, REPO).keys() == FILES.keys() and marker.exists()
        hub.released.set()
        pod.result()
        # NFS keeps a file for another node's pod only while it has a name.
        assert (held.read(), os.fstat(held.fileno()).st_nlink) == (before, 1)
    assert viewed(tmp_path, REPO) == FILES
    assert [path.stat().st_ino for path in untouched] == inodes
    (aside,) = (tmp_path / layout.replaced_folder(REPO, hub.commit)).iterdir()
    aside.rename(aside.with_name(f"{int(time.time()) - 90_000}-old"))
    Pod(tmp_path, hub.url, MAIN).result()
    assert not list(aside.parent.iterdir())


def test_a_removed_revision_comes_back_at_the_commit_that_the_stack_had(hub, tmp_path):
    commits = Pod(tmp_path, hub.url, MAIN).result()["commits"]
    cache_admin.remove(tmp_path, REPO, "main")
    hub.publish(REPO, {"config.json": b"moved"})
    Pod(
        tmp_path, hub.url, MAIN, env={"RESOLVED": json.dumps({f"{REPO}@main": commits[REPO]})}
    ).result()
    assert viewed(tmp_path, REPO) == FILES


def test_verify_reads_the_disk_and_not_the_page_cache(hub, tmp_path):
    def bytes_read_from_disk(who):
        return resource.getrusage(who).ru_inblock * 512

    hub.publish(REPO, {"a.safetensors": (data := os.urandom(8 << 20))})
    Pod(tmp_path, hub.url, MAIN).result()
    before = bytes_read_from_disk(resource.RUSAGE_SELF)
    with (folder_of(tmp_path) / "a.safetensors").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.read()
    if bytes_read_from_disk(resource.RUSAGE_SELF) - before < len(data):
        pytest.skip("the temporary folder is not on a disk")
    before = bytes_read_from_disk(resource.RUSAGE_CHILDREN)
    assert wrong_files(tmp_path, MAIN, 1) == {}
    assert bytes_read_from_disk(resource.RUSAGE_CHILDREN) - before >= len(data)


def test_verify_names_a_revision_that_was_never_finished(tmp_path):
    assert "pulumi up" in Pod(tmp_path, "", MAIN, "verify").fatal()


def traced(tmp_path, code):
    """The scripts, with `code` run first in the download's process."""
    scripts = shipped_scripts("download", tmp_path / "scripts")
    (scripts / "__init__.py").write_text(code)
    return scripts


_COUNT_CALLS = """
import atexit, os, sys
calls = []
for name in ("stat", "lstat", "utime", "scandir", "listdir"):
    def counted(*args, _real=getattr(os, name), **more):
        calls.append(1)
        return _real(*args, **more)
    setattr(os, name, counted)
sys.addaudithook(lambda event, args: event == "open" and calls.append(1))
atexit.register(lambda: print("calls", len(calls)))
"""


def round_trips(tmp_path, files):
    (cache := tmp_path / "cache").mkdir(parents=True)
    with MockHub(page_size=1000) as hub:
        hub.publish(REPO, files)
        pod = Pod(cache, hub.url, MAIN, scripts=traced(tmp_path, _COUNT_CALLS))
        pod.result()
    return int(pod.log.split()[-1])


def test_the_volume_is_asked_as_often_for_each_file_however_many_there_are(tmp_path):
    few, many = (
        round_trips(tmp_path / str(count), {f"{n}.txt": b"%d" % n for n in range(count)}) / count
        for count in (50, 400)
    )
    assert many < 1.2 * few


def test_the_volume_is_not_asked_once_for_each_piece_that_is_written(tmp_path):
    small, large = (
        round_trips(tmp_path / str(size), {"a.safetensors": bytes(size << 20)}) for size in (1, 96)
    )
    assert large - small < 40


# As an NFS client does: "no such file" is remembered until the folder is opened.
_STALE_LOOKUPS = """
import errno, io, os
stale = {name for name in os.environ["STALE"].split(":")}
real_open, real_stat, real_os_open = io.open, os.stat, os.open
def guard(real):
    def call(path, *args, **more):
        if str(path) in stale:
            raise FileNotFoundError(errno.ENOENT, "remembered", str(path))
        return real(path, *args, **more)
    return call
def open_folder(path, *args, **more):
    stale.difference_update([name for name in stale if os.path.dirname(name) == str(path)])
    return real_os_open(path, *args, **more)
io.open, os.stat, os.open = guard(real_open), guard(real_stat), open_folder
"""


def test_one_remembered_miss_undoes_nothing_and_fetches_nothing(hub, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    Pod(cache, hub.url, MAIN).result()
    marker = cache / layout.marker_file(REPO, hub.commit)
    before = marker.stat()
    hub.requests.clear()
    env = {"STALE": f"{folder_of(cache) / '2.safetensors'}"}
    Pod(cache, hub.url, MAIN, env=env, scripts=traced(tmp_path, _STALE_LOOKUPS)).result(10)
    assert hub.requests == []
    assert marker.stat().st_mtime_ns == before.st_mtime_ns


def test_stacks_of_one_name_in_two_clusters_do_not_take_each_other_s_file(tmp_path):
    with MockHub() as hub:
        hub.publish(REPO, {"a.safetensors": (data := random.Random(0).randbytes(4 << 20))})
        hub.fail("stall", "a.safetensors")
        first = Pod(tmp_path, hub.url, MAIN, env={"JOB_UID": "in-one-cluster"})
        eventually(hub.has_struck)
        second = Pod(tmp_path, hub.url, MAIN, env={"JOB_UID": "in-another"})
        eventually(lambda: "progress: " in second.log)
        hub.released.set()
        assert (first.result()["fetchedBytes"], second.result()["fetchedBytes"]) == (len(data), 0)
