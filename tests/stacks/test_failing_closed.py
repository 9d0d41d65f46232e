"""A check that cannot read the cluster refuses. Only a missing right is a warning."""

from dataclasses import replace

import pytest

from kimi_serving.stacks._checks.review import review
from kimi_serving.stacks._config.state import StackState
from kimi_serving.stacks._plan.planner import plan_stack
from tests.mocks.busy_api_server import BusyApiServer
from tests.support import DEV, plan_of

ELSEWHERE = {"clusterId": "elsewhere"}


def reviewed(proxy, previous=None):
    return review(plan_of(DEV, cluster={"kubeconfig": proxy.kubeconfig}), previous)


@pytest.mark.parametrize("status", [429, 503])
def test_one_busy_answer_is_tried_again_when_the_server_says(cluster, status):
    with BusyApiServer(cluster.client, "/kube-system", status, 1, retry_after=1) as proxy:
        found = reviewed(proxy, ELSEWHERE)
    assert [problem.check for problem in found.errors] == ["same-cluster"]
    assert proxy.asked[1] - proxy.asked[0] >= 1


@pytest.mark.parametrize(
    ("path", "check", "status"),
    [
        ("/namespaces/kube-system", "same-cluster", 429),
        ("/v1/configmaps", "name-taken", 503),
        ("/nodes", "capacity", 503),
    ],
)
def test_a_server_that_stays_busy_is_a_refusal(cluster, path, check, status):
    # Longer than the checks wait, so they give up at once.
    with BusyApiServer(cluster.client, path, status, retry_after=600) as proxy:
        found = reviewed(proxy, ELSEWHERE if check == "same-cluster" else None)
    (error,) = found.errors
    assert check in error.message and f"busy ({status})" in error.message
    assert check in found.not_run


def test_with_no_retry_after_it_backs_off_and_then_refuses(cluster):
    with BusyApiServer(cluster.client, "/namespaces/kube-system?", 503) as proxy:
        assert reviewed(proxy).errors
    assert len(proxy.asked) == 5


def test_a_missing_right_only_warns(cluster):
    with BusyApiServer(cluster.client, "/namespaces/kube-system", 403) as proxy:
        found = reviewed(proxy, ELSEWHERE)
    assert found.errors == []
    assert any("could not check same-cluster" in warning.message for warning in found.warnings)


def test_without_that_right_the_namespace_still_tells_another_cluster(cluster):
    state = StackState("id", frozenset(["elsewhere"]), "default", cluster_id="elsewhere")
    with BusyApiServer(cluster.client, "/namespaces/kube-system", 403) as proxy:
        stack = plan_of(DEV, cluster={"kubeconfig": proxy.kubeconfig}).stack
        found = review(plan_stack(replace(stack, state=state)), ELSEWHERE)
    assert [problem.check for problem in found.errors] == ["same-cluster"]
