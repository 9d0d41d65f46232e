"""What a drain costs when there is nothing to drain."""

import time
from concurrent.futures import ThreadPoolExecutor

from kimi_serving.kube._client import SERVICE
from tests.real.known_faults import expect, known_fault
from tests.real.observers import PodLives
from tests.real.stacks import SCRIPTED, flag
from tests.support import eventually

DRAIN_SECONDS = 30
BLUE_GREEN = {"rollout": {"strategy": "blueGreen", "drain": f"{DRAIN_SECONDS}s"}}


@known_fault("the update waits for the whole drain, and then the pod sleeps through it again")
def test_blue_green_removes_an_idle_engine_without_waiting_for_the_drain(stack):
    stack.up(SCRIPTED, BLUE_GREEN)

    def selector():
        return stack.client.get(SERVICE, stack.stack, stack.namespace)["spec"]["selector"]

    before = selector()
    with PodLives(stack) as pods, ThreadPoolExecutor() as pool:
        update = pool.submit(stack.up, SCRIPTED, BLUE_GREEN, flag(7))
        eventually(lambda: selector() != before or update.done(), 240)
        moved = time.monotonic()
        update.result()
        pods.await_old_gone()

    held = pods.old[0].gone - moved
    expect(held < DRAIN_SECONDS, f"it held its GPUs for {held:.0f} s after the traffic moved")
