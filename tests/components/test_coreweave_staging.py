"""The bucket and the upload, against a real S3 server."""

import math
import os
import tracemalloc

import pytest

from kimi_serving.components._platforms.coreweave import staging, storage
from kimi_serving.components._platforms.coreweave.access import CoreWeaveError
from kimi_serving.components._platforms.coreweave.policy import merged_policy
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.stacks._checks.review import review as review_plan
from tests.mocks.coreweave import MIB, SERVED, local_coreweave, noise, with_own
from tests.mocks.coreweave_storage import KEY_ID, SECRET_KEY, seaweedfs
from tests.support import cli, plan_of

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
    world.storage.s3.create_bucket(Bucket=world.bucket)
    for key, content in objects.items():
        world.storage.s3.put_object(Bucket=world.bucket, Key=key, Body=content)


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


def test_weights_staged_by_hand_are_used_as_they_are(world):
    put_by_hand(world, world.objects)
    assert "7 already there (7 matched by size alone)" in stage(world.config)
    assert world.hub.bytes_sent == 0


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
