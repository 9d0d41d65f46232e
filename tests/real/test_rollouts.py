"""One stack with no key set goes through these changes in turn, behind kube-proxy."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kimi_serving.kube._client import SERVICE
from kimi_serving.kube._objects import is_deleting
from tests.change_sequences import StackFile, play, sequence
from tests.real.observers import IDLE_SECONDS, PodLives
from tests.real.stacks import SCRIPTED, flag
from tests.streaming_clients import StreamingClients, begin_stream
from tests.support import eventually

TWO = {"workers": {"replicas": 2}}
BLUE_GREEN = {"rollout": {"strategy": "blueGreen"}}


def _under_load(stack, *layers):
    with StreamingClients(stack, 8) as clients, PodLives(stack) as pods:
        said = stack.up(SCRIPTED, TWO, *layers)
        pods.await_old_gone()
    assert "Outage: none" in said and clients.reused_connections
    return clients.lost


def test_rolling_loses_nothing_on_new_connections_or_kept_ones(stack):
    stack.up(SCRIPTED, TWO)
    assert not _under_load(stack, flag(7))


def test_a_change_of_strategy_alone_restarts_nothing(stack):
    with PodLives(stack) as pods:
        stack.up(SCRIPTED, TWO, BLUE_GREEN, flag(7))
    assert not pods.new


def test_blue_green_loses_nothing_on_new_connections_or_kept_ones(stack):
    assert not _under_load(stack, BLUE_GREEN, flag(8))


def test_blue_green_removes_an_idle_engine_without_waiting_for_the_drain(stack):
    def selector():
        service = stack.client.get(SERVICE, f"{stack.stack}-stable", stack.namespace)
        return service["spec"]["selector"]

    before = selector()
    with PodLives(stack) as pods, ThreadPoolExecutor() as pool:
        update = pool.submit(stack.up, SCRIPTED, TWO, BLUE_GREEN, flag(9))
        eventually(lambda: selector() != before or update.done(), 240)
        moved = time.monotonic()
        update.result()
        pods.await_old_gone()

    held = max(life.gone for life in pods.old) - moved
    print(f"\nThe idle engine was gone {held:.1f} s after the traffic moved.")
    assert held < IDLE_SECONDS


def test_a_three_minute_stream_finishes(stack):
    with ThreadPoolExecutor() as pool:
        stream = begin_stream(pool, stack, 180)
        update = pool.submit(stack.up, SCRIPTED, TWO, BLUE_GREEN, flag(10))
        eventually(lambda: any(map(is_deleting, stack.workers().values())), 150)
        assert not stream.done()
        assert stream.result()
        update.result()


@pytest.mark.parametrize("seed", [18, 19])
def test_no_request_is_lost_in_a_sequence_of_changes(stack, seed):
    def write(file):
        stack.write(SCRIPTED, file.config)

    stack.up(SCRIPTED, StackFile().config)
    assert not play(stack, write, sequence(seed), seed).lost
    code, status = stack.status()
    assert (code, status["state"], status["matchesFile"]) == (0, "ready", True)
