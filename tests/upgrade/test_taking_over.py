"""The working tree takes over a stack of 316fd1d in each state, while clients stream."""

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.stacks._config.secrets import Secret
from tests.change_sequences import interrupt_at
from tests.e2e.changes import (
    PACED,
    PLAIN,
    assert_said_lossless,
    assert_settled,
    flag,
    losing_nothing,
    pods,
    ready_workers,
    workers,
)
from tests.support import QUESTION, eventually
from tests.upgrade.released_stacks import as_released, deployed_by, running

pytestmark = pytest.mark.long

RELEASE = "316fd1d"
BLUE_GREEN = {**PLAIN, "apiKeys": Secret(), "rollout": {"strategy": "blueGreen", "drain": "4s"}}


@pytest.fixture
def released(cluster, rehearse, request):
    """`released(config)` deploys with the release, and gives a function that stages a file."""
    inject(cluster.folder, PACED)
    own = {"namespace": f"over-{request.function.__name__.split('_')[-1]}"}

    def deploy(config):
        stack = deployed_by(RELEASE, rehearse, config | own)
        return stack, lambda config: rehearse("upgrade", config | own)

    return deploy


def assert_is_finished(stack):
    assert_settled(stack)
    assert "Paris" in stack.ask({**QUESTION, "model": stack.served_model})
    stack.require("preview", "--expect-no-changes")


def test_one_with_no_key_set_that_is_serving(released):
    config = PLAIN | workers(replicas=2)
    stack, stage = released(config)
    endpoint, before = stack.outputs()["endpoint"], ready_workers(stack)

    said = stage(config | {"rollout": {"drain": "4s"}}).up()

    assert "Outage: none" in said and "started with no drain" in said, said
    assert stack.outputs()["endpoint"] == endpoint
    assert len(ready_workers(stack) - before) == 2
    assert_is_finished(stack)


def test_one_with_a_canary(released):
    config = BLUE_GREEN | {"canary": {"weight": 25, **flag(7)}}
    stack, stage = released(config)
    with losing_nothing(stack, "316fd1d with a canary, taken over") as clients:
        assert_said_lossless(stage(config).up())
        start = len(clients.outcomes)
        eventually(lambda: "canary" in clients.outcomes[start:])
    assert_is_finished(stack)


def test_one_that_is_paused(released):
    stack, stage = released(PLAIN | {"paused": True})
    stage(PLAIN | {"paused": True}).up()
    assert not pods(stack)
    stage(PLAIN).up()
    assert_is_finished(stack)


@pytest.mark.parametrize("file", [flag(7), {}], ids=["the new file", "the old file"])
def test_one_whose_blue_green_change_was_interrupted(cluster, released, file):
    stack, stage = released(BLUE_GREEN)
    inject(cluster.folder, PACED, Injected("slow-start", {labels.ROLE: "worker"}, seconds=20))
    as_released(RELEASE, stage(BLUE_GREEN | flag(7)))
    with running(RELEASE, stack):
        interrupt_at(stack, "worker 0/1 ready")
    inject(cluster.folder, PACED)
    assert len(pods(stack)) == 2

    with losing_nothing(stack, "316fd1d in a blue/green change, taken over"):
        assert_said_lossless(stage(BLUE_GREEN | file).up())
    assert_is_finished(stack)
