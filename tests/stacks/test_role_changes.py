"""Why a role restarts, in the words of the preview."""

import pytest

from kimi_serving.stacks import Settings
from kimi_serving.stacks._checks.kubernetes.context import CheckContext
from kimi_serving.stacks._checks.kubernetes.role_changes import role_changes
from kimi_serving.stacks._config.stack import Stack
from kimi_serving.stacks._plan.difference import Difference
from kimi_serving.stacks._plan.planner import plan_stack
from tests.support import DEV, GB300, INFERA, K26, NIM_B300, NIM_H20, plan_of

SGLANG = {**GB300, "engine": "sglang"}
PLATFORMS = {"plain": DEV, "infera": INFERA, "dynamo": GB300, "nim": NIM_B300, "lws": NIM_H20}


def changes(base, role="worker", **more):
    before, after = CheckContext(plan_of(base)), CheckContext(plan_of(base, **more))
    return role_changes(
        role,
        before.plan.workload.engine,
        after.plan.workload.engine,
        lambda name: before.created("ConfigMap", name),
        lambda name: after.created("ConfigMap", name),
    )


@pytest.mark.parametrize("base", PLATFORMS.values(), ids=PLATFORMS)
def test_each_kind_of_change_is_named_on_every_platform(base):
    assert changes(base) == []
    assert changes(base, workers={"replicas": 2}) == []
    assert changes(base, workers={"args": {"seed": 7}}) == [Difference("--seed", None, "7")]
    assert changes(base, workers={"env": {"A": "b"}}) == [Difference("env.A", None, "b")]
    assert changes(base, workers={"nodeSelector": {"a": "b"}}) == [
        Difference("nodeSelector.a", None, "b")
    ]
    assert changes(base, weights={"revision": "v2"}) == ["the weights' source or revision changes"]


def test_a_removed_flag_an_option_in_a_file_and_an_untouched_role():
    removed = {"args": {"max-num-seqs": None}}
    assert changes(INFERA, workers=removed) == [Difference("--max-num-seqs", "128", None)]
    assert changes(INFERA, "frontend", workers=removed) == []
    fewer = {"args": {"max-running-requests": 16}}
    assert changes(SGLANG, workers=fewer) == [Difference("--max-running-requests", "32", "16")]
    assert changes(K26, speculation="none")


@pytest.mark.parametrize("key", ["args", "env"])
def test_a_new_order_alone_is_named(key):
    def engine(*names):
        settings = Settings.parse({**K26, "workers": {key: dict.fromkeys(names, "1")}})
        return plan_stack(Stack(settings, "test")).workload.engine

    found = role_changes("worker", engine("b", "a"), engine("a", "b"), {}.get, {}.get)
    assert found == ["the order of its flags or variables changes"]
