"""One stack goes through these changes in turn, behind kube-proxy and with no proxy of ours."""

import pytest

from tests.real.known_faults import expect, known_fault
from tests.real.observers import Clients, PodLives
from tests.real.stacks import SCRIPTED, flag

TWO = {"workers": {"replicas": 2}}
ROLLING = {"rollout": {"strategy": "rolling", "drain": "5s"}}
BLUE_GREEN = {"rollout": {"strategy": "blueGreen", "drain": "5s"}}


def _under_load(stack, *layers):
    """What the update said, and what clients lost: on new connections, and on kept ones."""
    outputs = stack.outputs()
    with (
        Clients(outputs, 4) as fresh,
        Clients(outputs, 4, keep_connections=True) as kept,
        PodLives(stack) as pods,
    ):
        said = stack.up(SCRIPTED, TWO, *layers)
        pods.await_old_gone()
    return {"said": said, "fresh": fresh.lost, "kept": kept.lost}


@pytest.fixture(scope="module")
def rolling(stack):
    stack.up(SCRIPTED, TWO, ROLLING)
    return _under_load(stack, ROLLING, flag(7))


@pytest.fixture(scope="module")
def started_by_a_new_strategy(stack, rolling):
    with PodLives(stack) as pods:
        stack.up(SCRIPTED, TWO, BLUE_GREEN, flag(7))
    return pods.new


@pytest.fixture(scope="module")
def blue_green(stack, started_by_a_new_strategy):
    return _under_load(stack, BLUE_GREEN, flag(8))


@pytest.mark.parametrize("strategy", ["rolling", "blue_green"])
def test_a_client_with_a_connection_for_each_request_loses_nothing(request, strategy):
    change = request.getfixturevalue(strategy)
    assert "Outage: none" in change["said"]
    assert not change["fresh"]


@known_fault("its connection stays on the old pod, which is stopped in the middle of a stream")
@pytest.mark.parametrize("strategy", ["rolling", "blue_green"])
def test_a_client_that_keeps_its_connection_loses_nothing(request, strategy):
    lost = request.getfixturevalue(strategy)["kept"]
    expect(not lost, lost)


@known_fault("a whole second engine is loaded")
def test_a_change_of_strategy_alone_restarts_nothing(started_by_a_new_strategy):
    expect(not started_by_a_new_strategy, started_by_a_new_strategy)
