"""NIM's pods against NVIDIA's docker command, and the tuning files against a local NGC."""

import base64
import json
import os
import shlex
import subprocess
import sys

import pytest

from kimi_serving.components._platforms.nim.ngc import docker_config
from kimi_serving.components._scripts.worker.model_card import stage
from kimi_serving.components._scripts.worker.ngc import FILES_PREFIX
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube import _labels as labels
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._ngc import start_ngc, stock_ngc
from tests.support import NIM_B300, NIM_H20, cli, env_of, main_of, plan_of, pod_of, problems_of

FILES = ["head.yaml", "worker1.yaml", "worker2.yaml", "worker3.yaml", "z.yaml"]


def _ranks(plan):
    shape = plan.workload.engine["spec"]["leaderWorkerTemplate"]
    return shape["leaderTemplate"], shape["workerTemplate"]


def _mounts(container):
    return {mount["mountPath"]: mount.get("readOnly", False) for mount in container["volumeMounts"]}


def test_h20_is_the_pages_docker_command_on_every_rank():
    plan = plan_of(NIM_H20, nim={"tuningFiles": FILES[:4]})
    head, other = _ranks(plan)
    fixed = {
        "BACKEND_TYPE": "vllm",
        "NIM_MODEL_PATH": "/model",
        "NIM_WORKSPACE_PATH": "/model",
        "NIM_CACHE_PATH": "/nim-cache",
        "NIM_RUNTIME_CACHE_PATH": "/nim-cache/runtime-cache",
        "NIM_TRUST_CUSTOM_CODE": "1",
        "NIM_NODE_MANAGER_PORT": "29541",
        "NIM_BACKEND_HOST": "127.0.0.1",
        "NIM_BACKEND_PORT": "38082",
        "NIM_SERVER_PORT": "38083",
    }
    for rank, file, primary in (
        (head, "rank-0", {"fieldRef": {"fieldPath": "status.podIP"}}),
        (other, "rank-$(LWS_WORKER_INDEX)", "$(LWS_LEADER_ADDRESS)"),
    ):
        pod, main = rank["spec"], rank["spec"]["containers"][0]
        own = {"NIM_CONFIG_FILE": f"/recipes/{file}.yaml", "NIM_PRIMARY_NODE": primary}
        assert env_of(main) == fixed | own
        assert (main["args"], "command" in main) == (["nim-serve"], False)
        assert main["resources"]["limits"] == {"nvidia.com/gpu": "8"}
        assert main["securityContext"]["runAsUser"] == 1000
        assert _mounts(main) == {
            "/model": True,
            "/recipes": True,
            "/nim-cache": False,
            "/dev/shm": False,
            "/dev/infiniband": False,
        }
        assert (pod["hostNetwork"], pod["enableServiceLinks"]) == (True, False)
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        assert volumes["dshm"]["emptyDir"] == {"medium": "Memory", "sizeLimit": "32Gi"}
        assert volumes["recipes"]["configMap"]["items"] == [
            {"key": name, "path": f"rank-{index}.yaml"} for index, name in enumerate(FILES[:4])
        ]
    assert plan.gpus == 32
    assert plan.workload.port == 38083


def test_only_the_head_is_probed_and_served():
    head, other = _ranks(plan_of(NIM_H20))
    assert head["spec"]["containers"][0]["startupProbe"]["httpGet"]["path"] == "/v1/health/ready"
    assert not [key for key in other["spec"]["containers"][0] if key.endswith("Probe")]
    assert labels.SERVES in head["metadata"]["labels"]
    assert labels.SERVES not in other["metadata"]["labels"]


def test_a_device_plugin_takes_the_place_of_privilege():
    main = main_of(plan_of(NIM_H20, workers={"rdma": {"resource": "rdma/hca"}}), "worker")
    assert "privileged" not in main["securityContext"]
    assert main["resources"]["limits"]["rdma/hca"] == "1"


def test_a_primary_address_pins_the_head_to_the_first_node():
    nim = {**NIM_H20["nim"], "primaryAddress": "192.0.2.7"}
    head, other = _ranks(plan_of(NIM_H20, nim=nim, workers={"nodes": ["a", "b"]}))
    for rank, node in ((head, "a"), (other, "b")):
        assert env_of(rank["spec"]["containers"][0])["NIM_PRIMARY_NODE"] == "192.0.2.7"
        assert f"values:\n        - {node}\n" in to_yaml(rank["spec"]["affinity"])


def test_b300_takes_the_headers_settings_and_guesses_none():
    env = {"NIM_MODEL_PATH": "/weights", "NIM_SERVER_PORT": 9000, "A": "header", "B": "header"}
    workers = {"env": {"B": "mine"}, "args": {"max-model-len": 8192, "x": "a b; $HOME"}}
    plan = plan_of(NIM_B300, nim={"env": env}, workers=workers)
    main = main_of(plan, "worker")
    found = env_of(main)
    assert (found["A"], found["B"]) == ("header", "mine")
    assert shlex.split(found["NIM_PASSTHROUGH_ARGS"]) == [
        "--max-model-len",
        "8192",
        "--x",
        "a b; $HOME",
    ]
    assert "BACKEND_TYPE" not in found
    assert "/weights" in _mounts(main)
    assert main["readinessProbe"]["httpGet"]["port"] == plan.workload.port == 9000
    assert plan.workload.engine["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert (plan.operators, plan.recipe.served_model) == ({}, None)


def test_your_own_config_map_needs_no_ngc():
    config = {**NIM_H20, "ngcApiKey": None, "nim": {**NIM_H20["nim"], "configMap": "mine"}}
    plan = plan_of(config, images={"pullSecrets": ["pull"]})
    assert "ngc" not in " ".join(item["metadata"]["name"] for item in plan.documents())
    assert pod_of(plan, "worker")["volumes"][1]["configMap"]["name"] == "mine"


def test_the_pull_secret_and_no_key_in_what_is_rendered():
    auth = json.loads(docker_config("nvapi-k\n"))["auths"]["nvcr.io"]
    assert base64.b64decode(auth["auth"]) == b"$oauthtoken:nvapi-k"
    assert (auth["username"], auth["password"]) == ("$oauthtoken", "nvapi-k")
    assert "nvapi-test" not in to_yaml(*plan_of(NIM_B300).documents())


@pytest.mark.parametrize(
    ("config", "more", "keys"),
    [
        (NIM_B300, {"nim": None, "ngcApiKey": None}, ["nim.env", "ngcApiKey"]),
        (NIM_B300, {"nim": {"env": {"NIM_MODEL_PATH": "$MODEL_DIR"}}}, ["nim.env.NIM_MODEL_PATH"]),
        (NIM_H20, {"nim": None}, ["nim.tuningFiles"]),
        (NIM_H20, {"nim": {"tuningFiles": ["a.yaml", "a.yaml"]}}, ["nim.tuningFiles"]),
        (NIM_H20, {"nim": {**NIM_H20["nim"], "primaryAddress": "h"}}, ["nim.primaryAddress"]),
        (NIM_H20, {"workers": {"env": {"NIM_CONFIG_FILE": "/x"}}}, ["workers.env.NIM_CONFIG_FILE"]),
    ],
)
def test_what_nvidia_does_not_publish_is_asked_for_by_name(config, more, keys):
    assert list(problems_of(config, **more)) == keys


@pytest.fixture
def ngc(tmp_path):
    stock_ngc(ClusterFolder(tmp_path), FILES)
    server = start_ngc(ClusterFolder(tmp_path))
    yield server.url
    server.stop()


def _fetch(url, files, **env):
    env = {
        "NGC_URL": url,
        "NGC_RESOURCE": "nim/nvidia/recipe:1",
        "NGC_FILES": json.dumps(files),
        "NGC_API_KEY": "nvapi-k",
        **env,
    }
    command = [sys.executable, "-m", "kimi_serving.components._scripts.worker.ngc"]
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("env", [{}, {"NGC_API_KEY": "legacy-key", "NGC_ORG": "acme"}])
def test_the_job_reads_every_page_and_sends_no_key_to_a_signed_address(ngc, env):
    done = _fetch(ngc, ["z.yaml", "head.yaml"], **env)
    line = next(line for line in done.stdout.splitlines() if line.startswith(FILES_PREFIX))
    assert list(json.loads(line.removeprefix(FILES_PREFIX))) == ["z.yaml", "head.yaml"]
    assert "z.yaml:\n# Made up for a rehearsal: z.yaml\n" in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("files", "env", "said"),
    [
        (["haed.yaml"], {}, "NGC has no haed.yaml. Choose from:\n  head.yaml"),
        (["head.yaml"], {"NGC_API_KEY": "legacy-key"}, "nim.org"),
        (["head.yaml"], {"NGC_RESOURCE": "nim/other/recipe:1"}, "no such resource"),
    ],
)
def test_the_job_fails_at_once_and_says_why(ngc, files, env, said):
    done = _fetch(ngc, files, **env)
    assert done.returncode == 3
    assert said in done.stderr
    assert "legacy-key" not in done.stdout + done.stderr


def test_nim_files_lists_names_and_headers(ngc):
    done = cli("nim-files", "--mirror", ngc, env={**os.environ, "NGC_API_KEY": "nvapi-k"})
    assert [line for line in done.stdout.splitlines() if line[:1].isalpha()] == FILES
    assert "    # Made up for a rehearsal: head.yaml" in done.stdout
    assert "rehearsal: true" not in done.stdout


def test_sglangs_model_card_links_the_small_files_and_renames_the_type(tmp_path):
    model, card = tmp_path / "model", tmp_path / "card"
    model.mkdir()
    card.mkdir()
    for name in ("tok.json", ".hidden", "a.safetensors", "model.safetensors.index.json"):
        (model / name).write_text("x")
    (model / "config.json").write_text('{"model_type": "kimi_k31", "layers": 3}')

    stage(model, card, "kimi_k3")
    stage(model, card, "kimi_k3")

    assert sorted(file.name for file in card.iterdir()) == [".hidden", "config.json", "tok.json"]
    assert json.loads((card / "config.json").read_text()) == {"model_type": "kimi_k3", "layers": 3}
    assert "kimi_k31" in (model / "config.json").read_text()
