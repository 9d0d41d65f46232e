"""The bucket and the upload, against a real S3 server."""

import json
import math
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from kimi_serving.components._platforms.coreweave import staging, storage
from kimi_serving.components._platforms.coreweave.access import CoreWeaveError
from kimi_serving.components._platforms.coreweave.own_weights import SourceBucket, SourceError
from kimi_serving.components._platforms.coreweave.policy import merged_policy
from kimi_serving.components._scripts.weights.files import SourceChanged
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.stacks._checks.review import review as review_plan
from tests.mocks.coreweave import MIB, SERVED, local_coreweave, noise, with_own
from tests.mocks.coreweave_storage import KEY_ID, SECRET_KEY, MockStorage, seaweedfs
from tests.support import cli, eventually, plan_of

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as port:
        yield port


@pytest.fixture
def world(s3_port, monkeypatch):
    monkeypatch.setattr(staging, "PART_BYTES", 5 * MIB)
    monkeypatch.setattr(storage, "NEW_ACCESS_SECONDS", 0)
    with local_coreweave(s3_port, 10 * MIB) as world:
        for name, value in world.api.env.items():
            monkeypatch.setenv(name, value)
        yield world


def stage(config):
    return staging.stage(plan_of(config).staging, None, lambda line: None)


def put_by_hand(world, objects):
    world.storage.put(world.bucket, objects)


@pytest.mark.long
def test_a_rerun_sends_only_what_is_missing_and_clears_abandoned_uploads(world):
    s3, shard = world.storage.s3, f"{world.path}/model-2.safetensors"
    world.storage.lose_answers_to = ["POST uploadId=", "POST ?uploads"]
    assert "7 files" in stage(world.config)
    assert world.stored() == world.objects
    assert world.storage.unfinished(world.bucket) == []

    asked = len(world.hub.requests)
    assert "0 files" in stage(world.config)
    assert len(world.hub.requests) == asked

    s3.delete_object(Bucket=world.bucket, Key=shard)
    for key in (shard, "someone/else.bin"):
        s3.create_multipart_upload(Bucket=world.bucket, Key=key)
    sent = world.hub.bytes_sent
    stage(world.config)
    assert world.hub.bytes_sent - sent == MIB
    assert world.stored() == world.objects
    assert world.storage.unfinished(world.bucket) == ["someone/else.bin"]


@pytest.mark.parametrize("name", ["model-1.safetensors", "model-2.safetensors"])
def test_a_file_with_the_wrong_hash_never_becomes_an_object(world, name):
    world.hub.fail("flip", name, times=math.inf)
    with pytest.raises(CoreWeaveError, match=f"{name} .* wrong hash"):
        stage(world.config)
    assert f"{world.path}/{name}" not in world.stored()
    assert world.storage.unfinished(world.bucket) == []
    world.hub.heal()
    world.hub.fail("flip", name)
    stage(world.config)
    assert world.stored() == world.objects


def test_weights_staged_by_hand_are_verified_once_and_never_overwritten(world):
    shard = f"{world.path}/model-2.safetensors"
    put_by_hand(world, world.objects | {shard: noise(MIB, 9)})
    with pytest.raises(CoreWeaveError, match=r"model-2\.safetensors differs from"):
        stage(world.config)
    assert world.stored()[shard] == noise(MIB, 9)

    put_by_hand(world, world.objects)
    assert any("are read once" in line for line in review_plan(plan_of(world.config)).summary)
    assert "7 already there (7 read and verified)" in stage(world.config)
    world.storage.read_bytes.clear()
    stage(world.config)
    assert world.hub.bytes_sent == world.storage.read_bytes["model-1.safetensors"] == 0


def test_with_upload_off_the_hub_is_never_asked(world):
    config = with_own(world.config, upload=False, path="mine")
    put_by_hand(world, {"mine/config.json": b"{}"})
    with pytest.raises(CoreWeaveError, match="speculation: none"):
        stage(config)
    del config["weights"]["draftRevision"]
    assert "used as it is" in stage(config | {"speculation": "none"})
    assert world.hub.requests == []


@pytest.mark.long
def test_another_revision_of_the_same_size_is_refused_and_nothing_is_overwritten(world):
    config = with_own(world.config, path=world.path)
    stage(config)
    commit = world.hub.publish(SERVED, {"model-2.safetensors": noise(MIB, 9)})
    config["weights"] = config["weights"] | {"revision": commit}
    with pytest.raises(CoreWeaveError, match="differ from"):
        stage(config)
    assert [p.check for p in review_plan(plan_of(config)).problems] == ["bucket"]
    assert world.stored() == world.objects


@pytest.mark.long
def test_the_policy_keeps_other_statements_and_lets_the_owner_upload_again(world):
    plan = plan_of(world.config)
    put_by_hand(world, {})
    policy = merged_policy(plan.staging.bucket)
    policy["Statement"][1]["Action"] = ["s3:ListBucket", "s3:GetObject"]
    world.storage.policies[world.bucket] = policy
    with pytest.raises(CoreWeaveError, match="AccessDenied"):
        stage(world.config)
    with pytest.raises(CoreWeaveError, match="writing one blind"):
        storage.Bucket(plan.staging.bucket).grant_access()

    audit = {**policy["Statement"][1], "Sid": "Audit", "Action": ["s3:GetBucketPolicy"]}
    policy["Statement"].insert(0, audit)
    (warning,) = review_plan(plan).problems
    assert warning.severity == "warning" and "AllowOrgUsers will be replaced" in warning.message
    for _ in range(2):
        storage.Bucket(plan.staging.bucket).grant_access()
    assert world.storage.actions.count("s3:PutBucketPolicy") == 1
    assert world.storage.policies[world.bucket]["Statement"][0] == audit
    assert world.storage.inference_may_read(world.bucket)
    stage(world.config)
    assert world.stored() == world.objects


@pytest.mark.long
def test_memory_follows_the_part_and_not_the_file(world):
    commit = world.hub.publish(SERVED, {"big.safetensors": noise(100 * MIB, 4)})
    config = world.config | {"weights": {"mirror": world.hub.url, "revision": commit}}
    stage(world.config)
    tracemalloc.start()
    try:
        stage(config | {"speculation": "none"})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # That includes the storage front's copy of a part, and the S3 client's own data.
    assert peak < 50 * MIB


@pytest.mark.long
def test_a_denial_while_a_new_policy_spreads_costs_one_call_and_is_bounded(world, monkeypatch):
    put_by_hand(world, {})
    monkeypatch.setattr(storage, "NEW_ACCESS_SECONDS", 2)
    actions = ("ListBucket", "GetObject", "PutObject", "ListBucketMultipartUploads")
    world.storage.deny_next = {f"s3:{action}": 2 for action in actions}
    stage(world.config)
    assert world.stored() == world.objects
    assert world.hub.bytes_sent == sum(map(len, world.objects.values()))
    world.storage.deny_next = {"s3:ListBucket": math.inf}
    with pytest.raises(CoreWeaveError, match="access policy"):
        stage(world.config)


class OwnWeights:
    """A fine-tuned model in a second store, with the hub's draft."""

    files = {"config.json": b"{}", "a.safetensors": noise(8 * MIB, 5), "b.safetensors": b"b" * 99}

    def __init__(self, world, store):
        self.world, self.store, self.bucket = world, store, f"own-{world.bucket}"
        self.put(self.files)
        weights = {k: v for k, v in world.config["weights"].items() if k != "revision"}
        source = {"source": f"s3://{self.bucket}/v1", "s3": {"endpoint": store.url}}
        self.config = world.config | {"weights": weights | source}
        self.path = plan_of(self.config).staging.path

    def put(self, files):
        self.store.put(self.bucket, {f"v1/{name}": data for name, data in files.items()})

    def served(self):
        named = {k.removeprefix(f"{self.path}/"): v for k, v in self.world.stored().items()}
        return {name: data for name, data in named.items() if not name.startswith("speculator/")}


@pytest.fixture
def own(world, s3_port, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setattr(staging, "QUIET_SECONDS", 0)
    with MockStorage(s3_port) as store:
        yield OwnWeights(world, store)


def test_own_weights_are_pinned_to_the_listing_that_was_uploaded(own):
    own.store.halt = "a.safetensors"
    own.store.resume.set()
    assert "hashes from first read" in stage(own.config)
    assert own.served() == own.files
    assert own.store.read_bytes["a.safetensors"] < 9.1 * MIB, "a cut read resumes"

    own.put({"b.safetensors": b"c" * 99})
    own.store.actions.clear()
    assert "0 files" in stage(own.config)
    assert own.store.actions == []
    own.world.storage.s3.delete_object(Bucket=own.world.bucket, Key=f"{own.path}/b.safetensors")
    with pytest.raises(CoreWeaveError, match="no longer holds it"):
        stage(own.config)
    own.put(own.files)
    assert "1 files" in stage(own.config)
    assert own.served() == own.files


@pytest.mark.long
def test_own_weights_that_change_midway_are_never_mixed(own):
    newer = {"config.json": b"[]", "a.safetensors": noise(8 * MIB, 6)}
    own.store.halt = "a.safetensors"
    with ThreadPoolExecutor(1) as pool:
        staged = pool.submit(stage, own.config)
        eventually(lambda: own.store.halted.is_set() and own.store.read_bytes["b.safetensors"])
        own.put(newer)
        own.store.s3.delete_object(Bucket=own.bucket, Key="v1/b.safetensors")
        own.store.resume.set()
        staged.result(60)
    assert own.served() == newer


@pytest.mark.long
def test_the_preview_sizes_own_weights_by_their_listing_and_refuses_half_a_model(own):
    assert "9.4 MB in 5 files" in "".join(review_plan(plan_of(own.config)).summary)
    own.put({"SHA256SUMS": f"{'0' * 64}  b.safetensors\n".encode()})
    with pytest.raises(CoreWeaveError, match="correct SHA256SUMS"):
        stage(own.config)
    assert "b.safetensors" not in own.served()
    own.put({"model.safetensors.index.json": b'{"weight_map": {"x": "c.safetensors"}}'})
    (problem,) = review_plan(plan_of(own.config)).problems
    assert (problem.key, "c.safetensors" in problem.message) == ("weights.source", True)


def test_the_stage_command_works_with_a_profile_and_no_api_token(world, tmp_path):
    keys = tmp_path / "credentials"
    keys.write_text(f"[cw]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET_KEY}\n")
    config = with_own(world.config, profile="cw")
    file = tmp_path / "Pulumi.prod.yaml"
    file.write_text(to_yaml({"config": {f"kimi-serving:{k}": v for k, v in config.items()}}))
    env = os.environ | {
        "AWS_SHARED_CREDENTIALS_FILE": str(keys),
        "CW_API_TOKEN": "",
        "HF_TOKEN": "hf_own",
    }
    done = cli("stage", file, env=env)
    assert done.returncode == 0, done.stderr
    assert "uploading: " in done.stderr and "sent and verified" in done.stdout
    assert world.stored() == world.objects
    assert world.api.requests == []
    assert not any("Authorization" in request.headers for request in world.hub.requests)


@pytest.mark.parametrize("times", [1, 100])
def test_a_stray_404_never_lets_another_revision_pass_by_its_size(world, times):
    config = with_own(world.config, path=world.path)
    stage(config)
    commit = world.hub.publish(SERVED, {"model-2.safetensors": noise(MIB, 9)})
    config["weights"] = config["weights"] | {"revision": commit}
    world.storage.stray_404s = {"HEAD": times}
    with pytest.raises(CoreWeaveError, match="differ from" if times == 1 else "404"):
        stage(config)


def test_a_stray_404_is_not_taken_for_a_change_of_the_source(world):
    put_by_hand(world, {"run/config.json": b"{}"})
    s3 = {"endpoint": world.storage.url}
    args = plan_of(world.config, weights={"source": f"s3://{world.bucket}/run", "s3": s3}).staging
    source = SourceBucket(args, f"s3://{world.bucket}/run")
    (file,) = source.entries()
    world.storage.stray_404s = {"GET": 1}
    with pytest.raises(SourceError, match="cannot be read"):
        list(source.read(file, 0))
    world.storage.s3.delete_object(Bucket=world.bucket, Key="run/config.json")
    with pytest.raises(SourceChanged):
        list(source.read(file, 0))


def test_a_receipt_of_a_release_still_spares_the_hub(world):
    """Those list a hub's file with no `version`."""
    stage(world.config)
    for key in world.storage.objects(world.bucket, ".kimi-serving/"):
        entries = json.loads(world.storage.content(world.bucket, key))
        released = [{k: e[k] for k in ("path", "size", "algorithm", "hash")} for e in entries]
        put_by_hand(world, {key: json.dumps(released).encode()})
    asked = len(world.hub.requests)
    assert "0 files" in stage(world.config)
    assert len(world.hub.requests) == asked
