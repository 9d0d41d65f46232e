"""The check at a start, under a real kubelet: as a hook in a pod that stays, then in a new pod."""

import pytest

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_ready, name_of
from tests.real.harness.controllers import kubectl
from tests.real.stacks import SCRIPTED
from tests.support import eventually


@pytest.fixture(scope="module")
def overwritten(stack):
    """The one worker, which has loaded a file that has changed since."""
    spec = {
        "storageClassName": stack.stack,
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "8Ti"}},
    }
    named = {"metadata": {"name": "own", "namespace": stack.namespace}}
    stack.client.apply(namespace_object(stack.namespace))
    stack.client.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", **named, "spec": spec})
    stack.site["cache"] = {"type": "existing", "claim": "own"}
    stack.up(SCRIPTED)
    file = next(stack.volume.rglob("model.safetensors"))
    file.write_bytes(file.read_bytes()[::-1])
    (worker,) = stack.workers().values()
    return worker


def _assert_held_back(stack):
    def faults():
        return [
            fault for fault in stack.status()[1]["faults"] if fault["kind"] == "weights-changed"
        ]

    assert "model.safetensors" in eventually(faults, 120)[0]["reason"]
    assert not any(map(is_ready, stack.workers().values()))


def test_a_container_that_restarts_does_not_serve_it(stack, overwritten):
    kubectl("exec", "-n", stack.namespace, name_of(overwritten), "--", "bash", "-c", "kill 1")

    _assert_held_back(stack)
    assert list(stack.workers()) == [overwritten["metadata"]["uid"]]


def test_a_new_pod_does_not_start_on_it(stack, overwritten):
    stack.client.delete(POD, name_of(overwritten), stack.namespace)
    eventually(lambda: overwritten["metadata"]["uid"] not in stack.workers(), 120)

    _assert_held_back(stack)
