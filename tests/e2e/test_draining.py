"""Every stop waits for the pod's requests, and for no longer."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kimi_serving.kube._client import NODE, POD, ClusterError
from kimi_serving.kube._objects import is_deleting, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._hardware import add_gpu_node
from tests.e2e.changes import (
    PACED,
    PLAIN,
    assert_said_lossless,
    losing_nothing,
    pods,
    ready_workers,
    workers,
)
from tests.streaming_clients import begin_stream
from tests.support import GB300, INFERA, K26, NIM_H20, eventually

pytestmark = pytest.mark.long

PLATFORMS = {"plain": PLAIN, "dynamo": K26, "grove": GB300, "nim": NIM_H20, "infera": INFERA}


@pytest.mark.parametrize("platform", ["plain", "dynamo"])
def test_a_step_down_cuts_no_stream(stage, platform):
    stack = stage(PLATFORMS[platform] | workers(replicas=4))
    stack.up()
    with losing_nothing(stack, f"4 replicas to 3, {platform}"):
        assert_said_lossless(stage(PLATFORMS[platform] | workers(replicas=3)).up())
    assert len(ready_workers(stack)) == 3


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_pause_waits_for_a_stream_and_for_no_longer(cluster, stage, platform):
    stack = stage(PLATFORMS[platform] | {"smoke": {"checks": ["text"]}})
    stack.up()
    inject(cluster.folder, Injected("paced", seconds=35))
    with ThreadPoolExecutor() as pool:
        stream = begin_stream(pool, stack)
        update = pool.submit(stage(PLATFORMS[platform] | {"paused": True}).up)
        eventually(lambda: any(map(is_deleting, pods(stack).values())))
        assert not stream.done()
        assert stream.result()
        idle = time.monotonic()
        eventually(lambda: not pods(stack))  # A tenth of the drain.
        print(f"\n{platform}: gone {time.monotonic() - idle:.1f} s after the stream ended")
        update.result()


def test_a_node_drain(cluster, stage):
    client = cluster.client
    stack = stage(PLAIN | workers(replicas=2))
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
        eventually(lambda: len(ready_workers(stack)) == len(pods(stack)) == 2)
    assert set(refusals) == {429}

    always = {"start": "* * * * *", "end": "0 0 29 2 *", "replicas": 2}
    stage(PLAIN | workers(autoscaling={"min": 1, "max": 2, "schedule": [always]})).up()
    first, second = pods(stack).values()
    eventually(lambda: evicted(first), 20)
    assert not evicted(second), "above `min`, they still go one at a time"
