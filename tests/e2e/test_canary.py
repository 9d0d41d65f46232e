"""A canary costs only its own replicas, and its failure costs no request."""

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import name_of
from kimi_serving.operations._check import check_file
from kimi_serving.rehearsal._faults import Injected, inject
from tests.e2e.changes import (
    PACED,
    PLAIN,
    assert_said_lossless,
    assert_settled,
    flag,
    losing_nothing,
    pods,
    status_of,
    workers,
)
from tests.support import cli, deployed_plan, eventually

pytestmark = pytest.mark.long

STABLE = PLAIN | workers(replicas=3)


def with_canary(weight=10, **more):
    return STABLE | {"canary": {"weight": weight, **flag(7, **more), "weights": {"revision": "v2"}}}


def test_its_share_its_failure_and_its_abort(cluster, stage, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.folder.kubeconfig))
    stack = stage(STABLE)
    stack.up()
    stable = pods(stack).keys()
    with losing_nothing(stack, "a canary, its failure and its abort") as clients:
        said = stage(with_canary()).up()
        assert_said_lossless(said)
        assert "GPUs: 24 -> 32" in said
        start = len(clients.outcomes)
        eventually(lambda: len(clients.outcomes) >= start + 600, 120)
        share = clients.outcomes[start : start + 600].count("canary")
        assert status_of(stack).fields["canary"]["ready"] == 1
        assert cli("smoke", stack.stack_file, "--canary", env=stack.env).returncode == 0

        summary = check_file(stage(with_canary(25, image="new:1")).stack_file).markdown()
        assert "share of the requests becomes 25%, from 10%" in summary
        assert "canary worker: image" in summary and "new:1" in summary, summary

        aim = {labels.ENGINE: deployed_plan(stage(with_canary())).canary.workload.name}
        (pod,) = pods(stack, aim).values()
        inject(cluster.folder, PACED, Injected("bad-image", aim))
        cluster.client.delete(POD, name_of(pod), stack.plan.namespace)
        eventually(lambda: pod["metadata"]["uid"] not in pods(stack))
        shown = cli("status", stack.stack_file, env=stack.env)
        assert shown.returncode == 1 and "[canary-down]" in shown.stdout, shown.stdout

        assert_said_lossless(stage(STABLE).up())
    print(f"The canary answered {share} of 600.")
    assert 35 <= share <= 85
    assert pods(stack).keys() == stable


def test_a_promotion_rolls_and_keeps_the_canarys_pod(stage):
    stack = stage(with_canary())
    stack.up()
    loaded = pods(stack, {labels.ENGINE: deployed_plan(stack).canary.workload.name}).keys()
    with losing_nothing(stack, "a canary's promotion"):
        said = stage(PLAIN | flag(7, replicas=3) | {"weights": {"revision": "v2"}}).up()
    assert_said_lossless(said)
    assert "spare GPUs 0;" in said and "GPUs: 32 -> 24" in said
    assert len(loaded) == 1 and loaded < pods(stack).keys()
    assert_settled(stack)
