"""With no guard beside the engine, `up` tests that the cluster enforces its NetworkPolicy."""

from kimi_serving.kube._client import EVENT
from kimi_serving.stacks._config.secrets import Secret
from tests.real.stacks import SCRIPTED


def test_a_cluster_that_enforces_it_passes_and_keeps_other_pods_out(stack):
    stack.up(SCRIPTED, {"apiKeys": Secret("a-key-for-the-real-node"), "engineKey": False})

    events = stack.client.each(EVENT, stack.namespace)
    started = {event["involvedObject"]["name"] for event in events if event["reason"] == "Started"}
    assert any("-policy-caller-" in name for name in started), started
    assert stack.keyless_call("stranger") == "timed out"
