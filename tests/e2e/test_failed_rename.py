"""Nothing that serves is removed before the new weights are verified."""

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_ready
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.stacks._config.secrets import Secret
from tests.support import INFERA, QUESTION

pytestmark = pytest.mark.long

NOT_SERVING = ("kimi-weights", "kimi-pre-pull")


@pytest.mark.parametrize("change", [{"name": "renamed"}, {"namespace": "moved"}], ids=str)
def test_a_failed_download_leaves_the_old_endpoint_serving(cluster, rehearse, change):
    def serving():
        pods = cluster.client.each(POD, "rename")
        return {pod["metadata"]["uid"] for pod in pods if is_ready(pod)}

    config = {**INFERA, "namespace": "rename", "apiKeys": Secret("k")}
    stack = rehearse("rename", config)
    stack.up()
    old, before = stack.plan, serving()

    inject(cluster.folder, Injected("bad-image", {labels.ROLE: "download"}))
    rehearse("rename", config | change)
    failed = stack.pulumi("up", "--yes", "--skip-preview")

    assert failed.returncode and "image-pull" in failed.stdout, failed.stdout
    deleting = [line for line in failed.stdout.splitlines() if " deleting " in line]
    assert [line for line in deleting if not any(part in line for part in NOT_SERVING)] == []
    assert before <= serving()
    stack.plan = old
    assert "Paris" in stack.ask({**QUESTION, "model": old.recipe.served_model})
