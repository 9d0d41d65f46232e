"""`init` and then `up`, on nodes that are labelled and equipped as each cloud's."""

from collections import defaultdict

import pytest

from kimi_serving.components._compute_domain.args import CLIQUE
from kimi_serving.components._engine.nics import CLAIM_TEMPLATE
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import NODE, POD
from kimi_serving.kube._objects import gpus_of, is_ready, labels_of, name_of
from kimi_serving.operations._init.stack import init_stack
from kimi_serving.recipes._layers import merge_values
from kimi_serving.rehearsal._hardware import add_gpu_node
from kimi_serving.rehearsal._rehearse import (
    Rehearsal,
    kubernetes_plan,
    remove_gpu_nodes,
    remove_left_operators,
)
from kimi_serving.rehearsal._substitutions import substitute
from kimi_serving.stacks._checks.kubernetes.equipment import DEVICE_CLASS
from kimi_serving.stacks._config.stack import stack_file_config
from tests.clouds import SITES, assert_as_documented, equip
from tests.support import GB300, GB300_PD, QUESTION

GROVE_REPLICA = "grove.io/podcliquescalinggroup-replica-index"
QUICK = "gke-dranet"


def workers_in(cluster, namespace):
    pods = cluster.client.each(POD, namespace, labels.ENGINE)
    return [pod for pod in pods if gpus_of(pod["spec"]) and is_ready(pod)]


@pytest.mark.parametrize(
    "fabric", [pytest.param(n, marks=[] if n == QUICK else [pytest.mark.long]) for n in SITES]
)
def test_init_and_up_bring_two_nodes_to_an_answer(cluster, tmp_path, fabric):
    site, stack = SITES[fabric], Rehearsal(cluster, "cloud")
    equip(cluster, site, ["gpu-a", "gpu-b"])
    given = {"namespace": "clouds", "cluster": {"kubeconfig": str(cluster.folder.kubeconfig)}}
    given |= {key: word for key, word in site.target.items() if key in ("model", "topology")}
    try:
        written = init_stack("cloud", merge_values(given, site.asked), False, tmp_path)
        assert [str(problem) for problem in written.problems if problem.severity == "error"] == []
        config = stack_file_config(tmp_path / "Pulumi.cloud.yaml")
        assert (config["cluster"].get("provider"), config["cluster"]["fabric"]) == (
            site.provider,
            fabric,
        )
        # Only the hub and the operators' charts are replaced. No node is added.
        stack.plan = kubernetes_plan("cloud", config, tmp_path)
        stack.configure(substitute(config, stack.plan, cluster).config)

        printed = stack.up()

        assert "GPU check passed" in printed and "TCP" not in printed
        assert "Paris" in stack.ask({**QUESTION, "model": stack.served_model})
        pods = workers_in(cluster, "clouds")
        assert sorted(pod["spec"]["nodeName"] for pod in pods) == ["gpu-a", "gpu-b"]
        templates = {name_of(item): item for item in cluster.client.each(CLAIM_TEMPLATE, "clouds")}
        for pod in pods:
            notes = pod["metadata"].get("annotations", {})
            assert_as_documented(site, pod["spec"], notes, templates)
    finally:
        stack.destroy()
        remove_left_operators(cluster)
        remove_gpu_nodes(cluster)
        if site.dra:
            cluster.client.delete(DEVICE_CLASS, site.dra[0])


def racks_of_replicas(cluster):
    """Each replica's racks, a letter for each of its pods."""
    racks = defaultdict(str)
    for pod in workers_in(cluster, "racks"):
        replica = labels_of(pod)[labels.ROLE], labels_of(pod).get(GROVE_REPLICA)
        racks[replica] += labels_of(cluster.client.get(NODE, pod["spec"]["nodeName"]))[CLIQUE]
    return sorted(racks.values())


def with_racks(cluster, stack, **racks):
    remove_gpu_nodes(cluster)
    for rack, count in racks.items():
        # The scheduler favours the nodes with most to spare.
        room = {"cpu": "1000", "memory": "16Ti"} if rack == "a" else {}
        for index in range(count):
            name, gpu = f"{rack}{index}", stack.plan.recipe.gpu
            add_gpu_node(cluster.client, cluster.log_port, name, gpu, {CLIQUE: rack}, room)


@pytest.mark.long
def test_prefill_and_decode_land_in_the_rack_that_has_room(cluster, rehearse):
    stack = rehearse("racks", {**GB300_PD, "namespace": "racks"})
    with_racks(cluster, stack, a=3, b=18)
    stack.up()
    assert "".join(racks_of_replicas(cluster)) == "b" * 6

    add_gpu_node(cluster.client, cluster.log_port, "c0", stack.plan.recipe.gpu, {CLIQUE: "c"})
    stack.require("preview", "--expect-no-changes")


@pytest.mark.long
@pytest.mark.parametrize(
    ("racks", "possible"),
    [
        pytest.param({"a": 3, "b": 2}, [["aa", "bb"]], id="no rack holds both"),
        pytest.param({"a": 4, "b": 4}, [["aa", "aa"], ["aa", "bb"], ["bb", "bb"]], id="each does"),
    ],
)
def test_each_replica_keeps_to_a_rack(cluster, rehearse, racks, possible):
    stack = rehearse("racks", {**GB300, "namespace": "racks", "workers": {"replicas": 2}})
    with_racks(cluster, stack, **racks)
    stack.up()
    assert racks_of_replicas(cluster) in possible
