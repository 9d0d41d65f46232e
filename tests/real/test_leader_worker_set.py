"""A worker of two pods on two nodes, under the real LeaderWorkerSet and its own chart."""

import shutil

import pytest

from kimi_serving.inputs._yaml import read_yaml, to_yaml
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_ready, name_of
from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._toolchain.given import version_in
from tests.real.harness.controllers import stop_workloads
from tests.real.harness.layout import WORKER_PAIR
from tests.real.harness.node import cut_power, start_nodes
from tests.real.harness.tools import LWS
from tests.real.known_faults import expect, known_fault
from tests.real.observers import Clients, PodLives
from tests.real.stacks import SCRIPTED, flag
from tests.support import cli, eventually

DRAIN_SECONDS = 20
TWO_PODS = {
    **SCRIPTED,
    "model": "kimi-k3",
    "gpu": "b200",
    "rollout": {"strategy": "rolling", "drain": f"{DRAIN_SECONDS}s"},
}
ITS_VERSION = {"operators": {"lws": {"version": LWS.version}}}


@pytest.fixture(scope="module")
def two_nodes(stack):
    start_nodes(stack.client, WORKER_PAIR)
    yield
    for node in WORKER_PAIR:
        cut_power(node.name)
    stop_workloads("lws-system")


@pytest.fixture(scope="module")
def deployed(stack, two_nodes, tmp_path_factory):
    """The stack's config. The chart is a folder, and `operators.lws.version` is not set."""
    chart = tmp_path_factory.mktemp("charts") / "lws"
    shutil.copytree(LWS.prefix() / "charts" / "lws", chart)
    # A release stamps its version on the chart.
    stamped = read_yaml(chart / "Chart.yaml") | {"version": LWS.version}
    (chart / "Chart.yaml").write_text(to_yaml(stamped))
    values = {"resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}}
    config = {**TWO_PODS, "operators": {"lws": {"chart": str(chart), "values": values}}}
    stack.up(config)
    return config


@pytest.fixture(scope="module")
def rolled(stack, deployed):
    with PodLives(stack) as pods:
        stack.up(deployed, ITS_VERSION, flag(7))
        pods.await_old_gone()
    return pods


@pytest.fixture(scope="module")
def evicted(stack, rolled):
    with PodLives(stack) as pods:
        leader = pods.old[0].name
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": leader}}
        stack.client.request("POST", POD.path(stack.namespace, leader) + "/eviction", eviction)
        pods.await_old_gone()
        eventually(lambda: sum(map(is_ready, stack.workers().values())) == 2, 240)
    return pods


def test_a_two_pod_worker_starts_and_answers(stack, deployed):
    leader, other = sorted(stack.workers().values(), key=name_of)

    assert {pod["spec"]["nodeName"] for pod in (leader, other)} == {n.name for n in WORKER_PAIR}
    with Clients(stack.outputs(), 4) as clients:
        eventually(lambda: len(clients.outcomes) >= 8)
    assert not clients.lost


@known_fault("the next update is refused, as one that skips a minor version")
def test_a_local_chart_of_another_version_can_be_deployed_again(stack, deployed):
    stack.write(deployed)
    done = cli("check", stack.stack_file, env=stack.env)
    assert done.returncode == 0 or "skips a minor version" in done.stderr, done.stderr
    expect(done.returncode == 0, done.stderr)


@known_fault("the leader sleeps through the drain, and then the other rank does")
def test_an_idle_worker_is_gone_without_waiting_for_the_drain(rolled):
    seconds = max(life.gone for life in rolled.old) - min(life.deleted for life in rolled.old)
    expect(seconds < DRAIN_SECONDS, f"it took {seconds:.0f} s")


@known_fault("the other rank is told to stop only when the leader has gone")
def test_no_new_rank_starts_while_an_old_one_holds_gpus(rolled):
    overlap = max(life.gone for life in rolled.old) - min(life.started for life in rolled.new)
    expect(overlap < 5, f"the new leader ran beside the old rank for {overlap:.0f} s")


def test_an_evicted_leader_restarts_each_rank_once(evicted):
    assert sorted(life.name for life in evicted.new) == [life.name for life in evicted.old]


@known_fault("each rank waits for the drain in turn, and 0.8 then restarts the new leader too")
def test_an_evicted_leader_costs_one_drain_on_the_version_that_we_install(evicted):
    installed = Catalogue.load().operators["lws"].version
    seconds = max(life.gone for life in evicted.old) - evicted.old[0].deleted
    is_right = version_in(installed) >= (0, 9) and seconds < 2 * DRAIN_SECONDS
    expect(is_right, f"we install {installed}, and on {LWS.version} it took {seconds:.0f} s")


def test_status_fails_when_the_leaders_node_is_lost(stack, evicted):
    leader = min(stack.workers().values(), key=name_of)
    assert stack.status()[0] == 0

    cut_power(leader["spec"]["nodeName"])
    eventually(lambda: not is_ready(stack.workers()[leader["metadata"]["uid"]]), 120)

    code, status = stack.status()
    assert (code, status["serving"]) == (1, False)
