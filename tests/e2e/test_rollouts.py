"""Streaming clients run through each kind of change, and the preview says truly what they lose.

With -s, each scenario prints its row of the table in docs/benchmarks.md.
"""

import contextlib
import json
import zlib

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, NODE, POD, SERVICE, ClusterError, Kind
from kimi_serving.kube._objects import is_deleting, is_ready, labels_of, name_of
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._hardware import add_gpu_node
from kimi_serving.stacks._config.secrets import Secret
from tests.killing import kill_during, recover
from tests.streaming_clients import StreamingClients
from tests.support import INFERA, INFERA_PD, K26, cli, eventually

UP = ("up", "--yes", "--skip-preview")
PACED = Injected("paced", seconds=1.2)
PLAIN = {**K26, "platform": "kubernetes"}
ROLLING = {"rollout": {"strategy": "rolling", "drain": "4s"}}
BLUE_GREEN = {"rollout": {"strategy": "blueGreen", "drain": "4s"}, "apiKeys": Secret()}


def workers(**more):
    return {"workers": more}


def flag(value, **more):
    return workers(args={"max-num-seqs": value}, **more)


@pytest.fixture
def stage(cluster, rehearse, request):
    inject(cluster.folder, PACED)
    namespace = f"roll-{zlib.crc32(request.node.name.encode()) % 10**6}"
    return lambda config: rehearse("roll", {**config, "namespace": namespace})


@contextlib.contextmanager
def losing_nothing(stack, scenario):
    with StreamingClients(stack) as clients:
        yield clients
    print(f"\n| {scenario} | {len(clients.outcomes)} | {clients.lost.total()} |")
    assert not clients.lost


def assert_said_lossless(said):
    assert "Outage: none" in said and "Requests are lost" not in said, said


def pods(stack, selector=None):
    found = stack.cluster.client.each(POD, stack.plan.namespace, selector)
    return {p["metadata"]["uid"]: p for p in found if labels.ENGINE in labels_of(p)}


def engines(stack):
    return {labels_of(pod)[labels.ENGINE] for pod in pods(stack).values()}


def with_bad_image(cluster, stage, config):
    stack = stage(config)
    (worker,) = [group for group in stack.plan.workload.groups if group.role == "worker"]
    inject(cluster.folder, PACED, Injected("bad-image", worker.labels))
    failed = stack.pulumi(*UP)
    assert failed.returncode and "[image-pull]" in failed.stdout, failed.stdout
    return failed.stdout


@pytest.mark.long
@pytest.mark.parametrize("base", [PLAIN, K26], ids=["plain", "dynamo"])
def test_rolling(cluster, stage, base):
    config = {**base, **ROLLING}
    stack = stage(config | workers(replicas=3))
    stack.up()
    assert read_status(stack.plan, cluster.client).fields["drift"] == []
    platform = stack.plan.platform.name
    with losing_nothing(stack, f"rolling, a flag, {platform}"):
        said = stage(config | flag(7, replicas=3)).up()
    assert_said_lossless(said)
    assert "lowest capacity 66%; spare GPUs 0; 3 loads" in said
    with losing_nothing(stack, f"rolling, a bad image, {platform}"):
        with_bad_image(cluster, stage, config | flag(7, replicas=3, image="example.com/bad:1.2.3"))
    assert sum(map(is_ready, pods(stack, {labels.ROLE: "worker"}).values())) == 2


@pytest.mark.long
def test_in_place_loses_requests_and_says_so(cluster, stage):
    stack = stage(PLAIN | workers(replicas=3))
    stack.up()
    for scenario in ("a flag", "a bad image"):
        with StreamingClients(stack) as clients:
            if scenario == "a flag":
                said = stage(PLAIN | flag(7, replicas=3)).up()
            else:
                said = with_bad_image(cluster, stage, PLAIN | flag(7, replicas=3, image="bad:1"))
        print(f"\n| inPlace, {scenario} | {len(clients.outcomes)} | {clients.lost.total()} |")
        assert clients.lost
        assert "Outage: yes" in said and "strategy: rolling" in said


@pytest.mark.long
def test_rolling_with_no_drain_cuts_streams_and_says_so(stage):
    config = {**PLAIN, "rollout": {"strategy": "rolling"}}
    stack = stage(config | workers(replicas=3))
    stack.up()
    with StreamingClients(stack) as clients:
        said = stage(config | flag(7, replicas=3)).up()
    print(f"\n| rolling with no drain, a flag | {len(clients.outcomes)} | {clients.lost.total()} |")
    assert clients.lost["cut"] and "Requests are lost" in said


def test_blue_green_on_mi355x_pd(stage):
    stack = stage(INFERA_PD | BLUE_GREEN)
    stack.up()
    with losing_nothing(stack, "blueGreen, a flag, mi355x-pd"):
        said = stage(INFERA_PD | BLUE_GREEN | flag(7)).up()
    assert_said_lossless(said)
    assert "spare GPUs 16, for a peak of 32; 1 load" in said
    assert engines(stack) == {stack.plan.workload.name}


@pytest.mark.long
def test_blue_green_across_topologies(stage):
    stack = stage(INFERA_PD | BLUE_GREEN)
    stack.up()
    with losing_nothing(stack, "blueGreen, disaggregated to aggregated"):
        assert_said_lossless(stage(INFERA | BLUE_GREEN).up())
    assert engines(stack) == {stack.plan.workload.name}
    stack.require("preview", "--expect-no-changes")


@pytest.mark.long
def test_blue_green_cleans_up_after_a_bad_image(cluster, stage):
    config = INFERA | BLUE_GREEN
    stack = stage(config)
    stack.up()
    before = pods(stack).keys()
    with losing_nothing(stack, "blueGreen, bad images, then the old file"):
        with_bad_image(cluster, stage, config | workers(image="bad:1"))
        # There is room for two engines, so this one needs the GPUs of the one that failed.
        assert "which a failed update left" in with_bad_image(
            cluster, stage, config | workers(image="bad:2")
        )
        stage(config).up()
        assert pods(stack).keys() == before
    inject(cluster.folder, PACED)
    with losing_nothing(stack, "blueGreen, a bad image, then a corrected file"):
        with_bad_image(cluster, stage, config | workers(image="bad:3"))
        assert_said_lossless(stage(config | workers(image="good:1")).up())
    assert engines(stack) == {stack.plan.workload.name}


@pytest.mark.long
def test_a_canary_its_abort_and_its_promotion(cluster, stage):
    config = INFERA | BLUE_GREEN | workers(replicas=2)
    with_canary = config | {"canary": {"weight": 10, **flag(7), "weights": {"revision": "v2"}}}
    stack = stage(config)
    stack.up()
    stable = pods(stack).keys()
    with losing_nothing(stack, "a canary and its abort") as clients:
        assert_said_lossless(stage(with_canary).up())
        start = len(clients.outcomes)
        eventually(lambda: len(clients.outcomes) >= start + 1000, 120)
        share = clients.outcomes[start : start + 1000].count("canary")
        assert read_status(stack.plan, cluster.client).fields["canary"]["ready"] == 2
        assert cli("smoke", stack.stack_file, "--canary", env=stack.env).returncode == 0
        assert_said_lossless(stage(config).up())
    print(f"The canary answered {share} of 1000.")
    assert 70 <= share <= 130
    assert pods(stack).keys() == stable

    with losing_nothing(stack, "a canary and its promotion"):
        canary = stage(with_canary).plan.canary.workload.name
        stack.up()
        loaded = pods(stack, {labels.ENGINE: canary}).keys()
        promoted = config | flag(7, replicas=2) | {"weights": {"revision": "v2"}}
        assert_said_lossless(stage(promoted).up())
    assert len(loaded) == 2 and loaded < pods(stack).keys()
    assert engines(stack) == {canary}


@pytest.mark.long
def test_a_node_drain(cluster, stage):
    client = cluster.client
    stack = stage(PLAIN | ROLLING | workers(replicas=2))
    stack.up()
    victims = list(pods(stack).values())
    for index in range(2):
        add_gpu_node(client, cluster.log_port, f"spare-{index}", stack.plan.recipe.gpu)
    inject(cluster.folder, PACED, Injected("slow-start", seconds=5))
    refusals = []

    def evicted(pod):
        path = POD.path(stack.plan.namespace, name_of(pod)) + "/eviction"
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
        try:
            return client.request("POST", path, body)
        except ClusterError as error:
            refusals.append(error.status)

    with losing_nothing(stack, "both workers' nodes drained at once"):
        for pod in victims:
            client.patch(NODE, pod["spec"]["nodeName"], None, {"spec": {"unschedulable": True}})
        for pod in victims:
            eventually(lambda pod=pod: evicted(pod))
        eventually(lambda: sum(map(is_ready, pods(stack).values())) == len(pods(stack)) == 2)
    assert set(refusals) == {429}

    stage(PLAIN | ROLLING).up()
    (lone,) = pods(stack).values()
    eventually(lambda: evicted(lone), 20)


KILLS = [
    ("InferaDeployment kimi-engine-workload", "creating"),
    ("Job kimi-smoke", "creating"),
    ("Service kimi-endpoint-service", "updating"),
    ("kimi-endpoint", "for its streams to end"),
    ("InferaDeployment kimi-engine-workload", "deleting"),
]


@pytest.mark.long
def test_blue_green_killed_at_five_points(cluster, stage):
    stack = stage(INFERA | BLUE_GREEN)
    stack.up()
    with losing_nothing(stack, "blueGreen, killed at five points"):
        for index, (resource, doing) in enumerate(KILLS):
            stage(INFERA | BLUE_GREEN | flag(10 + index))
            kill_during(stack, "up", resource, doing, 0.02)
            recover(stack)
            stack.up()
            eventually(lambda: engines(stack) == {stack.plan.workload.name}, 20)
            assert orphans(stack) == set(), (resource, doing)


def orphans(stack):
    state = json.loads(stack.require("stack", "export"))["deployment"]["resources"]
    known = {name_of(item["outputs"]) for item in state if "metadata" in item.get("outputs", {})}
    kinds = (
        CONFIG_MAP,
        SERVICE,
        Kind("policy/v1", "PodDisruptionBudget"),
        Kind.of(stack.plan.workload.engine),
    )
    return {
        name_of(item)
        for kind in kinds
        for item in stack.cluster.client.each(kind, stack.plan.namespace, {labels.NAME: "roll"})
        if not is_deleting(item)
    } - known
