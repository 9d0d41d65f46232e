"""The GPU check and `cache.local` in real updates. The GPUs are simulated, and the copy is real."""

import json
import re

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, JOB, POD, SERVICE
from kimi_serving.kube._objects import container_statuses, gpus_of, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._hardware import add_gpu_node
from tests.support import GB300, INFERA, QUESTION, cli, eventually

TWO_NODES = {"model": "kimi-k3", "gpu": "h200", "platform": "kubernetes", "namespace": "gpus"}
IN_THE_CHECK = {labels.ROLE: "gpu-check"}
UP = ("up", "--yes", "--skip-preview")


def workers(cluster, namespace="gpus"):
    pods = cluster.client.each(POD, namespace, labels.ENGINE)
    return {pod["metadata"]["uid"]: pod for pod in pods if gpus_of(pod["spec"])}


def leftovers(cluster):
    kinds = (JOB, POD, SERVICE, CONFIG_MAP)
    names = [name_of(item) for kind in kinds for item in cluster.client.each(kind, "gpus")]
    return [name for name in names if "gpu-check" in name]


@pytest.mark.long
def test_a_bad_node_stops_a_first_start_and_a_serving_engine_keeps_its_gpus(cluster, rehearse):
    config = {**TWO_NODES, "cluster": {"fabric": "coreweave-ib"}}
    stack = rehearse("gpus", config)
    inject(cluster.folder, Injected("gpu-held", IN_THE_CHECK, message="h200-1"))
    said = stack.pulumi(*UP).stdout
    assert "failed on h200-1" in said and "holds GPU memory" in said
    assert "failed on h200-0" not in said
    inject(cluster.folder, Injected("no-rdma", IN_THE_CHECK))
    assert "NCCL used TCP" in stack.pulumi(*UP).stdout
    assert workers(cluster) == {}

    inject(cluster.folder)
    assert "GPU check passed: 16 GPUs on 2 nodes" in stack.up()
    eventually(lambda: not leftovers(cluster))
    serving = workers(cluster)

    busy = cli("gpu-check", stack.stack_file, env=stack.env)
    assert busy.returncode == 1 and "paused: true" in busy.stderr
    for name in ("spare-0", "spare-1"):
        gpu = stack.plan.recipe.gpu
        add_gpu_node(cluster.client, cluster.log_port, name, gpu, resources={"rdma/ib": "1"})
    spare = cli("gpu-check", stack.stack_file, "--json", env=stack.env)
    assert sorted(json.loads(spare.stdout)["nodes"]) == ["spare-0", "spare-1"], spare.stderr
    assert workers(cluster).keys() == serving.keys()

    changed = rehearse("gpus", {**config, "workers": {"args": {"max-num-seqs": 4}}})
    assert "GPU check" not in changed.up()


@pytest.mark.long
def test_with_no_fabric_tcp_is_a_warning_and_the_check_can_be_left_out(cluster, rehearse):
    said = rehearse("gpus", TWO_NODES).up()
    # The nodes come in the order of their ranks, which is the scheduler's choice.
    assert re.search(r"NCCL used TCP between h200-(0, h200-1|1, h200-0)\.", said), said
    rehearse("gpus", {**TWO_NODES, "paused": True}).up()
    inject(cluster.folder, Injected("gpu-held", IN_THE_CHECK))
    rehearse("gpus", {**TWO_NODES, "gpuCheck": False}).up()


def copied_bytes(cluster):
    ends = [
        status["state"]["terminated"]
        for pod in workers(cluster, "local").values()
        for status in container_statuses(pod)
        if status["name"] == "copy-weights"
    ]
    return [json.loads(end["message"])["copiedBytes"] for end in ends]


@pytest.mark.long
@pytest.mark.parametrize("target", [INFERA, GB300 | {"engine": "sglang"}], ids=["folder", "hub"])
def test_workers_copy_the_weights_once_and_load_from_their_node(cluster, rehearse, target):
    config = {**target, "namespace": "local", "cache": {"local": {"path": "/mnt/nvme"}}}
    stack = rehearse("local", config)
    stack.up()
    assert "Paris" in stack.ask({**QUESTION, "model": stack.served_model})
    assert min(copied_bytes(cluster)) > 10**8

    rehearse("local", {**config, "workers": {"env": {"RESTART": "1"}}}).up()
    assert set(copied_bytes(cluster)) == {0}
    stack.require("preview", "--expect-no-changes")
