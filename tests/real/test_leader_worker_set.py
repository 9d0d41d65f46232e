"""A worker of two pods on two nodes, under the real LeaderWorkerSet and its own chart."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_ready, name_of
from kimi_serving.recipes import Catalogue
from tests.real.harness.layout import WORKER_PAIR
from tests.real.harness.node import cut_power, start_nodes
from tests.real.harness.tools import LWS
from tests.real.observers import IDLE_SECONDS, PodLives
from tests.real.stacks import SCRIPTED, flag
from tests.streaming_clients import StreamingClients, begin_stream
from tests.support import cli, eventually

TWO_PODS = {**SCRIPTED, "model": "kimi-k3", "gpu": "b200"}


@pytest.fixture(scope="module")
def two_nodes(stack):
    start_nodes(stack.client, WORKER_PAIR)
    yield
    for node in WORKER_PAIR:
        cut_power(node.name)


@pytest.fixture(scope="module")
def deployed(stack, two_nodes, lws):
    """The stack's config. The chart is the one in the source, whose version is no release's."""
    chart = Path(lws["operators"]["lws"]["chart"])
    assert read_yaml(chart / "Chart.yaml")["version"] not in LWS.version
    config = TWO_PODS | lws
    stack.up(config)
    return config


@pytest.fixture(scope="module")
def rolled(stack, deployed):
    with PodLives(stack) as pods:
        stack.up(deployed, flag(7))
        pods.await_old_gone()
    return pods


@pytest.fixture(scope="module")
def evicted(stack, rolled):
    with PodLives(stack) as pods:
        _evict(stack, pods.old[0].name)
        pods.await_old_gone()
        _await_both_ready(stack)
    return pods


def _evict(stack, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    stack.client.request("POST", POD.path(stack.namespace, pod) + "/eviction", eviction)


def _await_both_ready(stack):
    eventually(lambda: sum(map(is_ready, stack.workers().values())) == 2, 240)


def test_a_two_pod_worker_starts_and_answers(stack, deployed):
    leader, other = sorted(stack.workers().values(), key=name_of)

    assert {pod["spec"]["nodeName"] for pod in (leader, other)} == {n.name for n in WORKER_PAIR}
    with StreamingClients(stack, 4) as clients:
        eventually(lambda: len(clients.outcomes) >= 8)
    assert not clients.lost


def test_a_local_chart_of_another_version_can_be_deployed_again(stack, deployed):
    stack.write(deployed)
    done = cli("check", stack.stack_file, env=stack.env)
    assert done.returncode == 0, done.stderr


def _seconds_to_stop(pods):
    seconds = max(life.gone for life in pods.old) - min(life.deleted for life in pods.old)
    print(f"\nBoth ranks were gone after {seconds:.1f} s.")
    return seconds


def test_an_idle_worker_is_gone_without_waiting_for_the_drain(rolled):
    assert _seconds_to_stop(rolled) < IDLE_SECONDS


def test_no_new_rank_starts_while_an_old_one_holds_gpus(rolled):
    assert max(life.gone for life in rolled.old) <= min(life.started for life in rolled.new)


def test_the_ranks_of_an_evicted_leader_drain_with_it(evicted):
    assert max(life.deleted for life in evicted.old) < min(life.gone for life in evicted.old)
    assert max(life.gone for life in evicted.old) <= min(life.started for life in evicted.new)


def test_an_evicted_leader_restarts_each_rank_once(evicted):
    assert sorted(life.name for life in evicted.new) == [life.name for life in evicted.old]


def test_an_evicted_leader_costs_no_drain_on_the_version_that_we_install(evicted):
    assert f"v{Catalogue.load().operators['lws'].version}" == LWS.version
    assert _seconds_to_stop(evicted) < IDLE_SECONDS


def test_every_rank_stays_until_the_leaders_stream_has_ended(stack, evicted):
    with PodLives(stack) as pods, ThreadPoolExecutor() as pool:
        eventually(lambda: begin_stream(pool, stack).result())
        stream = begin_stream(pool, stack, 40)
        _evict(stack, pods.old[0].name)
        assert stream.result()
        pods.await_old_gone()
        _await_both_ready(stack)
    assert min(life.gone - pods.old[0].deleted for life in pods.old) > 35


def test_status_fails_when_the_leaders_node_is_lost(stack, evicted):
    leader = min(stack.workers().values(), key=name_of)
    assert stack.status()[0] == 0

    cut_power(leader["spec"]["nodeName"])
    eventually(lambda: not is_ready(stack.workers()[leader["metadata"]["uid"]]), 120)

    code, status = stack.status()
    assert (code, status["serving"]) == (1, False)
