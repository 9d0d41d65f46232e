"""The user's own weights, from a folder and from a real S3 server through the real rclone."""

import hashlib
import json
import random
import re
import shutil
import socket
import struct
import uuid

import pytest

from kimi_serving.components._scripts.weights import cache_admin, layout
from kimi_serving.components._weights.args import Checkpoint
from kimi_serving.components._weights.objects import differing_sources
from kimi_serving.rehearsal._web import Handler, Server
from tests.download_pods import (
    Pod,
    hf,
    is_midway,
    is_present,
    s3_env,
    start_pods,
    viewed,
    wrong_files,
)
from tests.mocks.coreweave_storage import SECRET_KEY, MockStorage, seaweedfs
from tests.mocks.hub import MockHub
from tests.support import eventually

REPO, NO_HUB = "org/model", ""
FIRST, BIG = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"


def shard(size, seed):
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return struct.pack("<Q", len(header)) + header + random.Random(seed).randbytes(size)


FILES = {
    FIRST: shard(50_000, 1),
    BIG: shard(6 << 20, 2),
    INDEX: json.dumps({"weight_map": {"a": FIRST, "b": BIG}}).encode(),
    "config.json": b"{}",
    "notes/a b+c%.md": b"an odd name",
    "empty": b"",
}
TOTAL = sum(map(len, FILES.values()))


def sums(files):
    lines = [f"{hashlib.sha256(data).hexdigest()}  ./{name}\n" for name, data in files.items()]
    return {"SHA256SUMS": "".join(lines).encode()}


def without(*names):
    return {name: data for name, data in FILES.items() if name not in names}


class Folder:
    uri, env = "/tuned/v1", {}

    def __init__(self, cache):
        self.cache = cache

    def put(self, files):
        for name, data in files.items():
            file = self.cache / "tuned/v1" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            file.write_bytes(data)

    def clear(self):
        shutil.rmtree(self.cache / "tuned")

    def wanted(self, revision="main"):
        return Checkpoint(repo=REPO, source=self.uri, revision=revision)

    def pod(self, revision="main", **env):
        return Pod(self.cache, NO_HUB, [self.wanted(revision)], env={**self.env, **env})

    def served(self, revision="main"):
        return viewed(self.cache, REPO, self.wanted(revision).revision)

    def stored(self, name):
        return self.cache / layout.commit_folder(REPO, self.wanted().revision) / name


class Bucket(Folder):
    def __init__(self, cache, storage):
        self.cache, self.storage, self.name = cache, storage, f"own-{uuid.uuid4().hex[:8]}"
        self.uri, self.env = f"s3://{self.name}/tuned/v1", s3_env(storage.url)
        # A prefix is a folder, and this one only starts alike.
        storage.put(self.name, {"tuned/v10/config.json": b"other"})

    def put(self, files):
        self.storage.put(self.name, {f"tuned/v1/{name}": data for name, data in files.items()})

    def clear(self):
        for key in self.storage.objects(self.name):
            self.storage.s3.delete_object(Bucket=self.name, Key=key)


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as port:
        yield port


@pytest.fixture
def bucket(s3_port, tmp_path):
    with MockStorage(s3_port) as storage:
        yield Bucket(tmp_path, storage)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(
    params=["folder", pytest.param("bucket", marks=[pytest.mark.e2e, pytest.mark.long])]
)
def source(request):
    return request.getfixturevalue(request.param)


def test_pods_share_the_work_and_the_cache_outlives_the_source(source):
    source.put({**FILES, ".git/lfs/objects/x": b"a second copy"})
    pods = start_pods(source.cache, NO_HUB, [source.wanted()], 3, source.env)
    results = [pod.result() for pod in pods]
    assert sum(r["fetchedBytes"] for r in results) == (TOTAL if source.env else 0)
    assert {r["sources"][source.uri]["hashesFrom"] for r in results} == {"first read"}
    source.clear()
    assert source.pod(RCLONE="/none").result()["fetchedBytes"] == 0
    assert source.served() == FILES
    assert wrong_files(source.cache, [source.wanted()]) == {}
    (entry,) = cache_admin.inventory(source.cache)["commits"]
    assert (entry["state"], entry["source"]) == ("verified", source.uri)


@pytest.mark.parametrize(
    ("listed", "says"),
    [(FILES, "SHA256SUMS"), (without("empty"), "SHA256SUMS; first read for 1 of 7 files")],
)
def test_it_says_where_the_hashes_came_from(source, listed, says):
    source.put(FILES | sums(listed))
    assert source.pod().result()["sources"][source.uri]["hashesFrom"] == says


def test_the_records_of_hf_download_give_the_hashes(source, tmp_path_factory):
    made = tmp_path_factory.mktemp("made")
    with MockHub() as hub:
        hub.publish(REPO, without("empty"))
        hf(hub.url, made / "home", "download", REPO, "--local-dir", made / "copy")
    files = (file for file in (made / "copy").rglob("*") if file.is_file())
    source.put({str(file.relative_to(made / "copy")): file.read_bytes() for file in files})
    source.put({"config.json": b"[]"})
    assert "delete its record" in source.pod().fatal()
    source.put({"config.json": b"{}"})
    assert source.pod().result()["sources"][source.uri]["hashesFrom"] == "hf download's records"
    assert source.served() == without("empty")


@pytest.mark.parametrize(
    ("files", "says"),
    [
        (without(BIG), f"{INDEX} names: {BIG}"),
        (without(BIG, INDEX), f"go with {FIRST}: {BIG}"),
        (without(BIG, FIRST, INDEX), "no weights"),
        ({f"step-9/{name}": data for name, data in FILES.items()}, "such as .*/tuned/v1/step-9"),
        ({**FILES, INDEX: FILES[INDEX][:-9]}, "not a whole index"),
        ({**FILES, FIRST: FILES[FIRST][:-1]}, "cut short"),
        ({**FILES, FIRST: b""}, "cut short"),
        ({**FILES, FIRST: b"version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        (without("empty") | sums(FILES), "SHA256SUMS lists: empty"),
        ({**FILES, "SHA256SUMS": b"md5 here\n"}, "line 1"),
        ({**FILES, FIRST: shard(50_000, 7)} | sums(FILES), f"{FIRST} .* correct SHA256SUMS"),
    ],
)
def test_half_a_model_is_refused_and_no_engine_can_mount_it(source, files, says):
    source.put(files)
    assert re.search(says, source.pod().fatal())
    assert not is_present(source.cache, REPO, source.wanted().revision)
    source.clear()
    source.put(FILES)
    source.pod().result()
    assert source.served() == FILES


def test_a_revision_stays_as_it_was_listed_until_it_gets_a_new_name(source):
    source.put(FILES)
    source.pod().result()
    newer = {**FILES, FIRST: shard(50_000, 7)}
    source.put({FIRST: newer[FIRST]})
    source.pod().result()
    assert source.served() == FILES
    assert source.pod("v2").result()["fetchedBytes"] == (len(newer[FIRST]) if source.env else 0)
    assert (source.served(), source.served("v2")) == (FILES, newer)


def test_a_lost_file_comes_back_only_as_it_was(source):
    source.put(FILES)
    source.pod().result()
    source.stored(FIRST).unlink()
    for other in (shard(50_000, 7), shard(9, 7)):
        source.put({FIRST: other})
        assert "no longer holds it" in source.pod().fatal()
        assert not source.stored(FIRST).exists()
    source.put({FIRST: FILES[FIRST]})
    source.pod().result()
    assert source.served() == FILES


def test_a_folder_is_linked_and_an_edit_in_place_stops_the_update(folder):
    folder.put(FILES)
    folder.pod().result()
    original = folder.cache / "tuned/v1" / FIRST
    assert folder.stored(FIRST).samefile(original)
    original.write_bytes(shard(50_000, 7))
    assert "new name" in folder.pod().fatal()


def test_a_folder_s_links_are_followed_on_the_volume_only(folder, tmp_path_factory):
    folder.put(without("config.json"))
    (outside := tmp_path_factory.mktemp("outside") / "config.json").write_bytes(b"{}")
    (link := folder.cache / "tuned/v1/config.json").symlink_to(outside)
    assert "config.json in /tuned/v1 is neither" in folder.pod().fatal()
    (folder.cache / "blob").write_bytes(b"{}")
    link.unlink()
    link.symlink_to("../../blob")
    folder.pod().result()
    assert folder.served() == FILES


def test_a_folder_that_is_not_there_is_named(folder):
    assert "no folder /tuned/v1" in folder.pod().fatal()


def test_nodes_whose_folders_differ_are_told_apart(tmp_path):
    results = []
    for node, seed in (("a", 1), ("b", 1), ("c", 7)):
        folder = Folder(tmp_path / node)
        folder.put({**FILES, FIRST: shard(50_000, seed)})
        results.append(folder.pod().result())
    assert (differing_sources(results[:2]), differing_sources(results)) == ([], ["/tuned/v1"])


def halfway(bucket):
    bucket.put(FILES)
    bucket.storage.halt = BIG
    pod = bucket.pod()
    eventually(lambda: is_midway(bucket.cache))
    eventually(bucket.stored(FIRST).exists)
    return pod


@pytest.mark.e2e
def test_a_killed_pod_s_successor_resumes_inside_the_object(bucket):
    halfway(bucket).kill()
    assert bucket.pod().result()["fetchedBytes"] <= 4.1 * 2**20
    assert bucket.served() == FILES


@pytest.mark.e2e
@pytest.mark.parametrize("name", [BIG, FIRST], ids=["being-read", "already-read"])
@pytest.mark.parametrize("is_killed", [False, pytest.param(True, marks=pytest.mark.long)])
def test_an_object_that_changes_midway_is_never_mixed_with_the_old(bucket, name, is_killed):
    pod = halfway(bucket)
    newer = {**FILES, name: shard(6 << 20 if name == BIG else 50_000, 7)}
    bucket.put({name: newer[name]})
    if is_killed:
        pod.kill()
        pod = bucket.pod()
    bucket.storage.resume.set()
    pod.result()
    assert bucket.served() == newer
    assert bucket.storage.read_bytes[FIRST] == len(FILES[FIRST]) * (1 + (name == FIRST))
    assert wrong_files(bucket.cache, [bucket.wanted()]) == {}


@pytest.mark.e2e
@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "says"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch.*credentialsSecret"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "jobs.serviceAccount"),
        ({"RCLONE": "/none"}, "weights.s3.image"),
    ],
)
def test_a_bucket_that_cannot_be_read_names_the_key(bucket, env, says):
    bucket.put(FILES)
    pod = bucket.pod(**env, HUB_PATIENCE_SECONDS=1)
    assert re.search(says, pod.fatal())
    assert SECRET_KEY not in pod.log and "X-Amz-Signature" not in pod.log


@pytest.mark.e2e
@pytest.mark.long
def test_a_wrong_endpoint_bucket_or_prefix_is_named(bucket):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = s3_env(f"http://127.0.0.1:{deaf.getsockname()[1]}", HUB_PATIENCE_SECONDS=1)
        assert "weights.s3.endpoint" in bucket.pod(**env).fatal()
    assert "holds nothing" in bucket.pod().fatal()
    bucket.uri = "s3://no-such-bucket/x"
    assert "no bucket no-such-bucket" in bucket.pod().fatal()


@pytest.mark.e2e
@pytest.mark.long
def test_a_pod_s_identity_is_enough(bucket, tmp_path_factory):
    """As EKS Pod Identity gives it: an address to ask, and a token in a file."""

    class Agent(Handler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == "the-pod-s-token"
            keys = {**MockStorage.keys, "Expiration": "2999-01-01T00:00:00Z"}
            self.reply(*((200, keys) if is_known else (403, {})))

    (token := tmp_path_factory.mktemp("identity") / "token").write_text("the-pod-s-token")
    agent = Server(("127.0.0.1", 0), Agent).start()
    bucket.put(FILES)
    try:
        bucket.pod(
            AWS_ACCESS_KEY_ID="",
            AWS_SECRET_ACCESS_KEY="",
            AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url,
            AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token,
        ).result()
    finally:
        agent.stop()
    assert bucket.served() == FILES
