"""Faults as a real kubelet and containerd report them."""

import pytest

from kimi_serving.kube._objects import is_ready
from tests.real.stacks import SCRIPTED

ROLLING = {"workers": {"replicas": 3}}
BAD_IMAGE = "docker.io/vllm/no-such-image:v1"


@pytest.fixture(scope="module")
def stalled(stack):
    """What `up` and then `status` say of a rolling update to a bad image."""
    stack.up(SCRIPTED, ROLLING)
    said = stack.failed_up(SCRIPTED, ROLLING, {"workers": {"image": BAD_IMAGE}})
    return said, *stack.status()


def test_a_bad_image_is_named_and_the_other_replicas_serve_on(stack, stalled):
    said, code, status = stalled
    assert "[image-pull]" in said and BAD_IMAGE in said and "not found" in said, said
    assert code == 1 and "image-pull" in [fault["kind"] for fault in status["faults"]]
    assert sum(map(is_ready, stack.workers().values())) == 2


def test_status_gives_only_the_cause_of_a_stalled_update(stalled):
    kinds = {fault["kind"] for fault in stalled[2]["faults"]}
    assert kinds == {"image-pull"}


def test_a_container_killed_for_memory_is_named(stack):
    greedy = {"env": {"ALLOCATE_MIB": "400"}, "resources": {"limits": {"memory": "192Mi"}}}

    said = stack.failed_up(SCRIPTED, ROLLING, {"workers": greedy})

    assert "[out-of-memory]" in said and "OOMKilled" in said, said
