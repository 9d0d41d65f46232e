"""The cache and its Jobs under the real Pulumi CLI, Job controller and scheduler."""

import json
import os
import subprocess
import sys

import pytest

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.components._scripts.weights import layout
from kimi_serving.components._weights.args import HUB
from kimi_serving.kube._client import CLAIM
from kimi_serving.kube._objects import name_of
from kimi_serving.rehearsal._node.volumes import host_folder
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL
from kimi_serving.stacks._config.secrets import Secret
from tests.cache_stacks import REPO, cache_command, cluster_hub, pods, volume_of
from tests.download_pods import Pod, hf, viewed
from tests.support import INFERA, INFERA_PD, eventually, plan_of

FILES = {
    **{f"{n}.safetensors": bytes([n]) * (2 << 20) for n in range(8)},
    "config.json": b"{}",
    "tokenizer.json": b"[]",
}


@pytest.fixture
def hub(cluster, monkeypatch):
    with cluster_hub(cluster, monkeypatch, FILES) as mock:
        yield mock


def nodes(found):
    return sorted(pod["spec"]["nodeName"] for pod in found)


@pytest.mark.long
def test_a_download_is_spread_shows_progress_and_warms_the_workers_nodes(cluster, rehearse, hub):
    hub.bytes_per_second = 1 << 20
    stack = rehearse("spread", {**INFERA_PD, "namespace": "weights-spread"})
    shown = stack.up()
    assert "MB of 16.8 MB" in shown
    assert "/s, " in shown
    downloads = pods(cluster, "weights-spread", "download")
    assert (len(downloads), len(set(nodes(downloads)))) == (4, 3)
    assert hub.bytes_sent == sum(map(len, FILES.values()))
    assert stack.outputs()["weights"] == {REPO: hub.commit}
    workers = [
        pod for role in ("prefill", "decode") for pod in pods(cluster, "weights-spread", role)
    ]
    assert set(nodes(workers)) <= set(nodes(pods(cluster, "weights-spread", "pre-pull")))
    stack.require("preview", "--expect-no-changes", "--refresh")
    refused = cache_command(stack, "remove", f"{REPO}@main", "--yes")
    assert (refused.returncode, name_of(workers[0]) in refused.stderr) == (1, True)


def test_the_pods_meet_the_restricted_level(cluster):
    namespace = namespace_object("weights-restricted")
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.client.apply(namespace)
    eventually(
        lambda: cluster.client.request(
            "GET", "/api/v1/namespaces/weights-restricted/serviceaccounts"
        )["items"]
    )
    plan = plan_of(INFERA_PD, namespace="weights-restricted")
    jobs = [item for item in plan.weights.objects(plan.workload) if item["kind"] == "Job"]
    assert len(jobs) > 1
    for job in jobs:
        spec = {**job["spec"]["template"]["spec"]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": job["metadata"], "spec": spec}
        cluster.client.apply(pod, dryRun="All")


@pytest.mark.long
def test_revisions_share_a_cache_that_grows_and_can_be_tended(cluster, rehearse, hub):
    config = {**INFERA, "namespace": "weights-revisions", "paused": True}
    stack = rehearse("revisions", {**config, "weights": {"revision": "v2"}})
    failed = stack.pulumi("up", "--yes", "--skip-preview")
    assert (failed.returncode != 0, "no such revision" in failed.stdout) == (True, True)

    second = hub.publish(REPO, {**FILES, "config.json": b"[2]"}, "v2")
    rehearse("revisions", {**config, "weights": {"revision": "v2"}, "cache": {"size": "5Ti"}}).up()
    assert stack.outputs()["weights"] == {REPO: second}
    assert not pods(cluster, "weights-revisions", "pre-pull")
    hub.bytes_sent = 0
    other = rehearse("other", {**config, "operators": {"infera": {"install": False}}})
    other.up()
    assert (other.outputs()["weights"], hub.bytes_sent) == ({REPO: hub.commit}, 2)
    claim = cluster.client.get(CLAIM, "kimi-k3-weights", "weights-revisions")
    assert claim["spec"]["resources"]["requests"]["storage"] == "5Ti"

    listed = json.loads(cache_command(stack, "list", "--json").stdout)
    assert {item["commit"]: item["usedBy"] for item in listed} == {
        second: ["deployment revisions"],
        hub.commit: ["deployment other"],
    }
    other.destroy()
    volume = volume_of(cluster, "weights-revisions")
    assert cache_command(stack, "remove", f"{REPO}@main", input="n\n").returncode == 1
    assert viewed(volume, REPO) == FILES
    assert cache_command(stack, "remove", f"{REPO}@main", input="y\n").returncode == 0
    assert not (volume / layout.commit_folder(REPO, hub.commit)).exists()
    assert second in cache_command(stack, "list").stdout


@pytest.mark.long
def test_each_node_gets_a_copy_and_a_new_node_gets_the_same_commit(cluster, rehearse, hub):
    cache = {"type": "hostPath", "path": "/mnt/nvme", "nodes": ["nvme-a", "nvme-b"]}
    config = {**INFERA_PD, "namespace": "weights-nodes", "cache": cache, "loadTimeout": "1m"}
    stack = rehearse("nodes", config)
    stack.up()
    stack.require("preview", "--expect-no-changes")
    hub.publish(REPO, {**FILES, "config.json": b"moved"})
    grown = [*cache["nodes"], "nvme-0"]
    rehearse("nodes", {**config, "cache": {**cache, "nodes": grown}}).up()
    assert stack.outputs()["weights"] == {REPO: hub.commit}
    for node in grown:
        assert viewed(host_folder(cluster.folder, node, "/mnt/nvme"), REPO) == FILES


@pytest.mark.long
def test_a_moved_stack_keeps_its_commits_and_a_paused_one_its_canary_s(cluster, rehearse, hub):
    tried = {**FILES, "config.json": b"[2]"}
    hub.publish(REPO, tried, "next")
    config = {
        **INFERA,
        "namespace": "weights-before",
        "apiKeys": Secret("k" * 32),
        "rollout": {"strategy": "blueGreen"},
        "canary": {"weight": 5, "weights": {"revision": "next"}},
        "paused": True,
    }
    stack = rehearse("moves", config)
    stack.up()
    # By another stack's file, which says nothing of this one's canary.
    other = rehearse("other", {**INFERA, "namespace": "weights-before"})
    refused = cache_command(other, "remove", f"{REPO}@next", "--yes", "--force")
    assert (refused.returncode, "deployment moves-canary" in refused.stderr) == (1, True)

    for branch in ("main", "next"):
        hub.publish(REPO, {**FILES, "config.json": b"moved"}, branch)
    shown = rehearse("moves", {**config, "namespace": "weights-after"}).up()
    assert "the claim weights-before/kimi-k3-weights" in shown
    assert f"{REPO}@main stays at {hub.commit}" in shown
    volume = volume_of(cluster, "weights-after")
    assert (viewed(volume, REPO), viewed(volume, REPO, "next")) == (FILES, tried)
    assert stack.outputs()["weights"] == {REPO: hub.commit}
    assert "Left behind" not in stack.require("preview", "--expect-no-changes")


@pytest.mark.long
def test_a_vendor_s_claim_is_used_with_no_download(cluster, rehearse, hub, tmp_path):
    cache = {"type": "existing", "claim": "model-cache"}
    stack = rehearse("theirs", {**INFERA, "namespace": "weights-theirs", "cache": cache})
    folder = volume_of(cluster, "weights-theirs", "model-cache") / "Kimi-K3"
    hf(hub.url, tmp_path, "download", REPO, "--local-dir", folder)
    hub.bytes_sent = 0
    # This admits every pod but the pre-pull's, which the update must not wait for.
    floor = {"limits": [{"type": "Container", "min": {"cpu": "20m"}}]}
    place = {"name": "floor", "namespace": "weights-theirs"}
    cluster.client.apply(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": place, "spec": floor}
    )
    stack.up()
    assert not pods(cluster, "weights-theirs", "pre-pull")
    assert (hub.bytes_sent, stack.outputs()["cacheClaim"]) == (0, "model-cache")


@pytest.mark.long
def test_a_real_download_loads_offline_in_both_layouts(tmp_path):
    wanted = [(SMALL_MODEL, "main")]
    network = {
        k: v
        for k, v in os.environ.items()
        if k.upper().endswith("_PROXY") or k.startswith(("SSL_", "HF_HUB_"))
    }
    pod = Pod(tmp_path, os.environ.get("HF_ENDPOINT", HUB), wanted, env=network)
    commit = pod.result(1800)["commits"][SMALL_MODEL]
    program = """
import json, pathlib, struct, sys
from huggingface_hub import hf_hub_download, snapshot_download

for folder in map(pathlib.Path, (snapshot_download(sys.argv[1]), sys.argv[2])):
    weights = folder / "model.safetensors"
    with weights.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        tensors = json.loads(file.read(length))
    end = max(tensor["data_offsets"][1] for tensor in tensors.values() if "dtype" in tensor)
    assert 8 + length + end == weights.stat().st_size
print(hf_hub_download(sys.argv[1], "tokenizer.json"))
"""
    env = {"HF_HOME": str(tmp_path / layout.home(wanted)), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", program, SMALL_MODEL, tmp_path / layout.view(*wanted[0])]
    assert (
        commit
        in subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    )
