"""A real Pulumi and a real S3 server, against the mock of CoreWeave's inference API."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import threading
from unittest.mock import ANY

import psutil
import pytest

from kimi_serving.components._platforms.coreweave.staging import PART_BYTES
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._processes import kill, spawn
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.secrets import Secret
from tests.killing import recover
from tests.mocks.coreweave import DRAFT, MIB, SERVED, local_coreweave, with_own
from tests.mocks.coreweave_storage import seaweedfs
from tests.support import eventually, plan_of

UP = ("up", "--yes", "--skip-preview")
DESTROY = ("destroy", "--yes", "--skip-preview")


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as port:
        yield port


@pytest.fixture
def world(s3_port):
    with local_coreweave(s3_port, 2 * PART_BYTES + 4 * MIB) as world:
        yield world


@pytest.fixture
def stack(world, tmp_path):
    workspace = Workspace(ClusterFolder(tmp_path), "prod")
    workspace.env |= world.api.env
    workspace.configure(world.config)
    return workspace


def ids_in_state(stack, kind):
    resources = json.loads(stack.require("stack", "export"))["deployment"].get("resources", [])
    return [each["id"] for each in resources if each["type"].endswith(f"coreweave:{kind}")]


def assert_one_deployment_and_in_state(world, stack):
    assert [world.api.only("deployment").spec["id"]] == ids_in_state(stack, "Deployment")


def assert_destroy_leaves_only_the_bucket(world, stack):
    said = stack.require(*DESTROY)
    assert not world.api.live("deployment") and not world.api.live("gateway")
    assert world.stored() == world.objects
    assert not world.storage.unfinished(world.bucket)
    return said


def failed_up(stack):
    done = stack.pulumi(*UP)
    assert done.returncode and "Traceback" not in done.stdout, done.stdout
    return done.stdout


def kill_up_when(stack, happened):
    """SIGKILL for the CLI and every process under it, as when a CI machine goes away."""
    with (stack.path / "killed.log").open("w") as log:
        up = subprocess.Popen(
            stack.command(*UP), cwd=stack.path, env=stack.env, stdout=log, stderr=log
        )
    try:
        eventually(lambda: up.poll() is not None or happened(), 120)
        assert up.poll() is None, (stack.path / "killed.log").read_text()
    finally:
        if up.poll() is None:
            cli = psutil.Process(up.pid)
            for process in [cli, *cli.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            up.wait()
    recover(stack)


def kill_up_as_the_deployment_is_created(world, stack):
    created, killed = threading.Event(), threading.Event()
    world.api.fail("POST", "deployments", lambda: (created.set(), killed.wait(60)))
    kill_up_when(stack, created.is_set)
    killed.set()
    assert world.api.only("deployment") and not ids_in_state(stack, "Deployment")


def test_a_stack_lives_through_faults_and_a_new_token(world, stack):
    api = world.api
    api.fail("POST", "gateways", (503, b"<html>upstream</html>"), times=2)
    api.fail("POST", "deployments", "lost")
    api.gateway_lag, api.loading_status = 2, "STATUS_ERROR"
    said = stack.require(*UP)
    assert "will cross this machine" in said and "Smoke checks passed: text" in said
    assert api.answered_by == [1]
    assert_one_deployment_and_in_state(world, stack)
    assert stack.outputs() == {
        "endpoint": f"{api.gateway_url}/v1",
        "servedModel": SERVED,
        "auth": "bearer",
        "target": plan_of(world.config).recipe.target.keys,
        "gpus": 16,
        "weights": {
            SERVED: world.config["weights"]["revision"],
            DRAFT: world.config["weights"]["draftRevision"],
        },
        "weightsUri": f"s3://{world.bucket}/{world.path}",
        "gatewayId": api.only("gateway").spec["id"],
        "deploymentId": api.only("deployment").spec["id"],
        "stackId": ANY,
    }

    # Not --expect-no-changes: the stack's reference to its own last outputs does change.
    said += (refreshed := stack.require("refresh", "--yes", "--skip-preview"))
    assert not re.search(r"dynamic/coreweave:.* (updated|deleted)", refreshed)
    said += (preview := stack.require("preview", "--expect-no-changes", "--diff"))
    assert "GPUs: 16 -> 16" in preview and "Nothing is uploaded" in preview

    sent = world.hub.bytes_sent
    api.stale_seconds, api.load_seconds, api.loading_status = 1.5, 1.5, None
    stack.configure(
        with_own(world.config, settleTime="1m") | {"workers": {"args": {"max-num-seqs": 16}}}
    )
    said += stack.require(*UP)
    assert api.only("deployment").spec["runtime"]["engineConfig"]["max-num-seqs"] == "16"
    assert api.answered_by == [1, 2], "the stale READY was believed"
    assert world.hub.bytes_sent == sent

    api.tokens = {"CW-SECRET-second"}
    del stack.env["CW_API_TOKEN"]
    stack.env["COREWEAVE_API_TOKEN"] = "CW-SECRET-second"
    said += stack.require("stack", "export", "--show-secrets")
    said += assert_destroy_leaves_only_the_bucket(world, stack)
    assert "CW-SECRET" not in said


@pytest.mark.long
def test_an_update_killed_in_the_upload_the_create_and_the_wait_is_resumed(world, stack):
    api, storage = world.api, world.storage
    # The second try resumes halfway, by when a part is in the bucket.
    world.hub.fail("truncate", "model-1")
    world.hub.fail("stall", "model-1")
    kill_up_when(
        stack,
        lambda: storage.actions.count("s3:PutObject") >= 8 and len(world.stored()) == 6,
    )
    assert storage.unfinished(world.bucket) == [f"{world.path}/model-1.safetensors"]

    world.hub.released.set()
    sent, api.load_seconds = world.hub.bytes_sent, math.inf
    kill_up_as_the_deployment_is_created(world, stack)
    assert world.hub.bytes_sent - sent == len(world.objects[f"{world.path}/model-1.safetensors"])
    first = api.only("deployment").spec["id"]

    kill_up_when(stack, lambda: api.count("GET", first) >= 5)
    assert_one_deployment_and_in_state(world, stack)
    assert api.answered_by == []

    api.only("deployment").go_through((0, "STATUS_READY", 1))
    stack.require(*UP)
    assert ids_in_state(stack, "Deployment") == [first] and api.answered_by == [1]
    assert_destroy_leaves_only_the_bucket(world, stack)


@pytest.mark.long
def test_destroy_removes_a_deployment_that_a_kill_kept_out_of_state(world, stack):
    kill_up_as_the_deployment_is_created(world, stack)
    assert_destroy_leaves_only_the_bucket(world, stack)


@pytest.mark.long
def test_a_wrong_organization_no_quota_a_failure_and_a_deletion_by_hand_end_well(world, stack):
    api = world.api
    stack.configure(with_own(world.config, orgId="other1"))
    assert "coreweave.orgId" in failed_up(stack)
    assert not world.storage.policies and not world.hub.bytes_sent

    stack.configure(world.config)
    api.gpu_quota = 0
    assert "more quota" in failed_up(stack)
    assert api.count("POST", "deployments") == 1

    api.gpu_quota, api.final_status = 16, "STATUS_FAILED"
    said = failed_up(stack)
    failed = api.only("deployment").spec["id"]
    assert f'container="vllm-server", deployment="{failed}"' in said
    assert "Observability Viewer" in said
    assert_one_deployment_and_in_state(world, stack)

    api.final_status = "STATUS_READY"
    stack.require(*UP)
    assert failed not in api.live("deployment")

    api.only("deployment").go_through((0, None, None))
    assert "no longer exists" in stack.require(*UP)
    assert_one_deployment_and_in_state(world, stack)

    api.only("deployment").go_through((0, None, None))
    stack.require("refresh", "--yes", "--skip-preview")
    assert ids_in_state(stack, "Deployment") == []
    assert_destroy_leaves_only_the_bucket(world, stack)


@pytest.mark.long
def test_drift_a_new_name_and_adoption(world, stack):
    api = world.api
    api.gpu_quota = 16
    world.hub.tokens, world.hub.repos[SERVED].gated = {"hf_mine": True}, True
    stack.configure(world.config | {"hfToken": Secret("hf_mine")})
    assert "create" in stack.require("preview") and not api.count("POST")
    stack.require(*UP)
    assert "hf_mine" not in stack.require("stack", "export", "--show-secrets")

    api.only("deployment").spec["autoscaling"]["max"] = 3
    stack.require("refresh", "--yes", "--skip-preview")
    assert "3 => 1" in stack.require("preview", "--diff")

    stack.configure(world.config | {"name": "renamed"})
    stack.require(*UP)
    gateway, deployment = api.only("gateway").spec, api.only("deployment").spec
    assert (gateway["name"], deployment["name"]) == ("renamed-gateway", "renamed")
    assert_destroy_leaves_only_the_bucket(world, stack)

    plan = plan_of(world.config, name="by-hand")
    gateway_id = api.by_hand("gateway", plan.gateway.body())
    deployment_id = api.by_hand("deployment", plan.deployment.body(gateway_id) | {"hotLoad": True})
    adopted = with_own(world.config, gatewayId=gateway_id, deploymentId=deployment_id)
    stack.configure(adopted | {"paused": True})
    stack.require(*UP)
    assert ids_in_state(stack, "Deployment") == [deployment_id]
    assert api.only("deployment").spec["disabled"] and stack.outputs()["gpus"] == 0

    asked = len(api.requests)
    stack.configure(adopted | {"paused": True, "cluster": {"offline": True}})
    stack.require("preview", "--expect-no-changes")
    assert len(api.requests) == asked
    stack.require(*DESTROY)
    assert list(api.live("gateway")) == [gateway_id] and not api.live("deployment")


@pytest.mark.long
def test_ctrl_c_ends_the_wait_at_once_and_a_lost_gateway_is_made_again(world, stack):
    api = world.api
    api.load_seconds = math.inf
    up = spawn(stack.command(*UP), stack.path / "up.log", stack.env, stack.path)
    try:
        eventually(lambda: api.live("deployment"), 120)
        eventually(lambda: api.count("GET", api.only("deployment").spec["id"]) >= 3)
        os.killpg(up.pid, signal.SIGINT)
        assert up.wait(20)
    finally:
        kill(up)
    assert_one_deployment_and_in_state(world, stack)

    api.load_seconds = 0.2
    api.only("gateway").go_through((0, "STATUS_FAILED", None))
    stack.require("up", "--yes")
    assert_one_deployment_and_in_state(world, stack)

    for kind in ("deployment", "gateway"):
        api.only(kind).go_through((0, None, None))
    stack.require("up", "--yes")
    assert api.only("deployment").spec["gatewayIds"] == ids_in_state(stack, "Gateway")
    assert_one_deployment_and_in_state(world, stack)
    assert api.answered_by == [1, 1]
    assert_destroy_leaves_only_the_bucket(world, stack)
