"""Own weights and a cache that heals, under the real Pulumi CLI and Job controller."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.components._scripts.weights import layout
from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, JOB, POD, SECRET, STORAGE_CLASS
from kimi_serving.kube._objects import container_statuses, dig, is_deleting, is_ready, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._hardware import add_storage_class
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL, small_model_folder
from tests.cache_stacks import REPO, cache_command, cluster_hub, pods, volume_of
from tests.download_pods import viewed
from tests.mocks.coreweave_storage import KEY_ID, SECRET_KEY, MockStorage, seaweedfs
from tests.support import DEV, INFERA, cli, eventually, plan_of
from tests.user_cluster import UserCluster

pytestmark = pytest.mark.long

FILES = {
    **{f"{n}.safetensors": bytes([n]) * 100_000 for n in range(4)},
    "config.json": b"{}",
    "tokenizer.json": b"[]",
}


@pytest.fixture
def hub(cluster, monkeypatch):
    with cluster_hub(cluster, monkeypatch, FILES) as mock:
        yield mock


def uids(found):
    return {pod["metadata"]["uid"] for pod in found}


def test_a_bucket_becomes_an_answer_through_a_killed_pod_and_a_changed_object(
    cluster, rehearse, tmp_path
):
    files = {f.name: f.read_bytes() for f in small_model_folder().iterdir() if f.is_file()}
    weights, namespace = files["model.safetensors"], "own-bucket"
    # The low bit of the last weight, which changes the object and not the answer.
    newer = {**files, "model.safetensors": weights[:-2] + bytes([weights[-2] ^ 1]) + weights[-1:]}
    cluster.client.apply(namespace_object(namespace))
    keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    place = {"name": "reader", "namespace": namespace}
    cluster.client.apply(
        {"apiVersion": SECRET.api_version, "kind": "Secret", "metadata": place, "stringData": keys}
    )
    with seaweedfs(tmp_path) as port, MockStorage(port) as store, ThreadPoolExecutor(1) as pool:
        store.put("models", {f"tuned/{name}": data for name, data in files.items()})
        s3 = {"endpoint": store.url, "credentialsSecret": "reader"}
        config = {
            **DEV,
            "namespace": namespace,
            "weights": {"source": "s3://models/tuned", "s3": s3},
            "jobs": {"env": {"SOURCE_QUIET_SECONDS": "0.5"}},
        }
        stack = rehearse("own", config)
        stack.configure(config)  # A rehearsal would put the small model in the bucket's place.
        store.halt = "model.safetensors"
        update = pool.submit(stack.up)

        def halted():
            assert not update.done(), update.result()
            return store.halted.is_set()

        eventually(halted, 120)
        volume = volume_of(cluster, namespace, stack.plan.weights.cache.claim)
        eventually(lambda: any(f.stat().st_size > 100e6 for f in volume.glob("*/work/*/*/*/*")))
        store.halted.clear()
        store.halt = "model.safetensors"
        (killed,) = pods(cluster, namespace, "download")
        cluster.client.delete(POD, name_of(killed), namespace, gracePeriodSeconds=0)
        eventually(halted, 120)
        assert store.read_bytes["model.safetensors"] < 0.9 * len(weights), "it must resume"
        store.put("models", {"tuned/model.safetensors": newer["model.safetensors"]})
        store.resume.set()
        shown = update.result(240)

    assert "s3://models/tuned: hashes from first read" in shown
    assert SECRET_KEY not in shown + stack.require("stack", "export", "--show-secrets")
    assert viewed(volume, SMALL_MODEL, stack.outputs()["weights"][SMALL_MODEL]) == newer
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": "smollm2", "messages": question, "temperature": 0, "max_tokens": 10}
    assert "Paris" in stack.ask(request)
    # The store is gone by now, and is not missed.
    stack.require("preview", "--expect-no-changes", "--refresh")
    assert "s3://models/tuned" in cache_command(stack, "list").stdout
    assert "from first read" in cache_command(stack, "verify").stdout


def test_an_update_mends_the_cache_before_an_engine_starts_or_resumes(cluster, rehearse, hub):
    config = {**INFERA, "namespace": (namespace := "heals")}
    stack = rehearse("heals", config)
    assert "checking the weights" not in stack.up()
    volume = volume_of(cluster, namespace)
    folder = volume / layout.commit_folder(REPO, hub.commit)
    assert "checking the weights" not in stack.up(), "nothing starts, so nothing is checked"

    rehearse("heals", {**config, "paused": True}).up()
    for job in list(cluster.client.each(JOB, namespace)):
        cluster.client.delete(JOB, name_of(job), namespace)
    eventually(lambda: not list(cluster.client.each(JOB, namespace)))
    refused = cache_command(stack, "remove", f"{REPO}@main", "--yes")
    assert (refused.returncode, "deployment heals" in refused.stderr) == (1, True)
    for file in folder.glob("*.safetensors"):
        file.unlink()
    assert "damaged (4 files)" in cache_command(stack, "list").stdout
    hub.bytes_sent = 0
    assert "400 kB were fetched again" in rehearse("heals", config).up()
    assert (viewed(volume, REPO), hub.bytes_sent) == (FILES, 400_000)
    (worker,) = pods(cluster, namespace, "worker")
    assert {status["restartCount"] for status in container_statuses(worker)} == {0}

    os.truncate(folder / "1.safetensors", 9)
    rehearse("heals", {**config, "workers": {"args": {"max-num-seqs": 9}}}).up()
    assert (viewed(volume, REPO), hub.bytes_sent) == (FILES, 500_000)
    stack.require("preview", "--expect-no-changes")


def test_verify_finds_a_flipped_bit_and_repairs_it_under_a_running_worker(cluster, rehearse, hub):
    stack = rehearse("rots", {**INFERA, "namespace": "rots"})
    stack.up()
    volume, workers = volume_of(cluster, "rots"), uids(pods(cluster, "rots", "worker"))
    file = volume / layout.commit_folder(REPO, hub.commit) / "2.safetensors"
    before = file.stat()
    file.write_bytes(b"x" + FILES["2.safetensors"][1:])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    found = cache_command(stack, "verify")
    assert (found.returncode, "2.safetensors: wrong content" in found.stderr) == (1, True)
    assert "1 of 6 files" in found.stderr and "hashing kimi-k3-weights: " in found.stderr
    (entry,) = json.loads(cache_command(stack, "list", "--json").stdout)
    assert (entry["state"], entry["complete"], entry["verifiedAt"]) == ("damaged", False, None)

    repaired = cache_command(stack, "verify", "--repair", "--json")
    assert (repaired.returncode, json.loads(repaired.stdout)[0]["fetchedBytes"]) == (0, 100_000)
    assert viewed(volume, REPO) == FILES
    assert uids(pods(cluster, "rots", "worker")) == workers
    (entry,) = json.loads(cache_command(stack, "list", "--json").stdout)
    assert entry["complete"] and entry["verifiedAt"]
    stack.require("preview", "--expect-no-changes", "--refresh")


def test_a_pod_that_restarts_by_itself_gets_its_kernels_and_no_damaged_file(cluster, rehearse, hub):
    hub.publish("acme/draft", {"config.json": b"{}"})
    saves_soon = {"name": "save-kernels", "env": [{"name": "QUIET_SECONDS", "value": "0.2"}]}
    config = {
        **INFERA,
        "namespace": (namespace := "restarts"),
        "cache": {"kernels": True},
        "weights": {"loader": "parallel"},
        "workers": {
            "args": {"speculative-config": {"model": "acme/draft"}},
            "patch": {"containers": [saves_soon]},
        },
    }
    stack = rehearse("restarts", config)
    stack.up()
    volume = volume_of(cluster, namespace)

    def kernels_of(pod):
        return cluster.folder.part("pods", pod["metadata"]["uid"], "kernels")

    (first,) = pods(cluster, namespace, "worker")
    (kernels_of(first) / "compiled.so").write_bytes(b"kernel")
    (archive,) = eventually(lambda: list((volume / layout.KERNELS).glob("*/*/*.tar")))
    (volume / layout.commit_folder(REPO, hub.commit) / "1.safetensors").unlink()
    # A kubelet backs off for up to five minutes.
    inject(cluster.folder, Injected("slow-restart", seconds=300))
    cluster.client.delete(POD, name_of(first), namespace)

    def stopped_by_the_check():
        return any(
            "1.safetensors" in dig(status, state, "terminated", "message", default="")
            for pod in pods(cluster, namespace, "worker")
            for status in container_statuses(pod)
            for state in ("state", "lastState")
        )

    eventually(stopped_by_the_check)
    held_back = uids(pods(cluster, namespace, "worker"))
    stack.up()
    (second,) = [pod for pod in pods(cluster, namespace, "worker") if not is_deleting(pod)]
    assert not uids([second]) & held_back, "it must not wait out its back-off"
    assert is_ready(second) and (kernels_of(second) / "compiled.so").read_bytes() == b"kernel"
    named = f"kernels@{archive.parent.parent.name}"
    assert named in cache_command(stack, "list").stdout
    assert cache_command(stack, "remove", named, "--yes").returncode == 0
    assert not archive.exists()
    stack.require("preview", "--expect-no-changes", "--refresh")


@pytest.mark.parametrize("restarts", ["pod", "container"])
def test_nothing_starts_on_a_file_of_the_source_that_was_overwritten(cluster, rehearse, restarts):
    namespace = f"overwritten-{restarts}"
    config = {**INFERA, "namespace": namespace, "cache": {"type": "existing", "claim": "runs"}}
    stack = rehearse("overwritten", config)
    (folder := volume_of(cluster, namespace, "runs") / "runs/final").mkdir(parents=True)
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    # A rehearsal would put the small model in the folder's place.
    staged = {key.partition(":")[2]: v for key, v in read_yaml(stack.stack_file)["config"].items()}
    stack.configure({**staged, "weights": {"source": "/runs/final"}})
    stack.up()

    def status():
        return json.loads(cli("status", stack.stack_file, "--json", env=stack.env).stdout)

    (folder / "1.safetensors").write_bytes(FILES["2.safetensors"])
    assert status()["state"] == "ready", "it serves what it has loaded"
    (worker,) = pods(cluster, namespace, "worker")
    if restarts == "pod":
        cluster.client.delete(POD, name_of(worker), namespace)
    else:
        inject(cluster.folder, Injected("crash", {labels.ROLE: "worker"}, times=1))
    eventually(lambda: [fault["kind"] for fault in status()["faults"]] == ["weights-changed"], 30)
    (fault,) = (found := eventually(lambda: (now := status())["faults"] and now))["faults"]
    assert (found["state"], found["serving"]) == ("failing", False)
    assert "1.safetensors" in fault["reason"] and "/runs/final" in fault["next"]
    is_same_pod = uids(pods(cluster, namespace, "worker")) == uids([worker])
    assert is_same_pod == (restarts == "container")

    (folder / "1.safetensors").write_bytes(FILES["1.safetensors"])
    stack.up()
    assert status()["state"] == "ready"


def test_a_second_stack_takes_the_shared_claim_as_it_is(cluster, rehearse, hub):
    add_storage_class(cluster.client, "named-by-the-first")
    config = {**INFERA, "namespace": "second", "paused": True}
    try:
        rehearse("first", {**config, "cache": {"storageClass": "named-by-the-first"}}).up()
        second = rehearse("second", {**config, "operators": {"infera": {"install": False}}})
        second.up()
        second.require("preview", "--expect-no-changes")
    finally:
        cluster.client.delete(STORAGE_CLASS, "named-by-the-first")
    claim = cluster.client.get(CLAIM, plan_of(config).weights.cache.claim, "second")
    assert claim["spec"]["storageClassName"] == "named-by-the-first"


@pytest.mark.parametrize(
    ("claim", "more", "says"),
    [
        ({"storageClassName": ""}, {}, "cache: the claim weights is bound to a volume of its own"),
        ({}, {"cache": {"type": "efs", "eksCluster": "a"}}, "is bound to other storage"),
        ({}, {"cache": {"accessMode": "ReadWriteOnce"}}, "cache.accessMode: the claim weights"),
        (None, {"weights": {"source": "/tuned"}}, "weights.source: /tuned is a folder"),
    ],
    ids=["own-volume", "other-storage", "access-mode", "empty"],
)
def test_check_refuses_what_the_cache_cannot_take(cluster, request, claim, more, says):
    site = UserCluster(cluster, f"cache-{request.node.callspec.id}")
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    try:
        if claim is not None:
            site.put(CLAIM, "weights", spec=spec | claim)
        cache = {"name": "weights", **more.get("cache", {})}
        assert says in site.found(DEV | more | {"cache": cache})["storage"]
    finally:
        site.clear()
