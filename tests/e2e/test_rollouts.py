"""Streaming clients run through each strategy, and the preview says truly what they lose."""

import pytest

from kimi_serving.rehearsal._faults import inject
from kimi_serving.stacks._change.words import WAY_BACK
from kimi_serving.stacks._config.secrets import Secret
from tests.change_sequences import UP
from tests.e2e.changes import (
    BLUE_GREEN,
    PACED,
    PLAIN,
    assert_said_lossless,
    assert_settled,
    flag,
    losing_nothing,
    pods,
    ready_workers,
    status_of,
    strike_new_workers,
    with_bad_image,
    workers,
)
from tests.streaming_clients import StreamingClients
from tests.support import INFERA, INFERA_PD, K26, NIM_H20

KEYED = {**BLUE_GREEN, "apiKeys": Secret()}
SOON = {"smoke": {"settleTimeout": "2s"}}


@pytest.mark.long
@pytest.mark.parametrize("base", [PLAIN, K26], ids=["plain", "dynamo"])
def test_with_no_key_set(stage, base):
    stack = stage(base | workers(replicas=3))
    stack.up()
    assert status_of(stack).fields["drift"] == []
    platform = stack.plan.platform.name
    with losing_nothing(stack, f"a flag, {platform}"):
        said = stage(base | flag(7, replicas=3)).up()
    assert_said_lossless(said)
    assert "lowest capacity 66%; spare GPUs 0; 3 loads" in said

    with losing_nothing(stack, f"Ready and not answering, {platform}"):
        stage(base | SOON | flag(8, replicas=3))
        strike_new_workers(stack, "unregistered")
        old = ready_workers(stack)
        failed = stack.pulumi(*UP)
    assert failed.returncode and WAY_BACK in failed.stdout, failed.stdout
    assert "pause" not in failed.stdout
    assert len(ready_workers(stack) & old) == 2


@pytest.mark.long
def test_a_worker_of_several_nodes(stage):
    stack = stage(NIM_H20 | workers(replicas=2))
    stack.up()
    with losing_nothing(stack, "a variable, NIM on two nodes"):
        assert_said_lossless(stage(NIM_H20 | workers(replicas=2, env={"A": "1"})).up())
    assert_settled(stack)


@pytest.mark.long
def test_a_strategy_alone_restarts_nothing_and_its_removal_skips_no_test(stage):
    stack = stage(PLAIN | workers(replicas=2))
    stack.up()
    before = pods(stack).keys()
    for strategy in ("inPlace", "blueGreen"):
        config = PLAIN | workers(replicas=2) | {"rollout": {"strategy": strategy}}
        assert "Restarts: none" in stage(config).up()
    assert pods(stack).keys() == before

    with losing_nothing(stack, "blueGreen removed, with a flag that breaks the engine"):
        stage(PLAIN | SOON | flag(7, replicas=2))
        strike_new_workers(stack, "unregistered")
        assert stack.pulumi(*UP).returncode


@pytest.mark.long
def test_in_place_loses_requests_and_says_so(stage):
    config = PLAIN | {"rollout": {"strategy": "inPlace"}}
    stack = stage(config | workers(replicas=3))
    stack.up()
    with StreamingClients(stack) as clients:
        said = stage(config | flag(7, replicas=3)).up()
    print(f"\n| inPlace, a flag | {len(clients.outcomes)} | {clients.lost.total()} |")
    assert clients.lost
    assert "Outage: yes" in said and "remove `rollout.strategy: inPlace`" in said


@pytest.mark.long
def test_pods_with_no_drain_cut_streams_and_the_preview_says_so(stage):
    """What counts is how the pods that stop were started, and not the file."""
    stack = stage(PLAIN | {"rollout": {"drain": 0}} | workers(replicas=3))
    stack.up()
    with StreamingClients(stack) as clients:
        said = stage(PLAIN | {"rollout": {"drain": "4s"}} | flag(7, replicas=3)).up()
    print(f"\n| pods with no drain, a flag | {len(clients.outcomes)} | {clients.lost.total()} |")
    assert clients.lost and "Requests are lost: the pods that stop were started with no" in said


def test_blue_green_on_mi355x_pd(stage):
    stack = stage(INFERA_PD | KEYED)
    stack.up()
    with losing_nothing(stack, "blueGreen, a flag, mi355x-pd"):
        said = stage(INFERA_PD | KEYED | flag(7)).up()
    assert_said_lossless(said)
    assert "spare GPUs 16, for a peak of 32; 1 load" in said
    assert_settled(stack)


@pytest.mark.long
def test_blue_green_across_topologies(stage):
    stack = stage(INFERA_PD | KEYED)
    stack.up()
    with losing_nothing(stack, "blueGreen, disaggregated to aggregated"):
        assert_said_lossless(stage(INFERA | KEYED).up())
    assert_settled(stack)
    stack.require("preview", "--expect-no-changes")


@pytest.mark.long
def test_blue_green_cleans_up_after_a_bad_image(cluster, stage):
    config = INFERA | KEYED
    stack = stage(config)
    stack.up()
    before = pods(stack).keys()
    with losing_nothing(stack, "blueGreen, bad images, then the old file"):
        said = with_bad_image(stage(config | workers(image="bad:1")))
        assert WAY_BACK in said and "pause" not in said
        # There is room for two engines, so this one needs the GPUs of the one that failed.
        assert "which a failed update left" in with_bad_image(
            stage(config | workers(image="bad:2"))
        )
        inject(cluster.folder, PACED)
        stage(config).up()
    assert pods(stack).keys() == before
